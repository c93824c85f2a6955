"""A grid over a polygon, which tells inside from outside for most places without looking at an edge."""

import math
from typing import NamedTuple

import numpy as np

from mppkit.common.ragged import ragged_range

OUTSIDE, INSIDE, CROSSED = 0, 1, 2
MOST_CELLS = 1024
MOST_LISTED = 4_000_000


class PolygonIndex(NamedTuple):
    """`edges[starts[row] : starts[row + 1]]` reach into a row of `cells`. Each is two corners' x and y."""

    cells: np.ndarray
    starts: np.ndarray
    edges: np.ndarray
    x: float
    y: float
    per_x: float
    per_y: float

    @classmethod
    def of(cls, edges: np.ndarray) -> "PolygonIndex":
        """From (n, 2, 2) edges. Without any, everything is inside."""
        if not len(edges):
            return cls(
                np.full((1, 1), INSIDE, np.uint8), np.zeros(2, np.int64), np.zeros((0, 4)), 0.0, 0.0, 0.0, 0.0
            )
        low, sides = edges.min(axis=(0, 1)), np.ptp(edges, axis=(0, 1))
        length = (np.abs(edges[:, 1] - edges[:, 0]) / sides).max(axis=1).sum()
        count = int(np.clip(min(16 * math.sqrt(len(edges)), MOST_LISTED / length), 1, MOST_CELLS))
        # The outermost cells lie beyond the polygon, so every place further out can be looked up in them.
        per = count / sides
        corner, size = low - 1.5 / per, count + 3
        ends = (edges - corner) * per
        first, stop = _cells_between(ends[:, 0, 1], ends[:, 1, 1])
        edge, row = ragged_range(stop - first)
        row += first[edge]
        order = np.argsort(row, kind="stable")
        starts = np.searchsorted(row[order], np.arange(size + 1))
        return cls(
            _classified(ends[edge], row, size), starts, edges[edge[order]].reshape(-1, 4), *corner, *per
        )

    def touches(self, bounds: tuple[float, ...]) -> bool:
        """False only if all of a box is outside."""
        ends = (np.reshape(bounds, (2, 2)) - [[self.x], [self.y]]) * [[self.per_x], [self.per_y]]
        (left, right), (top, bottom) = ends.clip(0, len(self.cells) - 1).astype(int)
        return bool(self.cells[top : bottom + 1, left : right + 1].any())


def _cells_between(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first cell and the one after the last, with a margin for rounding."""
    return (np.minimum(one, other) - 0.01).astype(int), (np.maximum(one, other) + 1.01).astype(int)


def _classified(ends: np.ndarray, row: np.ndarray, size: int) -> np.ndarray:
    """The cells, from each edge in cell coordinates once for every row that it reaches."""
    (x0, y0), (x1, y1) = ends.transpose(1, 2, 0)

    def across(y: np.ndarray, if_level: float) -> np.ndarray:
        share = np.divide(y - y0, y1 - y0, out=np.full(len(y), if_level), where=y1 != y0)
        return x0 + share.clip(0, 1) * (x1 - x0)

    def running(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (
            np.bincount(rows * (size + 1) + columns, minlength=size * (size + 1))
            .reshape(size, -1)
            .cumsum(axis=1)
        )

    first, stop = _cells_between(across(row - 0.01, 0.0), across(row + 1.01, 1.0))
    crossed = running(row, first) > running(row, stop)
    middle = (y0 > row + 0.5) != (y1 > row + 0.5)
    inside = running(row[middle], across(row + 0.5, 0.0)[middle].astype(int)) % 2
    return np.where(crossed, CROSSED, inside)[:, :size].astype(np.uint8)
