"""Helpers for compiled functions, on a line, in the plane and in a volume. They also run as plain Python."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.compiler.primitives import flat, per_axis, position, summed

UNSIGNED_INDICES = True


def squared_gap(a: float, b: float) -> float:
    return (a - b) ** 2


def squared_distance(a: Any, b: Any) -> float:
    """The square of `distance`, which is quicker."""
    return summed(per_axis(squared_gap, position(a), position(b)))


def distance(a: Any, b: Any) -> float:
    """The distance between two objects or positions."""
    return math.sqrt(squared_distance(a, b))


def pixel(image: np.ndarray, x: Any, y: float | None = None, z: float | None = None) -> float:
    """An array at a position, by linear interpolation along each axis. Beyond the border it repeats the edge.

    Give the coordinates one by one, or as one position. The array is indexed [x], [y, x] or [z, y, x].

    >>> pixel(np.array([[0.0, 1.0], [10.0, 11.0]]), 0.5, 1.0).item()
    10.5
    """
    return corners(image, per_axis(_between, flat(x, y, z), image.shape[::-1]))


def _between(x: float, size: int) -> tuple[int, float, int, float]:
    x = min(x, size - 1.0) if x > 0.0 else 0.0
    low = int(x)
    return low, 1.0 - (x - low), min(low + 1, size - 1), x - low


def corners(values: np.ndarray, stencils: Any) -> Any:
    """A weighted sum over a box's corners. Each axis, x first, gives an index and its weight for each end."""
    if values.ndim == 1:
        return _on_line(values, stencils)
    if values.ndim == 2:
        return _on_plane(values, stencils)
    return _in_volume(values, stencils)


def _along(axis: int, inner: Callable) -> Callable:
    def blend(values: np.ndarray, stencils: Any) -> Any:
        low, low_weight, high, high_weight = stencils[axis]
        return low_weight * inner(values[low], stencils) + high_weight * inner(values[high], stencils)

    return blend


_on_line = _along(0, lambda value, stencils: value)
_on_plane = _along(1, _on_line)
_in_volume = _along(2, _on_plane)


def ball_volume(radius: float, dimensions: int) -> float:
    """The length, area or volume within `radius` of a point."""
    size = (2.0, math.pi, 4.0 / 3.0 * math.pi)[dimensions - 1]
    for _ in range(dimensions):
        size *= radius
    return size


def lens_area(r: float, s: float, d: float) -> float:
    """The area shared by two discs of radii `r` and `s` whose centres are `d` apart."""
    if d >= r + s:
        return 0.0
    if d <= abs(r - s) + 1e-12 * (r + s):
        return math.pi * min(r, s) ** 2
    u = (d * d + (r - s) * (r + s)) / (2.0 * d)  # from the first centre to the common chord
    half_chord = math.sqrt(max((r - u) * (r + u), 0.0))
    return r * r * math.atan2(half_chord, u) + s * s * math.atan2(half_chord, d - u) - d * half_chord


def lens_volume(r: float, s: float, d: float) -> float:
    """The volume shared by two balls of radii `r` and `s` whose centres are `d` apart."""
    if d >= r + s:
        return 0.0
    if d <= abs(r - s) + 1e-12 * (r + s):
        return ball_volume(min(r, s), 3)
    return math.pi * (r + s - d) ** 2 * (d * d + 2.0 * d * (r + s) - 3.0 * (r - s) ** 2) / (12.0 * d)
