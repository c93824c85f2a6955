"""Compiled: sums over the pairs of points within a distance, in time proportional to their number."""

import math
from typing import Any, NamedTuple

import numpy as np

from mppkit.loops import fast_loop

CELLS_A_REACH = np.array([16, 4, 4])  # a row of cells along x is read at once, so its cells can be short
SLOTS_AN_EDGE = 16
MOST_WEIGHT = 100.0  # of a pair that could hardly have been seen


class Weighting(NamedTuple):
    """`ratios` holds the window's overlap with itself over its box's, for shifts of 1 / `per_unit`."""

    sides: np.ndarray
    ratios: np.ndarray
    per_unit: np.ndarray
    isotropic: bool


class _Grid(NamedTuple):
    """Points are sorted by cell, x fastest, and `starts` says where each cell's begin."""

    low: np.ndarray
    widths: np.ndarray
    shape: np.ndarray
    cells: np.ndarray
    starts: np.ndarray


class _Bins(NamedTuple):
    """A distance times `scale` indexes `guesses`, which holds its bin or one just before it."""

    limits: np.ndarray
    scale: float
    guesses: np.ndarray


def pair_sums(points: np.ndarray, edges: np.ndarray, weighting: Weighting) -> np.ndarray:
    """Of u[i] v[j] times a weight, over the ordered pairs in each bin. The rows are x, y, z, u, v."""
    low, widths = points[:3].min(1), edges[-1] / CELLS_A_REACH
    while (shape := np.floor((points[:3].max(1) - low) / widths) + 1).prod() > 4 * points.shape[1]:
        widths *= 1.5
    places, shape = ((points[:3] - low[:, None]) / widths[:, None]).astype(np.int64), shape.astype(np.int64)
    cells = (places[2] * shape[1] + places[1]) * shape[0] + places[0]
    order, starts = np.argsort(cells), np.bincount(cells + 1, minlength=shape.prod() + 1).cumsum()
    scale = SLOTS_AN_EDGE * len(edges) / edges[-1]
    guesses = np.bincount((edges * scale + 1.01).astype(int)).cumsum(dtype=np.uint32)
    points, sums = points.take(order, 1), np.zeros(len(edges) + 1)
    scratch = np.empty_like(points), *np.empty((2, len(order))), np.empty(len(order), np.uint32)
    grid, bins = (
        _Grid(low, widths, shape, cells[order], starts),
        _Bins(np.append(edges, 1e300), scale, guesses),
    )
    _add_pairs(points, grid, bins, weighting, scratch, sums)
    return sums[:-1]


@fast_loop
def _add_pairs(points: Any, grid: _Grid, bins: _Bins, weighting: Weighting, scratch: Any, sums: Any) -> None:
    (near, distances, weights, slots), (limits, scale, guesses) = scratch, bins
    sides, ratios, per_unit, isotropic = weighting
    x, y, z, u, v = near[0], near[1], near[2], near[3], near[4]
    wx, wy, wz = 1 / sides[0], 1 / sides[1], 1 / sides[2]
    for i in range(points.shape[1]):
        count = _gather(i, points, grid, limits[-2], near)
        xi, yi, zi, ui, vi = points[0, i], points[1, i], points[2, i], points[3, i], points[4, i]
        for j in range(count):  # apart from the rest, so that it is vectorised
            dx, dy, dz = x[j] - xi, y[j] - yi, z[j] - zi
            distances[j] = math.sqrt(dx * dx + dy * dy + dz * dz)
            shared = (1 - abs(dx) * wx) * (1 - abs(dy) * wy) * (1 - abs(dz) * wz)
            weights[j] = (ui * v[j] + vi * u[j]) / max(shared, 1 / MOST_WEIGHT)
            slots[j] = np.int32(min(distances[j] * scale, len(guesses) - 1.0))
        for j in range(count if isotropic else 0):
            weights[j] = ui * v[j] * _isotropic(xi, yi, distances[j], sides)
            weights[j] += vi * u[j] * _isotropic(x[j], y[j], distances[j], sides)
        for j in range(count if ratios.size > 1 else 0):
            shift = (z[j] - zi) * per_unit[2], (y[j] - yi) * per_unit[1], (x[j] - xi) * per_unit[0]
            weights[j] /= ratios[round(shift[0]), round(shift[1]), round(shift[2])]
        for j in range(count):
            slot = np.uint64(guesses[slots[j]])
            while distances[j] > limits[slot]:
                slot += np.uint64(1)
            sums[slot] += weights[j]


@fast_loop
def _gather(i: int, points: Any, grid: _Grid, reach: float, near: Any) -> int:
    """Copy to `near` the points that follow the i-th in the cells within its reach, and count them."""
    (low, widths, shape, cells, starts), count = grid, np.uint64(0)
    x, y, z = points[0, i] - low[0], points[1, i] - low[1], points[2, i] - low[2]
    layer, row = cells[i] // shape[0] // shape[1], cells[i] // shape[0] % shape[1]
    rows, layers = int(reach / widths[1]) + 1, int(reach / widths[2]) + 1
    for k in range(layer, min(layer + layers + 1, shape[2])):
        for r in range(row if k == layer else max(row - rows, 0), min(row + rows + 1, shape[1])):
            dy = max(r * widths[1] - y, y - (r + 1) * widths[1], 0.0)
            dz = max(k * widths[2] - z, 0.0)
            if dy * dy + dz * dz > 1.000001 * reach * reach:
                continue
            first, chord = (
                (k * shape[1] + r) * shape[0],
                math.sqrt(1.000002 * reach * reach - dy * dy - dz * dz),
            )
            start = max(starts[first + max(int((x - chord) / widths[0]), 0)], i + 1)
            stop = starts[first + min(int((x + chord) / widths[0]) + 1, shape[0])]
            for j in range(np.uint64(start), np.uint64(stop)):
                for field in range(5):
                    near[field, count] = points[field, j]
                count += np.uint64(1)
    return np.int64(count)  # type: ignore[return-value]


@fast_loop
def _isotropic(x: float, y: float, d: float, sides: Any) -> float:
    """One over the share of the circle round (x, y) that lies in the box."""
    outside = 0.0
    for across in (x, sides[0] - x):
        first = math.acos(across / d) if across < d else 0.0
        for along in (y, sides[1] - y):
            outside += min(first + (math.acos(along / d) if along < d else 0.0), math.pi / 2)
    return 1 / max(1 - outside / (2 * math.pi), 1 / MOST_WEIGHT)
