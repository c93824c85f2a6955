"""A move for blends on a line: one object is born, dies or changes, and its neighbours make up for it.

These followers are fitted anew to the old sum at a few places, by Gauss-Newton steps, and then drawn from a
normal law round that fit. Steps are straight in an object's mass and its first two moments, in which a blend
is nearly linear.
"""

import math
from typing import Any

import numpy as np
from pydantic import Field

from mppkit.engine.entries import PLACES, PROFILE
from mppkit.engine.grid import derive
from mppkit.engine.move import Move
from mppkit.engine.observing import ask
from mppkit.errors import InputError
from mppkit.kernels.partners import choose, log_chance_back
from mppkit.observations.moves import SignalKernel, nearby
from mppkit.observations.pairs import copy_to, mark_of, mass_of, set_mark, set_shape
from mppkit.observations.traits import Roles
from mppkit.parts import SceneView
from mppkit.space import Distribution, ends
from mppkit.space.distributions import normal_log_density

UNSIGNED_INDICES = True
MOST_FOLLOWERS, MOST_OTHERS, ROUNDS = 3, 3, 3
NUDGE, LONGEST = 1e-5, 0.3  # relative steps: for a derivative, and where the data say nothing
LONGEST_OTHER = 0.1  # of another mark's range, which is about the standard deviation of a normal law
JUMPS, BOLDNESS = 0.6, 1.7  # the share of births and deaths; a draw's distance from the fit, in errors
FARTHEST = 2.0  # the log of the most by which neighbours are sought further off, for broad objects' sake
MOST_MISFIT = 40.0  # a chi-square from which the data are not worth asking
# Rows of `move.scratch`. The signal takes places from the first, and leaves its values in the second.
_AT, _VALUES, _BASE, _SUM, _REST, _STEP, _NUDGED, _SLOPES = range(8)
_FACTOR = _SLOPES + MOST_FOLLOWERS * (3 + MOST_OTHERS)
_OLD, _FITTED, _SPARE = 4, 8, 12  # slots past the stored objects


def suits(scene: SceneView, roles: Roles) -> bool:
    marks = scene.model.object.marks().values()
    are_real = all(isinstance(law, Distribution) and not law.is_discrete for law in marks)
    shaped = roles.amplitude >= 0 and roles.width >= 0 and len(roles.others) <= MOST_OTHERS
    return scene.dimensions == 1 and shaped and are_real


class Refit(SignalKernel):
    """Adds, removes or changes an object, and fits `followers` of its neighbours anew to keep their sum.

    With `alone` nothing leads, and the followers take a random step that is shaped like their joint errors.
    """

    followers: int = Field(2, ge=1, le=MOST_FOLLOWERS)
    alone: bool = False

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        roles, laws = super().prepare(scene)["roles"], [*scene.model.object.marks().values()]
        if not suits(scene, roles):
            raise InputError(f"it needs a line, an amplitude, a width, and at most {MOST_OTHERS} other marks")
        return {
            "roles": roles._replace(others=np.array([k for k in roles.others if np.ptp(ends(laws[k]))], int))
        }

    @staticmethod
    def propose(move: Move, roles: Roles, followers: int, alone: bool) -> float:
        new, old = move.n_stored, move.n_stored + _OLD
        within = nearby(move, roles) * math.exp(max(move.uniform(-2 * FARTHEST, FARTHEST), 0.0))
        power = move.uniform(0.0, 2.0)
        before = after = followers if alone else followers + 1
        if not alone and move.uniform() < JUMPS:
            before, after = (followers, after) if move.onward() else (before, followers)
        ratio = -choose(move, old, before, within)
        if move.void:
            return -math.inf
        for k in range(after):
            copy_to(move, old + min(k, before - 1), move.add().slot)
        if before < after:
            move.draw_marks(move.objects[new + followers])
            move.floats[new + followers, 0] = move.normal(move.floats[old, 0], within / 3)
            ratio -= _log_density_of_birth(move, old, new + followers, within)
        elif before == after > followers:
            ratio += _shift(move, roles, new + followers)
        if after > followers and not move.settle(move.objects[new + followers]):
            return -math.inf
        if not _fit(move, roles, old, before, new, after, followers):
            return -math.inf
        _draw(move, roles, new, followers, power)
        for k in range(followers):
            if not move.settle(move.objects[new + k]):
                return -math.inf
        ratio -= _log_density(move, roles, new, followers, power)
        if not _fit(move, roles, new, after, old, before, followers):
            return -math.inf
        if before > after:
            ratio += _log_density_of_birth(move, new, old + followers, within)
        ratio += _log_density(move, roles, old, followers, power)
        return ratio + log_chance_back(move, new, after, within)


def _log_density_of_birth(move: Move, anchor: int, born: int, within: float) -> float:
    place = normal_log_density(move.floats[born, 0], move.floats[anchor, 0], within / 3)
    return place + move.log_density_of_marks(move.objects[born])


def _shift(move: Move, roles: Roles, slot: int) -> float:
    """A random walk, of any length from short to long. Returns its log ratio."""
    step = 0.6 * math.exp(-3.0 * move.uniform())
    growth, stretch = 2.0 * move.uniform(-step, step), 0.5 * move.uniform(-step, step)
    move.floats[slot, 0] += move.uniform(-step, step) * _spread(move, roles, slot) * math.exp(stretch / 2)
    set_mark(move, slot, roles.amplitude, mark_of(move, slot, roles.amplitude) * math.exp(growth))
    set_mark(move, slot, roles.width, mark_of(move, slot, roles.width) * math.exp(stretch))
    for k in roles.others:
        move.nudge_mark(move.objects[slot], k, step / 2)
    return growth + stretch


def _spread(move: Move, roles: Roles, slot: int) -> float:
    return move.lengths[0] * mark_of(move, slot, roles.width) / roles.typical_width


def _range(move: Move, k: int) -> float:
    return move.marks[k].high - move.marks[k].low


def _step(move: Move, roles: Roles, old: int, new: int, row: int, first: int) -> None:
    """A step holds relative changes of the mass, the position and the width, and then the other marks'."""
    rows, mass, width = move.scratch, mass_of(move, roles, old), mark_of(move, old, roles.width)
    growth = 1.0 + rows[row, first] if rows[row, first] > -1.0 else math.nan
    shift, spread = rows[row, first + 1] / growth, _spread(move, roles, old)
    copy_to(move, old, new).x += shift * spread
    stretch = math.sqrt(1.0 + 2.0 * rows[row, first + 2] / growth - shift * shift)
    set_shape(move, roles, new, growth * mass, stretch * width)
    for j in range(len(roles.others)):
        k = roles.others[j]
        move.floats[new, move.first_mark + k] += rows[row, first + 3 + j] * _range(move, k)


def _step_between(move: Move, roles: Roles, old: int, new: int, first: int) -> float:
    """The reverse of `_step`. Returns the log of the step's volume for a unit of the new object's."""
    rows, growth = move.scratch, mass_of(move, roles, new) / mass_of(move, roles, old)
    width, spread = mark_of(move, old, roles.width), _spread(move, roles, old)
    stretch = mark_of(move, new, roles.width) / width
    shift = (move.floats[new, 0] - move.floats[old, 0]) / spread
    rows[_STEP, first], rows[_STEP, first + 1] = growth - 1.0, growth * shift
    rows[_STEP, first + 2] = growth * (stretch * stretch - 1.0 + shift * shift) / 2
    for j in range(len(roles.others)):
        k = roles.others[j]
        rows[_STEP, first + 3 + j] = (mark_of(move, new, k) - mark_of(move, old, k)) / _range(move, k)
    return math.log(growth**3 * stretch / (mark_of(move, new, roles.amplitude) * width * spread))


def _add_profile(move: Move, roles: Roles, slot: int, row: int, sign: float) -> None:
    """Add to a row an object's values at the places, in units of the noise."""
    derive(move, slot)
    move.target = slot
    factor = sign * ask(move, roles.observation, PROFILE)
    for k in range(PLACES):
        move.scratch[row, k] += factor * move.scratch[_VALUES, k]


def _set_row(move: Move, row: int, source: int, factor: float) -> None:
    for k in range(PLACES):
        move.scratch[row, k] = factor * move.scratch[source, k]


def _dot(rows: np.ndarray, i: int, j: int) -> float:
    even = odd = 0.0
    for k in range(0, PLACES, 2):
        even, odd = even + rows[i, k] * rows[j, k], odd + rows[i, k + 1] * rows[j, k + 1]
    return even + odd


def _fit(move: Move, roles: Roles, start: int, before: int, end: int, after: int, count: int) -> bool:
    """Fit the followers at `start` to the sum there, beside the leader at `end`. False if they cannot."""
    rows, fitted, size = move.scratch, move.n_stored + _FITTED, count * (3 + len(roles.others))
    each = 3 + len(roles.others)
    low, high = math.inf, -math.inf
    for k in range(before + after - count):
        slot = start + k if k < before else end + count
        x, reach = move.floats[slot, 0], 3.0 * _spread(move, roles, slot)
        low, high = min(low, x - reach), max(high, x + reach)
    for k in range(PLACES):
        rows[_AT, k], rows[_SUM, k] = low + (high - low) * (k + 0.5) / PLACES, 0.0
    for k in range(before + after - count):
        _add_profile(move, roles, start + k if k < before else end + count, _SUM, 1.0 if k < before else -1.0)
    for k in range(count):
        copy_to(move, start + k, fitted + k)
    for turn in range(ROUNDS if max(before, after) > count else 1):
        _linearise(move, roles, count)
        misfit = _dot(rows, _REST, _REST)
        for i in range(size):  # Cholesky's factor of the precision, and the first half of solving with it
            for j in range(i + 1):
                rest = _dot(rows, _SLOPES + i, _SLOPES + j) + (_prior_precision(i, each) if i == j else 0.0)
                for k in range(j):
                    rest -= rows[_FACTOR + i, k] * rows[_FACTOR + j, k]
                rows[_FACTOR + i, j] = rest / rows[_FACTOR + j, j] if j < i else math.sqrt(rest)
            rest = _dot(rows, _SLOPES + i, _REST)
            for k in range(i):
                rest -= rows[_FACTOR + i, k] * rows[_STEP, k]
            rows[_STEP, i] = rest / rows[_FACTOR + i, i]
            misfit -= rows[_STEP, i] ** 2
        if not misfit < MOST_MISFIT * 10.0 ** (ROUNDS - 1 - turn):
            return False
        _advance(move, roles, fitted, count)
    widths = 0.0
    for k in range(count):
        widths += mark_of(move, fitted + k, roles.width)
    return math.isfinite(widths)


def _prior_precision(i: int, each: int) -> float:
    """Of a step's i-th number, where each follower has so many."""
    return 1.0 / (LONGEST if i % each < 3 else LONGEST_OTHER) ** 2


def _linearise(move: Move, roles: Roles, count: int) -> None:
    """What the fitted followers leave of the sum, and their derivatives."""
    fitted, spare, each = move.n_stored + _FITTED, move.n_stored + _SPARE, 3 + len(roles.others)
    _set_row(move, _REST, _SUM, 1.0)
    for member in range(count):
        _set_row(move, _BASE, _AT, 0.0)
        _add_profile(move, roles, fitted + member, _BASE, 1.0)
        for k in range(PLACES):
            move.scratch[_REST, k] -= move.scratch[_BASE, k]
        _set_row(move, _SLOPES + member * each, _BASE, 1.0)  # its signal goes as its mass
        for j in range(1, each):
            for k in range(each):
                move.scratch[_NUDGED, k] = NUDGE * (k == j)
            _step(move, roles, fitted + member, spare, _NUDGED, 0)
            _set_row(move, _SLOPES + member * each + j, _BASE, -1.0 / NUDGE)
            _add_profile(move, roles, spare, _SLOPES + member * each + j, 1.0 / NUDGE)


def _advance(move: Move, roles: Roles, to: int, count: int) -> None:
    """Take a step from the fitted followers that is given in units of its error."""
    rows, each = move.scratch, 3 + len(roles.others)
    for i in range(count * each - 1, -1, -1):
        for k in range(i + 1, count * each):
            rows[_STEP, i] -= rows[_FACTOR + k, i] * rows[_STEP, k]
        rows[_STEP, i] /= rows[_FACTOR + i, i]
    for k in range(count):
        _step(move, roles, move.n_stored + _FITTED + k, to + k, _STEP, k * each)


def _step_sd(move: Move, roles: Roles, count: int, power: float) -> float:
    """In errors. A baseline can make up for broad objects, so theirs are larger by a power of their width."""
    narrowest = math.inf
    for k in range(count):
        narrowest = min(narrowest, mark_of(move, move.n_stored + _FITTED + k, roles.width))
    return BOLDNESS * max(narrowest / roles.widest, 1.0) ** power / math.sqrt(count * (3 + len(roles.others)))


def _draw(move: Move, roles: Roles, to: int, count: int, power: float) -> None:
    sd = _step_sd(move, roles, count, power)
    for i in range(count * (3 + len(roles.others))):
        move.scratch[_STEP, i] = move.normal(0.0, sd)
    _advance(move, roles, to, count)


def _log_density(move: Move, roles: Roles, drawn: int, count: int, power: float) -> float:
    """That `_draw` gives these followers, but for a constant."""
    rows, each, density = move.scratch, 3 + len(roles.others), 0.0
    sd = _step_sd(move, roles, count, power)
    for k in range(count):
        density += _step_between(move, roles, move.n_stored + _FITTED + k, drawn + k, k * each)
    for i in range(count * each):
        score = 0.0
        for k in range(i, count * each):
            score += rows[_FACTOR + k, i] * rows[_STEP, k]
        density += math.log(rows[_FACTOR + i, i] / sd) - 0.5 * (score / sd) ** 2
    return density
