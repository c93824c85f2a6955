"""Helpers for compiled functions, on a line, in the plane and in a volume. They also run as plain Python."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.compiler.primitives import flat, per_axis, position, summed
from mppkit.parts.record import ObjectRecord

UNSIGNED_INDICES = True

Located = ObjectRecord | tuple[float, ...]
"""An object, or a position."""

Stencils = tuple[tuple[int, float, int, float], ...]
"""For each axis, x first: the lower index and its weight, then the upper index and its weight."""


def squared_gap(a: float, b: float) -> float:
    return (a - b) ** 2


def squared_distance(a: Located, b: Located) -> float:
    """Return the squared distance between two objects or positions. It is quicker than `distance`.

    Args:
        a: an object, or a position as a tuple of one to three coordinates.
        b: another, with as many coordinates.

    Example:
        >>> squared_distance((0.0, 0.0), (3.0, 4.0))
        25.0
    """
    return summed(per_axis(squared_gap, position(a), position(b)))


def distance(a: Located, b: Located) -> float:
    """Return the Euclidean distance between the positions of two objects, or between two positions.

    It works in compiled code, on any number of axes. In a periodic window a term is given its neighbours at
    their nearest images, so this is the right distance there too.

    Args:
        a: an object, or a position as a tuple of one to three coordinates.
        b: another, with as many coordinates.

    Example:
        >>> distance((0.0, 0.0), (3.0, 4.0))
        5.0
    """
    return math.sqrt(squared_distance(a, b))


def pixel(
    image: np.ndarray, x: float | tuple[float, ...], y: float | None = None, z: float | None = None
) -> float:
    """Return an array's value at a position, by linear interpolation along each axis.

    It works in compiled code. The centres of the pixels lie at whole coordinates. Beyond the border, the edge
    is repeated.

    Args:
        image: an array that is indexed [x], [y, x] or [z, y, x].
        x: the first coordinate, or the whole position as a tuple.
        y: the second coordinate, in the plane or a volume.
        z: the third coordinate, in a volume.

    Example:
        >>> pixel(np.array([[0.0, 1.0], [10.0, 11.0]]), 0.5, 1.0).item()
        10.5
    """
    return corners(image, per_axis(_between, flat(x, y, z), image.shape[::-1]))


def _between(x: float, size: int) -> tuple[int, float, int, float]:
    x = min(x, size - 1.0) if x > 0.0 else 0.0
    low = int(x)
    return low, 1.0 - (x - low), min(low + 1, size - 1), x - low


def corners(values: np.ndarray, stencils: Stencils) -> Any:
    """Return the weighted sum of an array over the corners of a box."""
    if values.ndim == 1:
        return _on_line(values, stencils)
    if values.ndim == 2:
        return _on_plane(values, stencils)
    return _in_volume(values, stencils)


def _along(axis: int, inner: Callable) -> Callable:
    def blend(values: np.ndarray, stencils: Stencils) -> Any:
        low, low_weight, high, high_weight = stencils[axis]
        return low_weight * inner(values[low], stencils) + high_weight * inner(values[high], stencils)

    return blend


_on_line = _along(0, lambda value, stencils: value)
_on_plane = _along(1, _on_line)
_in_volume = _along(2, _on_plane)


def ball_volume(radius: float, dimensions: int) -> float:
    """Return the length, area or volume within a distance of a point.

    Args:
        radius: the distance.
        dimensions: the number of axes, from 1 to 3.

    Example:
        >>> round(ball_volume(2.0, 2), 3)
        12.566
    """
    size = (2.0, math.pi, 4.0 / 3.0 * math.pi)[dimensions - 1]
    for _ in range(dimensions):
        size *= radius
    return size


def lens_area(r: float, s: float, d: float) -> float:
    """Return the area that two discs share.

    Args:
        r: the radius of one disc.
        s: the radius of the other.
        d: the distance between their centres.

    Example:
        >>> round(lens_area(1.0, 1.0, 1.0), 3)
        1.228
    """
    if d >= r + s:
        return 0.0
    if d <= abs(r - s) + 1e-12 * (r + s):
        return math.pi * min(r, s) ** 2
    u = (d * d + (r - s) * (r + s)) / (2.0 * d)  # from the first centre to the common chord
    half_chord = math.sqrt(max((r - u) * (r + u), 0.0))
    return r * r * math.atan2(half_chord, u) + s * s * math.atan2(half_chord, d - u) - d * half_chord


def lens_volume(r: float, s: float, d: float) -> float:
    """Return the volume that two balls share.

    Args:
        r: the radius of one ball.
        s: the radius of the other.
        d: the distance between their centres.

    Example:
        >>> round(lens_volume(1.0, 1.0, 1.0), 3)
        1.309
    """
    if d >= r + s:
        return 0.0
    if d <= abs(r - s) + 1e-12 * (r + s):
        return ball_volume(min(r, s), 3)
    return math.pi * (r + s - d) ** 2 * (d * d + 2.0 * d * (r + s) - 3.0 * (r - s) ** 2) / (12.0 * d)
