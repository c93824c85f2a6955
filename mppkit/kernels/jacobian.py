"""Compiled: objects as vectors of numbers, for differentiating a map and for testing its inverse."""

import math
from collections.abc import Callable

import numpy as np

from mppkit.compiler.primitives import Numbers, as_floats, nudged, reals
from mppkit.engine.grid import derive
from mppkit.engine.move import CATEGORICAL, MOST_CHANGED, PERIODIC, Move

MOST = MOST_CHANGED // 4
NEW, OLD, TRIAL, SHIFTED = range(0, MOST_CHANGED, MOST)  # groups of the free slots after the stored objects
TOLERANCE = 1e-5
_EPSILON = 2.0**-52
_UNSHIFTED = -2  # the row of `move.scratch` with the map's result for the objects as they are
_PERIODS = -1  # the row with each number's period


def _axis(move: Move, k: int) -> tuple[int, float, float]:
    """For each coordinate and then each mark: its column, its typical size (0 if discrete) and its period."""
    if k < move.dimensions:
        return k, _spacing(move), move.grid.sides[k] if move.grid.periodic else 0.0
    mark = move.marks[k - move.dimensions]
    span = 0.0 if mark.kind == CATEGORICAL else mark.high - mark.low
    return k + 1, span, span if mark.kind == PERIODIC else 0.0


def _count(move: Move) -> int:
    """The number of an object's coordinates and marks."""
    return move.dimensions + len(move.marks)


def _spacing(move: Move) -> float:
    """A typical distance between objects, as the size of a coordinate."""
    return (move.window.area / (move.n + 100)) ** (1 / move.dimensions)


def _size(move: Move, drawn: float) -> float:
    """The typical size of a number that was drawn."""
    return max(abs(drawn), 0.1 * min(_spacing(move), 1.0))


def _wrapped(gap: float, period: float) -> float:
    return gap - period * math.floor(gap / period + 0.5) if period else gap


def inherit(move: Move, source: int, n_sources: int, target: int, n_targets: int) -> None:
    """Start each target as a copy of its counterpart among the sources, or of the last."""
    for k in range(n_targets):
        origin = move.objects[source + min(k, n_sources - 1)] if n_sources else move.blank[0]
        move.objects[target + k] = origin
        move.objects[target + k].slot = target + k


def round_trip(move: Move, old: int, again: int, count: int, u: Numbers, u_again: Numbers) -> float:
    """0 if all came back. Minus infinity if a category did not, and NaN, a fault, if a number did not."""
    drawn = as_floats(u)
    found = as_floats(u_again)
    if len(drawn) != len(found) or len(reals(u)) != len(reals(u_again)):
        raise ValueError("each map must return what the opposite direction draws, integers as integers")
    close = True
    for j in range(count):
        for k in range(_count(move)):
            column, size, period = _axis(move, k)
            if size:
                gap = _wrapped(move.floats[again + j, column] - move.floats[old + j, column], period)
                close &= abs(gap) <= TOLERANCE * size
            differs = move.integers[again + j, column] != move.integers[old + j, column]
            if k >= move.dimensions and move.marks[k - move.dimensions].kind == CATEGORICAL and differs:
                return -math.inf
    drawn_all = (0.0,) + drawn  # numba cannot index an empty tuple
    found_all = (0.0,) + found
    for k in range(len(drawn_all)):
        close &= abs(found_all[k] - drawn_all[k]) <= TOLERANCE * _size(move, drawn_all[k])
    return 0.0 if close else math.nan


def _flatten(move: Move, row: int, slot: int, count: int, drawn: tuple[float, ...]) -> int:
    """Write the continuous numbers of some objects and a draw to a row of the scratch. Returns how many."""
    scratch = move.scratch
    if count * _count(move) + len(drawn) > len(scratch) - 2:
        raise ValueError("it has too many numbers for a numerical Jacobian; give it a `log_jacobian`")
    place = 0
    for j in range(count):
        for k in range(_count(move)):
            column, size, period = _axis(move, k)
            if size:
                scratch[row, place] = move.floats[slot + j, column]
                scratch[_PERIODS, place] = period
                place += 1
    for k in range(1, len(drawn)):  # after the zero that `reals` puts first
        scratch[row, place] = drawn[k]
        scratch[_PERIODS, place] = 0.0
        place += 1
    return place


def _log_determinant(matrix: np.ndarray, size: int) -> float:
    """log |det| by elimination with partial pivoting. It overwrites the matrix."""
    total = 0.0
    for k in range(size):
        pivot = k
        for row in range(k + 1, size):
            if abs(matrix[row, k]) > abs(matrix[pivot, k]):
                pivot = row
        for column in range(k, size):
            matrix[k, column], matrix[pivot, column] = matrix[pivot, column], matrix[k, column]
        total += math.log(abs(matrix[k, k]))
        for row in range(k + 1, size):
            factor = matrix[row, k] / matrix[k, k]
            for column in range(k + 1, size):
                matrix[row, column] -= factor * matrix[k, column]
    return total


def numerical_jacobian(apply: Callable, takes: int, gives: int) -> Callable:
    """log |det| of a map by forward differences, good to about six digits."""

    def image(move: Move, row: int, u: Numbers, given: tuple) -> int:
        """Apply the map to the shifted objects, and write its continuous results to a row of the scratch."""
        shifted = move.n_stored + SHIFTED
        trial = move.n_stored + TRIAL
        inherit(move, shifted, takes, trial, gives)
        return _flatten(move, row, trial, gives, reals(apply(move, shifted, trial, u, given)))

    def jacobian(move: Move, old: int, new: int, u: Numbers, given: tuple) -> float:
        shifted = move.n_stored + SHIFTED
        scratch = move.scratch
        drawn = reals(u)
        farthest = max(-min(move.window.low), max(move.window.high))
        share = math.sqrt(_EPSILON * (1.0 + farthest / _spacing(move)))  # balances rounding and curvature
        inherit(move, old, takes, shifted, takes)
        size = _flatten(move, 0, shifted, takes, drawn)
        if image(move, _UNSHIFTED, u, given) != size:
            raise ValueError("its objects and draws must hold as many continuous numbers after as before")

        # Each continuous number is shifted in turn, first the objects' and then the draw's, and gives a row.
        per_object = _count(move)
        row = 0
        for place in range(takes * per_object + len(drawn) - 1):
            inherit(move, old, takes, shifted, takes)
            in_draw = place - takes * per_object + 1
            if in_draw > 0:
                step = share * _size(move, drawn[in_draw])
            else:
                column, span, _ = _axis(move, place % per_object)
                step = share * span
                if step == 0.0:
                    continue
                slot = shifted + place // per_object
                move.floats[slot, column] += step
                derive(move, slot)
            image(move, row, nudged(u, in_draw, step), given)
            for k in range(size):
                scratch[row, k] = (
                    _wrapped(scratch[row, k] - scratch[_UNSHIFTED, k], scratch[_PERIODS, k]) / step
                )
            row += 1
        return _log_determinant(scratch, size)

    return jacobian
