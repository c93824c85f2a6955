"""Drawing positions from a map, within whatever box a chain is working on."""

import math
from typing import NamedTuple

import numpy as np

from mppkit.compiler.primitives import flat, per_axis
from mppkit.engine.grid import Position, cell_index
from mppkit.engine.move import Move
from mppkit.errors import InputError
from mppkit.parts import Bounds
from mppkit.parts.view import sides_of
from mppkit.space.geometry import corners

UNSIGNED_INDICES = True
Cells = tuple[tuple[int, int], ...]  # along each axis, the first cell and the one after the last
_AXES = np.arange(3)
_MEAN_MASS = 2**20  # of a cell, in the integer units of the table


class BirthMap(NamedTuple):
    """A piecewise constant density of positions, which is positive everywhere.

    Make one with `BirthMap.of` in a kernel's `prepare`, and use it through `draw_position` and
    `position_density`.

    Attributes:
        sums: a summed-area table of the cells' masses, in integers so that its differences are exact.
        low: the first cell's corner.
        cell: a cell's sides.
        cell_area: a cell's length, area or volume.

    Example:
        >>> BirthMap.of(np.ones((2, 4)), (0, 8, 0, 6)).cell
        (2.0, 3.0)
    """

    sums: np.ndarray
    low: Position
    cell: Position
    cell_area: float

    @classmethod
    def of(cls, weights: np.ndarray, bounds: Bounds, floor: float = 0.1) -> "BirthMap":
        """The density that is proportional to an array.

        Args:
            weights: non-negative numbers, indexed as an image is. NaN counts as 0.
            bounds: the box over which they are stretched, as (xmin, xmax, ymin, ymax) in the plane.
            floor: the share of the mass that is spread evenly.
        """
        weights = np.nan_to_num(np.asarray(weights, float), posinf=math.inf)
        n_axes = len(bounds) // 2
        if weights.ndim != n_axes or weights.size == 0 or not 0 <= weights.min() <= weights.max() < math.inf:
            raise InputError(f"a birth map must be a {n_axes}-D array of finite numbers, none below zero")
        weights *= (1 - floor) * _MEAN_MASS / (weights.mean() or 1.0)
        sums = np.zeros(np.add(weights.shape, 1), np.int64)
        sums[(slice(1, None),) * n_axes] = weights + max(floor * _MEAN_MASS, 1)
        for axis in range(n_axes):
            sums.cumsum(axis, out=sums)
        cell = np.divide(sides_of(bounds), weights.shape[::-1]).tolist()
        return cls(sums, tuple(map(float, bounds[::2])), tuple(cell), math.prod(cell))


def _touched(first: float, last: float, low: float, cell: float, edges: int) -> tuple[int, int]:
    """Along one axis, the cells that the stretch from `first` to `last` touches."""
    return cell_index((first - low) / cell, edges - 1), cell_index((last - low) / cell, edges - 1) + 1


def _covering(births: BirthMap, low: Position, high: Position) -> Cells:
    """The cells that a box touches."""
    return per_axis(_touched, low, high, births.low, births.cell, births.sums.shape[::-1])


def _difference(span: tuple[int, int]) -> tuple[int, int, int, int]:
    """Along one axis, the two entries of the summed-area table to combine, each with its sign."""
    return span[0], -1, span[1], 1


def _mass(births: BirthMap, cells: Cells) -> int:
    return corners(births.sums, per_axis(_difference, cells))


def _swapped(span: tuple[int, int], own: int, axis: int, start: int, stop: int) -> tuple[int, int]:
    """Put (start, stop) in the place of the span along `axis`, and leave the others."""
    return (start, stop) if own == axis else span


def _narrowed(births: BirthMap, cells: Cells, target: int, axis: int) -> tuple[Cells, int]:
    """The slice across an axis that holds the `target`-th unit of mass, and that unit's rank within it."""
    start, stop = cells[axis]
    at = start
    span = stop - start
    while span > 1:
        half = span >> 1
        mass_before = _mass(births, per_axis(_swapped, cells, _AXES, axis, start, at + half))
        at += half * (mass_before <= target)  # a bisection with no branch for the processor to mispredict
        span -= half
    before = _mass(births, per_axis(_swapped, cells, _AXES, axis, start, at))
    return per_axis(_swapped, cells, _AXES, axis, at, at + 1), target - before


def _in_cell(move: Move, span: tuple[int, int], low: float, cell: float) -> float:
    return low + (span[0] + move.uniform()) * cell


def draw_position(move: Move, births: BirthMap) -> Position:
    """A random position from a `BirthMap`, within the cells that `move.window` touches. For compiled code.

    Args:
        move: the kernel's first argument.
        births: the map, which the kernel's `prepare` has made.

    Example:
        ```python
        def draw(move, a, births):
            a.x, a.y = mpp.draw_position(move, births)
            return math.log(mpp.position_density(move, births, a.x, a.y)) + move.draw_marks(a)
        ```
    """
    cells = _covering(births, move.window.low, move.window.high)
    target = move.integer(_mass(births, cells))
    if len(cells) > 2:
        cells, target = _narrowed(births, cells, target, 2)
    if len(cells) > 1:
        cells, target = _narrowed(births, cells, target, 1)
    cells, target = _narrowed(births, cells, target, 0)
    return per_axis(_in_cell, move, cells, births.low, births.cell)


def position_density(
    move: Move, births: BirthMap, x: float | Position, y: float | None = None, z: float | None = None
) -> float:
    """The density, not its log, with which `draw_position` gives a position in the window. For compiled code.

    Args:
        move: the kernel's first argument.
        births: the map.
        x: the whole position as a tuple, or its first coordinate.
        y: its second coordinate.
        z: its third coordinate.

    Example:
        ```python
        density = mpp.position_density(move, births, mpp.position(a))
        ```
    """
    at = flat(x, y, z)
    in_cell = _mass(births, _covering(births, at, at))
    in_window = _mass(births, _covering(births, move.window.low, move.window.high))
    return in_cell / in_window / births.cell_area
