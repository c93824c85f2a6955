"""Helpers for compiled functions. They also run as plain Python."""

import math
from typing import Any

import numpy as np


def distance(a: Any, b: Any) -> float:
    """The distance between two objects' positions."""
    return math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2)


def pixel(image: np.ndarray, x: float, y: float) -> float:
    """A 2-D array at (x, y) by bilinear interpolation. Beyond the border it repeats the edge."""
    rows, columns = image.shape
    x, y = min(x, columns - 1.0) if x > 0.0 else 0.0, min(y, rows - 1.0) if y > 0.0 else 0.0
    left, top = int(x), int(y)
    right, bottom = min(left + 1, columns - 1), min(top + 1, rows - 1)
    u, v = x - left, y - top
    above = (1.0 - u) * image[top, left] + u * image[top, right]
    return (1.0 - v) * above + v * ((1.0 - u) * image[bottom, left] + u * image[bottom, right])


def lens_area(r: float, s: float, d: float) -> float:
    """The area shared by two discs of radii `r` and `s` whose centres are `d` apart."""
    if d >= r + s:
        return 0.0
    if d <= abs(r - s) + 1e-12 * (r + s):
        return math.pi * min(r, s) ** 2
    u = (d * d + (r - s) * (r + s)) / (2.0 * d)  # from the first centre to the common chord
    half_chord = math.sqrt(max((r - u) * (r + u), 0.0))
    return r * r * math.atan2(half_chord, u) + s * s * math.atan2(half_chord, d - u) - d * half_chord
