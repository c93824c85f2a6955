"""Drawing positions from a map, within whatever rectangle a chain is working on."""

import math
from typing import Any, NamedTuple

import numpy as np

from mppkit.engine.grid import cell_index
from mppkit.errors import InputError
from mppkit.parts import Bounds


class BirthMap(NamedTuple):
    """A piecewise constant density, positive everywhere, for `draw_position` and `position_density`."""

    sums: np.ndarray  # a summed-area table, in integers so that its differences are exact
    x: float
    y: float
    cell_width: float
    cell_height: float

    @classmethod
    def of(cls, weights: np.ndarray, bounds: Bounds, floor: float = 0.1) -> "BirthMap":
        """Stretch `weights` over `bounds`. A share `floor` of the mass is spread evenly."""
        weights = np.nan_to_num(np.asarray(weights, float), posinf=math.inf)
        if weights.ndim != 2 or weights.size == 0 or not 0 <= weights.min() <= weights.max() < math.inf:
            raise InputError("a birth map must be a 2-D array of finite numbers, none below zero")
        weights *= (1 - floor) * 2**20 / (weights.mean() or 1.0)
        sums = np.zeros(np.add(weights.shape, 1), np.int64)
        sums[1:, 1:] = weights + max(floor * 2**20, 1)
        sums.cumsum(0, out=sums).cumsum(1, out=sums)
        xmin, xmax, ymin, ymax = bounds
        return cls(sums, xmin, ymin, (xmax - xmin) / weights.shape[1], (ymax - ymin) / weights.shape[0])


def _cell(births: Any, x: float, y: float) -> tuple[int, int]:
    rows, columns = births.sums.shape
    row = cell_index((y - births.y) / births.cell_height, rows - 1)
    return row, cell_index((x - births.x) / births.cell_width, columns - 1)


def _covering(births: Any, window: Any) -> tuple[int, int, int, int]:
    top, left = _cell(births, window.xmin, window.ymin)
    bottom, right = _cell(births, window.xmax, window.ymax)
    return top, bottom + 1, left, right + 1


def _mass(births: Any, top: int, bottom: int, left: int, right: int) -> int:
    sums = births.sums
    return sums[bottom, right] - sums[bottom, left] - sums[top, right] + sums[top, left]


def draw_position(move: Any, births: Any) -> tuple[float, float]:
    """A random (x, y) from a `BirthMap`."""
    top, bottom, left, right = _covering(births, move.window)
    target = move.integer(_mass(births, top, bottom, left, right))
    row, span = top, bottom - top
    while span > 1:
        half = span >> 1
        row += half * (_mass(births, top, row + half, left, right) <= target)
        span -= half
    target -= _mass(births, top, row, left, right)
    column, span = left, right - left
    while span > 1:
        half = span >> 1
        column += half * (_mass(births, row, row + 1, left, column + half) <= target)
        span -= half
    x = births.x + (column + move.uniform()) * births.cell_width
    return x, births.y + (row + move.uniform()) * births.cell_height


def position_density(move: Any, births: Any, x: float, y: float) -> float:
    """The density of `draw_position` at (x, y) in the window."""
    row, column = _cell(births, x, y)
    top, bottom, left, right = _covering(births, move.window)
    share = _mass(births, row, row + 1, column, column + 1) / _mass(births, top, bottom, left, right)
    return share / (births.cell_width * births.cell_height)
