"""Outlines as pixels. Pixel centres are integers, and a polygon holds the pixels whose centres it holds."""

from __future__ import annotations

import math

import numba
import numpy as np

from mppkit.result import Geometry, Result


def label_image(result: Result, shape: tuple[int, int]) -> np.ndarray:
    """0 for the background, and i + 1 for the object in row i."""
    labels = _labels(result.outlines, result.geometry, shape) if result.labels is None else result.labels
    return labels.astype(label_type(len(result.objects)))


def label_type(count: int) -> type[np.unsignedinteger]:
    return np.uint16 if count < 2**16 else np.uint32


def coverage(outlines: np.ndarray, geometry: Geometry, shape: tuple[int, int]) -> np.ndarray:
    """The mask of the pixels that (n, k, 2) outlines cover. Lines are one pixel wide.

    Its mean over a chain's configurations is each pixel's probability of being covered.
    """
    return _labels(outlines, geometry, shape) > 0


def _labels(outlines: np.ndarray, geometry: Geometry, shape: tuple[int, int]) -> np.ndarray:
    labels = np.zeros(shape, np.uint32)
    (_fill if geometry == "polygon" else _trace)(labels, np.array(outlines, np.float64, order="C"))
    return labels


@numba.njit(cache=True, nogil=True)
def _trace(labels: np.ndarray, lines: np.ndarray) -> None:
    n, k, _ = lines.shape
    for i in range(n):
        for j in range(max(k - 1, 1)):
            x0, y0 = lines[i, j, 0], lines[i, j, 1]
            dx, dy = lines[i, (j + 1) % k, 0] - x0, lines[i, (j + 1) % k, 1] - y0
            steps = max(math.ceil(max(abs(dx), abs(dy))), 1)
            for step in range(steps + 1):
                x, y = math.floor(x0 + dx * step / steps + 0.5), math.floor(y0 + dy * step / steps + 0.5)
                if 0 <= y < labels.shape[0] and 0 <= x < labels.shape[1]:
                    labels[y, x] = i + 1


@numba.njit(cache=True, nogil=True)
def _fill(labels: np.ndarray, polygons: np.ndarray) -> None:
    """Scan-line filling. A pixel in several polygons goes to the one that it lies deepest in."""
    n, k, _ = polygons.shape
    crossings = np.empty(k)
    for i in range(n):
        top = bottom = polygons[i, 0, 1]
        for j in range(k):
            top, bottom = min(top, polygons[i, j, 1]), max(bottom, polygons[i, j, 1])
        for y in range(max(math.ceil(top), 0), min(math.ceil(bottom), labels.shape[0])):
            for c in range(0, _cross(polygons[i], y, crossings), 2):
                for x in range(
                    max(math.ceil(crossings[c]), 0), min(math.ceil(crossings[c + 1]), labels.shape[1])
                ):
                    owner = labels[y, x]
                    if owner == 0 or _depth(polygons[i], x, y) > _depth(polygons[owner - 1], x, y):
                        labels[y, x] = i + 1


@numba.njit(cache=True, nogil=True)
def _cross(polygon: np.ndarray, y: int, crossings: np.ndarray) -> int:
    """Store in rising order the x at which the polygon's edges cross row y, and return how many there are."""
    count = 0
    for j in range(len(polygon)):
        x0, y0, x1, y1 = polygon[j - 1, 0], polygon[j - 1, 1], polygon[j, 0], polygon[j, 1]
        if (y0 <= y) != (y1 <= y):
            x, at = x0 + (x1 - x0) * (y - y0) / (y1 - y0), count
            while at and crossings[at - 1] > x:
                crossings[at] = crossings[at - 1]
                at -= 1
            crossings[at] = x
            count += 1
    return count


@numba.njit(cache=True, nogil=True)
def _depth(polygon: np.ndarray, x: int, y: int) -> float:
    """Squared distance to the rim over the area, so that a small object inside a large one keeps pixels."""
    nearest, area = math.inf, 0.0
    for j in range(len(polygon)):
        x0, y0, x1, y1 = polygon[j - 1, 0] - x, polygon[j - 1, 1] - y, polygon[j, 0] - x, polygon[j, 1] - y
        nearest = min(nearest, _squared_distance(x0, y0, x1 - x0, y1 - y0))
        area += x0 * y1 - x1 * y0
    return nearest / (abs(area) + 1e-12)


@numba.njit(cache=True, nogil=True)
def _squared_distance(x: float, y: float, dx: float, dy: float) -> float:
    """From the origin to the segment from (x, y) to (x + dx, y + dy)."""
    t = min(max(-(x * dx + y * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
    return (x + t * dx) ** 2 + (y + t * dy) ** 2


@numba.njit(cache=True, nogil=True)
def stroke(canvas: np.ndarray, lines: np.ndarray, colours: np.ndarray, radius: float) -> None:
    """Paint (n, k, 2) polylines, antialiased and with round ends, on an RGB canvas. One vertex is a dot."""
    n, k, _ = lines.shape
    reach = radius + 0.5
    for i in range(n):
        for j in range(max(k - 1, 1)):
            x0, y0 = lines[i, j, 0], lines[i, j, 1]
            x1, y1 = lines[i, (j + 1) % k, 0], lines[i, (j + 1) % k, 1]
            left, right = max(math.ceil(min(x0, x1) - reach), 0), math.ceil(max(x0, x1) + reach)
            top, bottom = max(math.ceil(min(y0, y1) - reach), 0), math.ceil(max(y0, y1) + reach)
            for y in range(top, min(bottom, canvas.shape[0])):
                for x in range(left, min(right, canvas.shape[1])):
                    cover = min(reach - math.sqrt(_squared_distance(x0 - x, y0 - y, x1 - x0, y1 - y0)), 1.0)
                    for c in range(3 if cover > 0 else 0):
                        canvas[y, x, c] = int((1 - cover) * canvas[y, x, c] + cover * colours[i, c] + 0.5)
