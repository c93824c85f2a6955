"""A grid over a polygon, which tells inside from outside for most places without looking at an edge."""

import math
from typing import NamedTuple

import numpy as np

from mppkit.common.ragged import ragged_range

OUTSIDE = 0
INSIDE = 1
CROSSED = 2
MOST_CELLS = 1024
MOST_LISTED = 4_000_000


class PolygonIndex(NamedTuple):
    """A grid of cells over a polygon, with the polygon's edges sorted by the rows that they reach.

    Attributes:
        cells: for each row and column, whether the cell is OUTSIDE, INSIDE or CROSSED by an edge.
        starts: `edges[starts[row] : starts[row + 1]]` are the edges that reach into a row.
        edges: the x and y of each edge's two corners.
        x: the grid's lowest x.
        y: the grid's lowest y.
        per_x: the number of cells per unit of x.
        per_y: the number of cells per unit of y.
    """

    cells: np.ndarray
    starts: np.ndarray
    edges: np.ndarray
    x: float
    y: float
    per_x: float
    per_y: float

    @classmethod
    def of(cls, edges: np.ndarray) -> "PolygonIndex":
        """Index edges of shape (n, 2, 2). Without any edges, everything is inside."""
        if not len(edges):
            one_cell = np.full((1, 1), INSIDE, np.uint8)
            return cls(one_cell, np.zeros(2, np.int64), np.zeros((0, 4)), 0.0, 0.0, 0.0, 0.0)
        low = edges.min(axis=(0, 1))
        sides = np.ptp(edges, axis=(0, 1))
        length = (np.abs(edges[:, 1] - edges[:, 0]) / sides).max(axis=1).sum()  # of the outline, in sides
        count = int(np.clip(min(16 * math.sqrt(len(edges)), MOST_LISTED / length), 1, MOST_CELLS))

        # The outermost cells lie beyond the polygon, so every place further out can be looked up in them.
        per_unit = count / sides
        corner = low - 1.5 / per_unit
        size = count + 3

        # List each edge once for every row that it reaches.
        ends = (edges - corner) * per_unit
        first, stop = _cells_between(ends[:, 0, 1], ends[:, 1, 1])
        edge, row = ragged_range(stop - first)
        row += first[edge]
        order = np.argsort(row, kind="stable")
        starts = np.searchsorted(row[order], np.arange(size + 1))
        cells = _classified(ends[edge], row, size)
        return cls(cells, starts, edges[edge[order]].reshape(-1, 4), *corner, *per_unit)

    def touches(self, bounds: tuple[float, ...]) -> bool:
        """Tell whether a box may reach into the polygon. It is false only if all of the box is outside."""
        ends = (np.reshape(bounds, (2, 2)) - [[self.x], [self.y]]) * [[self.per_x], [self.per_y]]
        (left, right), (top, bottom) = ends.clip(0, len(self.cells) - 1).astype(int)
        return bool(self.cells[top : bottom + 1, left : right + 1].any())


def _cells_between(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first cell and the one after the last, with a margin for rounding."""
    return (np.minimum(one, other) - 0.01).astype(int), (np.maximum(one, other) + 1.01).astype(int)


def _classified(ends: np.ndarray, row: np.ndarray, size: int) -> np.ndarray:
    """Classify the cells. `ends` has each edge, in cell coordinates, once for every `row` that it reaches."""
    (x0, y0), (x1, y1) = ends.transpose(1, 2, 0)

    def x_at(y: np.ndarray, if_level: float) -> np.ndarray:
        """Return each edge's x at this y. For a level edge, `if_level` is the share of the way along it."""
        share = np.divide(y - y0, y1 - y0, out=np.full(len(y), if_level), where=y1 != y0)
        return x0 + share.clip(0, 1) * (x1 - x0)

    def count_so_far(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Count, for each cell, how many of the given cells lie in its row, up to and including it."""
        counts = np.bincount(rows * (size + 1) + columns, minlength=size * (size + 1))
        return counts.reshape(size, -1).cumsum(axis=1)

    first, stop = _cells_between(x_at(row - 0.01, 0.0), x_at(row + 1.01, 1.0))
    crossed = count_so_far(row, first) > count_so_far(row, stop)
    # Any other cell is inside if an odd number of edges cross the middle of its row before it.
    spans_middle = (y0 > row + 0.5) != (y1 > row + 0.5)
    crossings = x_at(row + 0.5, 0.0)[spans_middle].astype(int)
    inside = count_so_far(row[spans_middle], crossings) % 2
    return np.where(crossed, CROSSED, inside)[:, :size].astype(np.uint8)
