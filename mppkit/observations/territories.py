"""Compiled: the ways of combining in which each point belongs to the one object with the highest claim.

With `max` an object's claim is its value, with `nearest` minus its squared distance, and with `previous` its
x, if that is not beyond the point.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import per_axis, position, summed
from mppkit.engine.grid import gather
from mppkit.engine.move import Move
from mppkit.engine.observing import is_removed
from mppkit.observations.data import Triple
from mppkit.observations.layouts import centre_of
from mppkit.parts.record import ObjectRecord

UNSIGNED_INDICES = True
Box = tuple[Triple, Triple]  # the lowest and the highest corner


class Rule(NamedTuple):
    """The compiled functions of one way of combining.

    Attributes:
        highest: `highest(centre, reach, box)` is an upper bound on an object's claims to a box's points.
        lowest: `lowest(centre, reach, box)` is a lower bound on them.
        territory: `territory(move, trial, a, reach)` is a box round all that `a` can own, given the objects
            that stay.
        rivals: `rivals(move, box, longest_reach)` is the objects, old and new, that may own a point of a box.
        by_value: whether the claim is the object's value. Otherwise it is `highest` for the point alone.
    """

    highest: Callable
    lowest: Callable
    territory: Callable
    rivals: Callable
    by_value: bool = False


def _gap(x: float, low: float, high: float) -> float:
    """Return the distance from x to the nearest point of an interval."""
    return max(low - x, x - high, 0.0)


def _squared_gap(x: float, low: float, high: float) -> float:
    return _gap(x, low, high) ** 2


def _squared_span(x: float, low: float, high: float) -> float:
    """Return the squared distance from x to the farther end of an interval."""
    return max(x - low, high - x) ** 2


def _is_within(x: float, reach: float, low: float, high: float) -> bool:
    return _gap(x, low, high) <= reach


def _shifted(x: float, length: float, sign: float) -> float:
    return x + sign * length


def _highest_value(centre: Triple, reach: Triple, box: Box) -> float:
    return math.inf if summed(per_axis(_is_within, centre, reach, box[0], box[1])) == 3 else -math.inf


def _lowest_value(centre: Triple, reach: Triple, box: Box) -> float:
    return -math.inf


def _within_reach(move: Move, trial: Bundle, a: ObjectRecord, reach: Triple) -> Box:
    return per_axis(_shifted, centre_of(a), reach, -1.0), per_axis(_shifted, centre_of(a), reach, 1.0)


def _neighbours(move: Move, box: Box, reach: float) -> np.ndarray:
    low, high = box
    middle = (low[0] + high[0]) / 2, (low[1] + high[1]) / 2, (low[2] + high[2]) / 2
    half_diagonal = math.sqrt(summed(per_axis(_squared_span, middle, low, high)))
    radius = half_diagonal + math.sqrt(move.dimensions) * reach
    move.n_found = 0
    spare = move.objects[move.n_stored + move.n_added]  # to turn three coordinates into a position
    for axis in range(move.dimensions):
        move.floats[move.n_stored + move.n_added, axis] = middle[axis]
    gather(move, position(spare), radius * (1 + 1e-9), move.n_removed, move.n_added)
    return move.found[: move.n_found]


def _everyone(move: Move, box: Box, reach: float) -> np.ndarray:
    return move.objects[: move.n_stored + move.n_added]


def _highest_nearness(centre: Triple, reach: Triple, box: Box) -> float:
    return -summed(per_axis(_squared_gap, centre, box[0], box[1]))


def _lowest_nearness(centre: Triple, reach: Triple, box: Box) -> float:
    return -summed(per_axis(_squared_span, centre, box[0], box[1]))


def _round_cell(move: Move, trial: Bundle, a: ObjectRecord, reach: Triple) -> Box:
    """Return a box round the Voronoi cell of `a`.

    In each quadrant round `a`, any object that lies in it cuts the cell off along every axis.
    """
    extents = trial.extents
    centre = centre_of(a)
    dimensions = move.dimensions
    for quadrant in range(1 << dimensions):
        for axis in range(dimensions):
            extents[quadrant, axis] = math.inf
    for slot in range(move.n_stored):
        if slot == a.slot or is_removed(move, slot):
            continue
        offset = per_axis(_shifted, centre_of(move.objects[slot]), centre, -1.0)
        quadrant = (offset[0] > 0.0) + 2 * (offset[1] > 0.0) + 4 * (offset[2] > 0.0)  # one bit for each axis
        half_square = (offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2) / 2
        for axis in range(dimensions):
            if half_square < extents[quadrant, axis] * abs(offset[axis]):
                extents[quadrant, axis] = half_square / abs(offset[axis])
    low = per_axis(_farthest, centre, (0, 1, 2), trial, dimensions, 0)
    high = per_axis(_farthest, centre, (0, 1, 2), trial, dimensions, 1)
    return low, high


def _farthest(x: float, axis: int, trial: Bundle, dimensions: int, side: int) -> float:
    """Return the end of the cell along an axis, on its lower (0) or upper (1) side."""
    extent = 0.0
    if axis < dimensions:
        for quadrant in range(1 << dimensions):
            if (quadrant >> axis) & 1 == side:
                extent = max(extent, trial.extents[quadrant, axis])
    return x + extent if side else x - extent


def _highest_start(centre: Triple, reach: Triple, box: Box) -> float:
    return centre[0] if centre[0] <= box[1][0] else -math.inf


def _lowest_start(centre: Triple, reach: Triple, box: Box) -> float:
    return centre[0] if centre[0] <= box[0][0] else -math.inf


def _up_to_the_next(move: Move, trial: Bundle, a: ObjectRecord, reach: Triple) -> Box:
    end = math.inf
    for slot in range(move.n_stored):
        if a.x < move.objects[slot].x < end and not is_removed(move, slot):
            end = move.objects[slot].x
    return (a.x, 0.0, 0.0), (end, 0.0, 0.0)


RULES = {
    "max": Rule(_highest_value, _lowest_value, _within_reach, _neighbours, by_value=True),
    "nearest": Rule(_highest_nearness, _lowest_nearness, _round_cell, _everyone),
    "previous": Rule(_highest_start, _lowest_start, _up_to_the_next, _everyone),
}
