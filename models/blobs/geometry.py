"""Compiled geometry. A blob is the unit disc, or the square [-1, 1]^2, mapped by the axes u and v."""

import math
from typing import TypeVar

import numpy as np

import mppkit as mpp

Length = TypeVar("Length", float, np.ndarray)

ROWS = 12
# Rows at the sines of evenly spaced angles crowd where a shape's width changes fastest.
ROW_HEIGHTS = tuple(math.sin(math.pi * ((k + 0.5) / ROWS - 0.5)) for k in range(ROWS))
ROW_WEIGHTS = tuple(2 * math.sin(math.pi / (2 * ROWS)) * math.sqrt(1 - y * y) for y in ROW_HEIGHTS)


def to_unit(a: mpp.ObjectRecord | np.recarray, dx: Length, dy: Length) -> tuple[Length, Length]:
    """An offset in the image, in units of the blob's axes. Python may give arrays of both."""
    scale = 1.0 / (a.ux * a.vy - a.uy * a.vx)
    return (dx * a.vy - dy * a.vx) * scale, (dy * a.ux - dx * a.uy) * scale


def chord(a: mpp.ObjectRecord, y: float, cornered: bool) -> tuple[float, float]:
    """The left and right ends of the blob on a row that crosses it."""
    dy = y - a.y
    determinant = a.ux * a.vy - a.uy * a.vx
    if cornered:
        left, right = _between_sides(a.ux, a.uy, dy, determinant)
        other_left, other_right = _between_sides(a.vx, a.vy, dy, determinant)
        return a.x + max(left, other_left), a.x + min(right, other_right)
    inverse = 1.0 / (a.height * a.height)
    middle = a.x + dy * (a.ux * a.uy + a.vx * a.vy) * inverse
    half = determinant * inverse * math.sqrt(max(a.height * a.height - dy * dy, 0.0))
    return middle - half, middle + half


def _between_sides(along_x: float, along_y: float, dy: float, determinant: float) -> tuple[float, float]:
    """The part of a row between a rectangle's two sides that run along one axis."""
    if abs(along_y) < 1e-9 * abs(along_x):
        return -math.inf, math.inf
    middle = dy * along_x / along_y
    half = determinant / abs(along_y)
    return middle - half, middle + half


def shared_area(a: mpp.ObjectRecord, b: mpp.ObjectRecord, cornered: bool) -> float:
    """The area that two blobs share: exact for discs, else summed over rows."""
    if (a.x - b.x) ** 2 + (a.y - b.y) ** 2 >= (a.extent + b.extent) ** 2:
        return 0.0
    if a.aspect == 1.0 and b.aspect == 1.0 and not cornered:
        return mpp.lens_area(a.radius, b.radius, mpp.distance(a, b))
    top = max(a.y - a.height, b.y - b.height)
    bottom = min(a.y + a.height, b.y + b.height)
    if top >= bottom:
        return 0.0
    middle = (top + bottom) / 2
    half = (bottom - top) / 2
    total = 0.0
    for k in range(ROWS):
        y = middle + half * ROW_HEIGHTS[k]
        left, right = chord(a, y, cornered)
        other_left, other_right = chord(b, y, cornered)
        total += ROW_WEIGHTS[k] * max(min(right, other_right) - max(left, other_left), 0.0)
    return total * half
