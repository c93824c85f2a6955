"""Compiled: a normal approximation for a few objects, from one Gauss-Newton step, and steps drawn from it.

A step is linear in each object's amplitude and in the products of that with its other coordinates, in which a
blend is nearly linear too. The approximation and the step are kept in `move.scratch`.
"""

import math

import numpy as np

from mppkit.engine.entries import GRADIENT, SCORES, SLOPE
from mppkit.engine.grid import derive
from mppkit.engine.move import MOST_CHANGED, Move
from mppkit.engine.observing import ask
from mppkit.observations.pairs import copy_to, mark_of
from mppkit.observations.traits import Roles

UNSIGNED_INDICES = True
NUDGE = 1e-5  # for the derivatives of a signal, in the units of a step
PRIOR_NUDGE = 1e-3  # for those of a mark's prior
LONGEST = 0.4  # the sd of a step where neither the data nor the prior say anything
_STEP = GRADIENT + 1  # a row of `move.scratch`
_SPARE = MOST_CHANGED - 1  # a slot past the stored objects


def coordinates_each(move: Move, roles: Roles) -> int:
    """Return how many coordinates each object has: its amplitude, its position and its other marks."""
    return 1 + move.dimensions + len(roles.others)


def _coordinate(move: Move, roles: Roles, j: int) -> tuple[int, float]:
    """Return the column in a record, and the unit of a step, for a coordinate after the amplitude."""
    if j <= move.dimensions:
        return j - 1, move.lengths[j - 1]
    k = roles.others[j - 1 - move.dimensions]
    return move.first_mark + k, move.marks[k].high - move.marks[k].low


def _ask_all(move: Move, request: int, target: int, nudge: float) -> float:
    """Put a request to every observation, and return the sum of their answers."""
    total = 0.0
    for k in range(move.n_observations):
        move.target = target
        move.value = nudge
        total += ask(move, k, request)
    return total


def fit(move: Move, roles: Roles, first: int, count: int) -> bool:
    """Leave in `move.scratch` the precision's Cholesky factor, and the fit's step in units of its error."""
    rows = move.scratch
    each = coordinates_each(move, roles)
    spare = move.n_stored + _SPARE
    for i in range(count * each):
        rows[GRADIENT, i] = 0.0
        for j in range(i + 1):
            rows[i, j] = 0.0
        rows[i, i] = 1.0 / LONGEST**2
    if not math.isfinite(_ask_all(move, SCORES, first, 0.0)):
        return False

    for member in range(count):
        slot = first + member
        row = member * each
        _ask_all(move, SLOPE, slot, 0.0)
        _add_prior(move, slot, roles.amplitude, mark_of(move, slot, roles.amplitude), row)
        rows[GRADIENT, row] -= each - 1  # from the Jacobian of the products
        for j in range(1, each):
            column, unit = _coordinate(move, roles, j)
            copy_to(move, slot, spare)
            move.floats[spare, column] += NUDGE * unit
            derive(move, spare)
            _ask_all(move, SLOPE, spare, NUDGE)
            if column >= move.first_mark:
                _add_prior(move, slot, column - move.first_mark, unit, row + j)
    return _factorise(rows, count * each)


def _add_prior(move: Move, slot: int, mark: int, unit: float, row: int) -> None:
    """Add a mark's own distribution. In a heavy tail, which curves upward, its slope limits the step."""
    a = copy_to(move, slot, move.n_stored + _SPARE)
    column = move.first_mark + mark
    middle = move.log_density_of_mark(a, mark)
    move.floats[a.slot, column] += PRIOR_NUDGE * unit
    above = move.log_density_of_mark(a, mark)
    move.floats[a.slot, column] -= 2 * PRIOR_NUDGE * unit
    below = move.log_density_of_mark(a, mark)
    slope = (above - below) / (2 * PRIOR_NUDGE)
    if math.isfinite(slope):
        move.scratch[GRADIENT, row] += slope
        move.scratch[row, row] += max((2 * middle - above - below) / PRIOR_NUDGE**2, slope * slope / 2)


def _factorise(rows: np.ndarray, size: int) -> bool:
    """Factorise the precision in place by Cholesky's method, and half solve for the gradient.

    Return False if that fails.
    """
    for i in range(size):
        for j in range(i + 1):
            rest = rows[i, j]
            for k in range(j):
                rest -= rows[i, k] * rows[j, k]
            rows[i, j] = rest / rows[j, j] if j < i else math.sqrt(rest)
        for k in range(i):
            rows[GRADIENT, i] -= rows[i, k] * rows[GRADIENT, k]
        rows[GRADIENT, i] /= rows[i, i]
    return math.isfinite(rows[GRADIENT, size - 1])


def draw_step(move: Move, size: int, share: float) -> None:
    """Draw an autoregressive step. It would always be accepted if the posterior were as fitted."""
    rows = move.scratch
    sd = math.sqrt(share * (2 - share))
    for i in range(size - 1, -1, -1):
        rest = move.normal(share * rows[GRADIENT, i], sd)
        for k in range(i + 1, size):
            rest -= rows[k, i] * rows[_STEP, k]
        rows[_STEP, i] = rest / rows[i, i]


def take_step(move: Move, roles: Roles, slot: int, member: int) -> bool:
    """Apply one member's part of the step to an object. Return False if no amplitude is left."""
    each = coordinates_each(move, roles)
    step = move.scratch[_STEP, member * each :]
    growth = 1.0 + step[0]
    move.floats[slot, move.first_mark + roles.amplitude] *= growth
    for j in range(1, each):
        column, unit = _coordinate(move, roles, j)
        move.floats[slot, column] += step[j] * unit / growth
    return growth > 0.0


def log_density_of_step(move: Move, roles: Roles, start: int, end: int, count: int, share: float) -> float:
    """Return the log density, up to a constant, of a step from the objects at `start` to `end`."""
    rows = move.scratch
    each = coordinates_each(move, roles)
    density = 0.0
    for member in range(count):
        amplitude = mark_of(move, start + member, roles.amplitude)
        growth = mark_of(move, end + member, roles.amplitude) / amplitude
        density += (each - 1) * math.log(growth) - math.log(amplitude)
        rows[_STEP, member * each] = growth - 1.0
        for j in range(1, each):
            column, unit = _coordinate(move, roles, j)
            shift = move.floats[end + member, column] - move.floats[start + member, column]
            rows[_STEP, member * each + j] = shift * growth / unit

    size = count * each
    determinant = 1.0
    for i in range(size):
        deviation = -share * rows[GRADIENT, i]
        for k in range(i, size):
            deviation += rows[k, i] * rows[_STEP, k]
        density -= deviation**2 / (2 * share * (2 - share))
        determinant *= rows[i, i]
    return density + math.log(determinant)
