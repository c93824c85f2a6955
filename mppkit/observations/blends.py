"""A move for blends on a line: one object is born, dies or changes, and its neighbours make up for it.

That object is the leader, and the neighbours are its followers. They are fitted anew to the old sum at a few
places, by Gauss-Newton steps, and then drawn from a normal distribution round that fit. Steps are linear in
an object's mass and its first two moments, in which a blend is nearly linear too.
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
MOST_FOLLOWERS = 3
MOST_OTHERS = 3  # marks besides the amplitude and the width
ROUNDS = 3  # Gauss-Newton steps in a fit
NUDGE = 1e-5  # the relative step for a derivative
LONGEST = 0.3  # the relative step where the data say nothing
LONGEST_OTHER = 0.1  # that step for another mark, as a share of its range: about one sd if it is normal
JUMPS = 0.6  # the share of births and deaths
BOLDNESS = 1.7  # a draw's distance from the fit, in standard errors
FARTHEST = 2.0  # the log of the most by which neighbours are sought further off, for broad objects' sake
MOST_MISFIT = 40.0  # a chi-square from which the data are not worth asking
# Rows of `move.scratch`. The signal takes places from the first, and leaves its values in the second.
_AT, _VALUES, _BASE, _SUM, _REST, _STEP, _NUDGED, _SLOPES = range(8)
_FACTOR = _SLOPES + MOST_FOLLOWERS * (3 + MOST_OTHERS)
# Slots past the stored objects. The new objects come first. In each group the leader follows the followers.
_OLD = 4
_FITTED = 8
_SPARE = 12


def suits(scene: SceneView, roles: Roles) -> bool:
    """Return whether `Refit` can move these objects."""
    marks = scene.model.object.marks().values()
    are_continuous = all(isinstance(mark, Distribution) and not mark.is_discrete for mark in marks)
    has_shape = roles.amplitude >= 0 and roles.width >= 0 and len(roles.others) <= MOST_OTHERS
    return scene.dimensions == 1 and has_shape and are_continuous


class Refit(SignalKernel):
    """Adds, removes or changes an object on a line, and fits its neighbours anew to keep their sum.

    Attributes:
        followers: how many neighbours are fitted.
        alone: if true, no object leads, and the followers take a random step shaped like their joint errors.
    """

    followers: int = Field(2, ge=1, le=MOST_FOLLOWERS)
    alone: bool = False

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        roles = super().prepare(scene)["roles"]
        if not suits(scene, roles):
            raise InputError(f"it needs a line, an amplitude, a width, and at most {MOST_OTHERS} other marks")
        marks = list(scene.model.object.marks().values())
        varying = [k for k in roles.others if np.ptp(ends(marks[k]))]
        return {"roles": roles._replace(others=np.array(varying, int))}

    @staticmethod
    def propose(move: Move, roles: Roles, followers: int, alone: bool) -> float:
        new = move.n_stored
        old = move.n_stored + _OLD
        within = nearby(move, roles) * math.exp(max(move.uniform(-2 * FARTHEST, FARTHEST), 0.0))
        power = move.uniform(0.0, 2.0)
        before, after = _counts_before_and_after(move, followers, alone)
        ratio = -choose(move, old, before, within)
        if move.void:
            return -math.inf
        for k in range(after):
            copy_to(move, old + min(k, before - 1), move.add().slot)

        leader = new + followers
        if before < after:
            move.draw_marks(move.objects[leader])
            move.floats[leader, 0] = move.normal(move.floats[old, 0], within / 3)
            ratio -= _log_density_of_birth(move, old, leader, within)
        elif before == after and not alone:
            ratio += _shift(move, roles, leader)
        if after > followers and not move.settle(move.objects[leader]):
            return -math.inf

        if not _fit(move, roles, old, before, new, after, followers):
            return -math.inf
        _draw(move, roles, new, followers, power)
        for k in range(followers):
            if not move.settle(move.objects[new + k]):
                return -math.inf
        ratio -= _log_density(move, roles, new, followers, power)

        # The reverse move would fit the new followers to the old leader.
        if not _fit(move, roles, new, after, old, before, followers):
            return -math.inf
        if before > after:
            ratio += _log_density_of_birth(move, new, old + followers, within)
        ratio += _log_density(move, roles, old, followers, power)
        return ratio + log_chance_back(move, new, after, within)


def _counts_before_and_after(move: Move, followers: int, alone: bool) -> tuple[int, int]:
    """Choose whether a leader is born, dies or changes. Return how many objects are removed and added."""
    if alone:
        return followers, followers
    if move.uniform() >= JUMPS:
        return followers + 1, followers + 1
    if move.onward():
        return followers, followers + 1
    return followers + 1, followers


def _log_density_of_birth(move: Move, anchor: int, born: int, within: float) -> float:
    place = normal_log_density(move.floats[born, 0], move.floats[anchor, 0], within / 3)
    return place + move.log_density_of_marks(move.objects[born])


def _shift(move: Move, roles: Roles, slot: int) -> float:
    """Move an object by a random walk, of any length from short to long. Return the log ratio."""
    step = 0.6 * math.exp(-3.0 * move.uniform())
    growth = 2.0 * move.uniform(-step, step)
    stretch = 0.5 * move.uniform(-step, step)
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


def _coordinates_each(roles: Roles) -> int:
    """Return how many numbers a step has for each follower: three moments, and the other marks."""
    return 3 + len(roles.others)


def _step(move: Move, roles: Roles, old: int, new: int, row: int, first: int) -> None:
    """Set the object `new` to `old` after the step that begins at `move.scratch[row, first]`.

    A step holds relative changes of the mass and its first two moments, and then changes of the other marks.
    """
    rows = move.scratch
    mass = mass_of(move, roles, old)
    width = mark_of(move, old, roles.width)
    spread = _spread(move, roles, old)
    growth = 1.0 + rows[row, first] if rows[row, first] > -1.0 else math.nan
    shift = rows[row, first + 1] / growth
    stretch = math.sqrt(1.0 + 2.0 * rows[row, first + 2] / growth - shift * shift)
    a = copy_to(move, old, new)
    a.x += shift * spread
    set_shape(move, roles, new, growth * mass, stretch * width)
    for j in range(len(roles.others)):
        k = roles.others[j]
        move.floats[new, move.first_mark + k] += rows[row, first + 3 + j] * _range(move, k)


def _step_between(move: Move, roles: Roles, old: int, new: int, first: int) -> float:
    """Find the step from `old` to `new`, which reverses `_step`. Return its log Jacobian."""
    rows = move.scratch
    growth = mass_of(move, roles, new) / mass_of(move, roles, old)
    width = mark_of(move, old, roles.width)
    spread = _spread(move, roles, old)
    stretch = mark_of(move, new, roles.width) / width
    shift = (move.floats[new, 0] - move.floats[old, 0]) / spread
    rows[_STEP, first] = growth - 1.0
    rows[_STEP, first + 1] = growth * shift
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
    """Return the product of two rows. It keeps two sums, which need not wait for one another."""
    even = odd = 0.0
    for k in range(0, PLACES, 2):
        even += rows[i, k] * rows[j, k]
        odd += rows[i, k + 1] * rows[j, k + 1]
    return even + odd


def _fit(move: Move, roles: Roles, start: int, before: int, end: int, after: int, count: int) -> bool:
    """Fit `count` followers so that they and any leader at `end` add up to the objects at `start`.

    There are `before` objects at `start` and `after` at `end`. Return False if the fit is too poor.
    """
    fitted = move.n_stored + _FITTED
    _set_sum_to_fit(move, roles, start, before, end + count, after - count)
    for k in range(count):
        copy_to(move, start + k, fitted + k)
    has_leader = max(before, after) > count
    for turn in range(ROUNDS if has_leader else 1):
        _linearise(move, roles, count)
        misfit = _factorise(move.scratch, count, _coordinates_each(roles))
        if not misfit < MOST_MISFIT * 10.0 ** (ROUNDS - 1 - turn):
            return False
        _advance(move, roles, fitted, count)
    widths = 0.0
    for k in range(count):
        widths += mark_of(move, fitted + k, roles.width)
    return math.isfinite(widths)


def _set_sum_to_fit(move: Move, roles: Roles, start: int, count: int, leader: int, n_leaders: int) -> None:
    """Choose places that span the objects, and there sum `count` of them from `start`, less any leader."""
    rows = move.scratch
    low, high = math.inf, -math.inf
    for k in range(count + n_leaders):
        slot = start + k if k < count else leader
        x = move.floats[slot, 0]
        reach = 3.0 * _spread(move, roles, slot)
        low, high = min(low, x - reach), max(high, x + reach)
    for k in range(PLACES):
        rows[_AT, k] = low + (high - low) * (k + 0.5) / PLACES
        rows[_SUM, k] = 0.0
    for k in range(count + n_leaders):
        slot = start + k if k < count else leader
        sign = 1.0 if k < count else -1.0
        _add_profile(move, roles, slot, _SUM, sign)


def _factorise(rows: np.ndarray, count: int, each: int) -> float:
    """Find the precision's Cholesky factor, and the least-squares step in units of its error.

    Return the chi-square that would be left after that step.
    """
    misfit = _dot(rows, _REST, _REST)
    for i in range(count * each):
        for j in range(i + 1):
            rest = _dot(rows, _SLOPES + i, _SLOPES + j)
            if i == j:
                rest += _prior_precision(i, each)
            for k in range(j):
                rest -= rows[_FACTOR + i, k] * rows[_FACTOR + j, k]
            rows[_FACTOR + i, j] = rest / rows[_FACTOR + j, j] if j < i else math.sqrt(rest)
        rest = _dot(rows, _SLOPES + i, _REST)
        for k in range(i):
            rest -= rows[_FACTOR + i, k] * rows[_STEP, k]
        rows[_STEP, i] = rest / rows[_FACTOR + i, i]
        misfit -= rows[_STEP, i] ** 2
    return misfit


def _prior_precision(i: int, each: int) -> float:
    """Return the prior precision of a step's i-th number, where each follower has `each`."""
    return 1.0 / (LONGEST if i % each < 3 else LONGEST_OTHER) ** 2


def _linearise(move: Move, roles: Roles, count: int) -> None:
    """Find what the fitted followers leave of the sum, and the derivatives of their signals."""
    fitted = move.n_stored + _FITTED
    spare = move.n_stored + _SPARE
    each = _coordinates_each(roles)
    _set_row(move, _REST, _SUM, 1.0)
    for member in range(count):
        _set_row(move, _BASE, _AT, 0.0)
        _add_profile(move, roles, fitted + member, _BASE, 1.0)
        for k in range(PLACES):
            move.scratch[_REST, k] -= move.scratch[_BASE, k]
        _set_row(move, _SLOPES + member * each, _BASE, 1.0)  # proportional to its mass
        for j in range(1, each):
            for k in range(each):
                move.scratch[_NUDGED, k] = NUDGE if k == j else 0.0
            _step(move, roles, fitted + member, spare, _NUDGED, 0)
            _set_row(move, _SLOPES + member * each + j, _BASE, -1.0 / NUDGE)
            _add_profile(move, roles, spare, _SLOPES + member * each + j, 1.0 / NUDGE)


def _advance(move: Move, roles: Roles, to: int, count: int) -> None:
    """Take a step from the fitted followers that is given in units of its error."""
    rows = move.scratch
    each = _coordinates_each(roles)
    for i in range(count * each - 1, -1, -1):
        for k in range(i + 1, count * each):
            rows[_STEP, i] -= rows[_FACTOR + k, i] * rows[_STEP, k]
        rows[_STEP, i] /= rows[_FACTOR + i, i]
    for k in range(count):
        _step(move, roles, move.n_stored + _FITTED + k, to + k, _STEP, k * each)


def _step_sd(move: Move, roles: Roles, count: int, power: float) -> float:
    """Return the sd of a step, in standard errors.

    A baseline can make up for broad objects, so their steps are larger by a power of their width.
    """
    narrowest = math.inf
    for k in range(count):
        narrowest = min(narrowest, mark_of(move, move.n_stored + _FITTED + k, roles.width))
    breadth = max(narrowest / roles.widest, 1.0)
    return BOLDNESS * breadth**power / math.sqrt(count * _coordinates_each(roles))


def _draw(move: Move, roles: Roles, to: int, count: int, power: float) -> None:
    """Draw followers round the fitted ones, into the slots from `to` on."""
    sd = _step_sd(move, roles, count, power)
    for i in range(count * _coordinates_each(roles)):
        move.scratch[_STEP, i] = move.normal(0.0, sd)
    _advance(move, roles, to, count)


def _log_density(move: Move, roles: Roles, drawn: int, count: int, power: float) -> float:
    """Return the log density, up to a constant, with which `_draw` gives the followers at `drawn`."""
    rows = move.scratch
    each = _coordinates_each(roles)
    density = 0.0
    sd = _step_sd(move, roles, count, power)
    for k in range(count):
        density += _step_between(move, roles, move.n_stored + _FITTED + k, drawn + k, k * each)
    for i in range(count * each):
        score = 0.0
        for k in range(i, count * each):
            score += rows[_FACTOR + k, i] * rows[_STEP, k]
        density += math.log(rows[_FACTOR + i, i] / sd) - 0.5 * (score / sd) ** 2
    return density
