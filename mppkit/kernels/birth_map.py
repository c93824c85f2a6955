"""Drawing positions from a map, within whatever box a chain is working on."""

import math
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.primitives import flat, per_axis
from mppkit.engine.grid import Position, cell_index
from mppkit.errors import InputError
from mppkit.parts import Bounds
from mppkit.parts.view import sides_of
from mppkit.space.geometry import corners

UNSIGNED_INDICES = True
Cells = tuple[tuple[int, int], ...]  # along each axis, the first cell and the one after the last
_AXES = np.arange(3)


class BirthMap(NamedTuple):
    """A piecewise constant density, positive everywhere, for `draw_position` and `position_density`."""

    sums: np.ndarray  # a summed-area table, in integers so that its differences are exact
    low: Position  # the first cell's corner
    cell: Position  # a cell's sides
    cell_area: float

    @classmethod
    def of(cls, weights: np.ndarray, bounds: Bounds, floor: float = 0.1) -> "BirthMap":
        """Stretch `weights` over `bounds`. A share `floor` of the mass is spread evenly."""
        weights, count = np.nan_to_num(np.asarray(weights, float), posinf=math.inf), len(bounds) // 2
        if weights.ndim != count or weights.size == 0 or not 0 <= weights.min() <= weights.max() < math.inf:
            raise InputError(f"a birth map must be a {count}-D array of finite numbers, none below zero")
        weights *= (1 - floor) * 2**20 / (weights.mean() or 1.0)
        sums = np.zeros(np.add(weights.shape, 1), np.int64)
        sums[(slice(1, None),) * count] = weights + max(floor * 2**20, 1)
        for axis in range(count):
            sums.cumsum(axis, out=sums)
        cell = np.divide(sides_of(bounds), weights.shape[::-1]).tolist()
        return cls(sums, tuple(map(float, bounds[::2])), tuple(cell), math.prod(cell))


def _touched(first: float, last: float, low: float, cell: float, edges: int) -> tuple[int, int]:
    return cell_index((first - low) / cell, edges - 1), cell_index((last - low) / cell, edges - 1) + 1


def _covering(births: Any, low: Position, high: Position) -> Cells:
    return per_axis(_touched, low, high, births.low, births.cell, births.sums.shape[::-1])


def _difference(span: tuple[int, int]) -> tuple[int, int, int, int]:
    return span[0], -1, span[1], 1


def _mass(births: Any, cells: Cells) -> int:
    return corners(births.sums, per_axis(_difference, cells))


def _swapped(span: tuple[int, int], own: int, axis: int, start: int, stop: int) -> tuple[int, int]:
    return (start, stop) if own == axis else span


def _narrowed(births: Any, cells: Cells, target: int, axis: int) -> tuple[Cells, int]:
    """The slice across an axis that holds the `target`-th unit of mass, and that unit's rank within it."""
    start, stop = cells[axis]
    at, span = start, stop - start
    while span > 1:
        half = span >> 1
        at += half * (_mass(births, per_axis(_swapped, cells, _AXES, axis, start, at + half)) <= target)
        span -= half
    before = _mass(births, per_axis(_swapped, cells, _AXES, axis, start, at))
    return per_axis(_swapped, cells, _AXES, axis, at, at + 1), target - before


def _in_cell(move: Any, span: tuple[int, int], low: float, cell: float) -> float:
    return low + (span[0] + move.uniform()) * cell


def draw_position(move: Any, births: Any) -> Position:
    """A random position from a `BirthMap`."""
    cells = _covering(births, move.window.low, move.window.high)
    target = move.integer(_mass(births, cells))
    if len(cells) > 2:
        cells, target = _narrowed(births, cells, target, 2)
    if len(cells) > 1:
        cells, target = _narrowed(births, cells, target, 1)
    return per_axis(_in_cell, move, _narrowed(births, cells, target, 0)[0], births.low, births.cell)


def position_density(move: Any, births: Any, x: Any, y: float | None = None, z: float | None = None) -> float:
    """The density of `draw_position` at a position in the window, given whole or by its coordinates."""
    at, window = flat(x, y, z), move.window
    share = _mass(births, _covering(births, at, at)) / _mass(
        births, _covering(births, window.low, window.high)
    )
    return share / births.cell_area
