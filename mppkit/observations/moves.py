"""The moves that a signal brings. Their lengths follow how far a typical object's signal spreads."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from mppkit.compiler.primitives import place, position
from mppkit.engine.grid import derive
from mppkit.engine.move import Move
from mppkit.errors import InputError
from mppkit.kernels import Kernel
from mppkit.kernels.birth_death import birth_or_death
from mppkit.kernels.change_kind import as_another_kind, change_marks
from mppkit.kernels.partners import choose, log_chance_back
from mppkit.observations.pairs import OFFSET, copy_to, mark_of, merge, set_mark, split
from mppkit.observations.signal_functions import as_python
from mppkit.observations.signal_traits import roles_of
from mppkit.observations.traits import Roles, kind_numbers, leading_signal, log_unit
from mppkit.parts import SceneView
from mppkit.parts.record import ObjectRecord
from mppkit.space.distributions import normal_log_density
from mppkit.space.marks import Label
from mppkit.terms.base import kind_number

UNSIGNED_INDICES = True
LEAST_APPEAL = 0.1
NARROW = 0.35  # the sd of most splits' offsets
WIDE = 1.2  # the sd of the others'
WIDELY = 0.3  # the share of splits with a wide offset
WIDTHS = 0.4  # the sd of the log of the ratio of a split's widths
EVENLY = 0.25  # the share of splits that divide the amplitude uniformly
REGAIN = 0.4  # the sd of the log of an object's strength after a change of kind, over that before
_HELD = 4  # slots past the stored objects, where the chosen ones wait


def _signal_in(scene: SceneView) -> Any:
    signal = leading_signal(scene)
    if signal is None:
        raise InputError("it needs a signal in the energy, whose objects lie in its data and add up")
    return signal


class SignalKernel(Kernel, abstract=True):
    """A kernel whose `propose` may take the `roles` of the leading signal's marks."""

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        return {"roles": roles_of(_signal_in(scene), scene)}


class KindKernel(SignalKernel, abstract=True):
    """A signal's kernel that can be confined to one kind of object.

    Attributes:
        of_kind: it moves only this kind, and can then use an amplitude or a width that other kinds lack.
        fixed_width: it treats the width like any other mark, which suits objects that hardly differ in it.
    """

    of_kind: Label | None = None
    fixed_width: bool | None = None

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        number = None if self.of_kind is None else kind_number(scene, self.of_kind)
        roles = roles_of(_signal_in(scene), scene, number)
        return {"roles": roles.without_width() if self.fixed_width else roles}


def can_move(move: Move, roles: Roles, first: int, count: int) -> bool:
    """Whether objects were found for these slots, and are of the right kind."""
    suits = not move.void
    for slot in range(first, first + count):
        suits &= roles.kind < 0 or move.kind_of(move.objects[slot]) == roles.kind
    return suits


class ResidualBirth(SignalKernel):
    """A death, or a birth at one of `tries` random places, chosen by how much the data want it there."""

    tries: int = Field(8, ge=1, le=10_000)

    @staticmethod
    def propose(move: Move, tries: int) -> float:
        return birth_or_death(move, _draw_among_tries, _log_density_among_tries, tries)


def _draw_among_tries(move: Move, a: ObjectRecord, tries: int) -> float:
    move.draw_marks(a)
    place(a, move.anywhere())
    return _try_positions(move, a, tries, True)


def _log_density_among_tries(move: Move, a: ObjectRecord, tries: int) -> float:
    """A death tries, on a copy, the positions that the birth would have passed over."""
    return _try_positions(move, copy_to(move, a.slot, move.n_stored), tries, False)


def _try_positions(move: Move, a: ObjectRecord, tries: int, may_move: bool) -> float:
    """Weigh an object's position against random ones and, if it `may_move`, choose one by its appeal.

    Returns the log density of a birth where the object ends, given the other positions.
    """
    chosen = position(a)
    own = _appeal(move, a)
    total = own
    for _ in range(tries - 1):
        place(a, move.anywhere())
        appeal = _appeal(move, a)
        total += appeal
        if may_move and move.uniform() * total < appeal:
            chosen = position(a)
            own = appeal
    place(a, chosen)
    return math.log(own * tries / total) - move.window.log_area + move.log_density_of_marks(a)


def _appeal(move: Move, a: ObjectRecord) -> float:
    derive(move, a.slot)
    return LEAST_APPEAL + max(move.preview(a), 0.0)


class ScaledShift(KindKernel):
    """Changes an object's position, amplitude and width at once: the stronger it is, the less."""

    @staticmethod
    def propose(move: Move, roles: Roles) -> float:
        slot = move.replace(move.pick()).slot
        if not can_move(move, roles, slot, 1):
            return -math.inf
        step = 0.05 * move.step
        log_ratio = 0.0
        if roles.amplitude >= 0:
            # Errors fall as the amplitude^-1/2 under its own noise, and ^-1 under the background's.
            # So the step is uniform in the amplitude^3/4.
            root = math.sqrt(mark_of(move, slot, roles.amplitude) / roles.typical_amplitude)
            old = root * math.sqrt(root)
            new = old + move.uniform(-step, step)
            if not (old > 0.0 and new > 0.0):
                return -math.inf
            log_ratio = math.log(new / old) / 3
            move.floats[slot, move.first_mark + roles.amplitude] *= math.exp(4 * log_ratio)
            step /= math.sqrt(old * new)
        step = min(step, 1.5)
        if roles.width >= 0:
            width = mark_of(move, slot, roles.width)
            stretch = 0.7 * move.uniform(-step, step)
            set_mark(move, slot, roles.width, width * math.exp(stretch))
            log_ratio += stretch
            step = step * width * math.exp(stretch / 2) / roles.typical_width
        for axis in range(move.dimensions):
            move.floats[slot, axis] += move.uniform(-step, step) * move.lengths[axis]
        return log_ratio


class ScaledNudge(KindKernel):
    """Changes a mark that is neither amplitude nor width: the stronger the object is, the less."""

    @staticmethod
    def propose(move: Move, roles: Roles) -> float:
        a = move.replace(move.pick())
        if not can_move(move, roles, a.slot, 1) or len(roles.others) == 0:
            return -math.inf
        strength = abs(mark_of(move, a.slot, roles.amplitude)) / roles.typical_amplitude
        share = 0.2 * move.step * math.exp(move.uniform(-1.0, 1.0)) / strength**0.75
        move.nudge_mark(a, roles.others[move.integer(len(roles.others))], min(share, 1.0))
        return 0.0


class FreshMarks(KindKernel):
    """Draws from their reference distributions all the marks that are neither amplitude nor width.

    It suits marks that the data hardly measure, whose distributions a random walk would cross slowly.
    """

    @staticmethod
    def propose(move: Move, roles: Roles) -> float:
        a = move.replace(move.pick())
        if not can_move(move, roles, a.slot, 1) or len(roles.others) == 0:
            return -math.inf
        ratio = 0.0
        for k in roles.others:
            ratio += move.log_density_of_mark(a, k)
            move.draw_mark(a, k)
            ratio -= move.log_density_of_mark(a, k)
        return ratio


class SignalChange(Kernel):
    """Gives an object another kind, with an amplitude that makes its signal about as strong as it was."""

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        signal = _signal_in(scene)
        each = [roles_of(signal, scene, number) for number in kind_numbers(scene)]
        if len(each) < 2 or any(roles.amplitude < 0 for roles in each):
            raise InputError("it needs several kinds of object, each with a mark that its signal goes as")
        shape, part = as_python(signal, scene)
        return {
            "amplitudes": np.array([roles.amplitude for roles in each]),
            "log_units": np.array([log_unit(scene, shape, part, roles) for roles in each]),
        }

    @staticmethod
    def propose(move: Move, amplitudes: np.ndarray, log_units: np.ndarray) -> float:
        old = move.pick()
        if move.void:
            return -math.inf
        new = as_another_kind(move, old)
        before = move.kind_of(old)
        after = move.kind_of(new)
        ratio = change_marks(move, old, new, True, amplitudes[before], amplitudes[after])
        growth = move.normal(log_units[after] - log_units[before], REGAIN)
        amplitude = mark_of(move, old.slot, amplitudes[before])
        set_mark(move, new.slot, amplitudes[after], amplitude * math.exp(growth))
        return ratio + growth


def kernels_of_kinds(signal: Any, scene: SceneView) -> list[Kernel]:
    """The moves for each of several kinds of object, to go beside the moves of pairs of any kinds."""
    shared = roles_of(signal, scene)
    kernels: list[Kernel] = []
    has_amplitudes = True
    for number, label in enumerate(scene.model.object.record_layout.each_kind()):
        roles = roles_of(signal, scene, number)
        has_amplitudes &= roles.amplitude >= 0
        kernels.append(ScaledShift(of_kind=label, weight=12))
        if len(roles.others):
            kernels.append(ScaledNudge(of_kind=label, weight=min(4 * len(roles.others), 16)))
        if (roles.amplitude, roles.width) != (shared.amplitude, shared.width):
            kernels.append(PairShift(of_kind=label, weight=4))
            if scene.model.n is None:
                kernels.append(SignalSplit(of_kind=label, weight=4))
    if has_amplitudes:
        kernels.append(SignalChange(weight=4))
    return kernels


def nearby(move: Move, roles: Roles) -> float:
    """The distance within which two objects count as a pair: three spreads of the widest signal."""
    return 3 * max(move.lengths[0], move.lengths[1], move.lengths[2]) * roles.widest / roles.typical_width


class SignalSplit(KindKernel):
    """Splits an object, or merges two neighbours, keeping their sum, its centre and, if it can, its width."""

    @staticmethod
    def propose(move: Move, roles: Roles) -> float:
        splits = move.onward()
        new = move.n_stored
        held = move.n_stored + _HELD
        within = nearby(move, roles)
        n_chosen = 1 if splits else 2
        log_chance = choose(move, held, n_chosen, within)
        if not can_move(move, roles, held, n_chosen):
            return -math.inf
        copy_to(move, held, move.add().slot)
        if splits:
            parent = held
            second = copy_to(move, held, move.add().slot)
            for k in roles.others:
                move.draw_mark(second, k)
            share = _draw_share(move, roles, parent, second)
            if not 0.0 < share < 1.0:
                return -math.inf
            _draw_offset(move, share)
            log_width_ratio = move.normal(0.0, WIDTHS) if roles.width >= 0 else 0.0
            log_volume = split(move, roles, held, new, share, log_width_ratio)
        else:
            parent = new
            second = move.objects[held + 1]
            log_volume, share, log_width_ratio = merge(move, roles, held, new)
        if not math.isfinite(log_volume):
            return -math.inf

        # For the split: the log of the Jacobian over the density of the draws.
        size = mark_of(move, parent, roles.amplitude) * mark_of(move, parent, roles.width)
        gain = log_volume - math.log(size)
        gain -= _log_density_of_split(move, roles, second, share, log_width_ratio)
        gain -= _log_density_of_share(move, roles, parent, second)
        return (gain if splits else -gain) + log_chance_back(move, new, move.n_added, within) - log_chance


def _draw_share(move: Move, roles: Roles, parent: int, second: ObjectRecord) -> float:
    """The first part's share. Where amplitudes simply add, the second's is mostly drawn from their prior."""
    if roles.amplitude < 0:
        return 0.5
    if roles.width >= 0 or move.uniform() < EVENLY:
        return move.uniform()
    move.draw_mark(second, roles.amplitude)
    return 1 - mark_of(move, second.slot, roles.amplitude) / mark_of(move, parent, roles.amplitude)


def _log_density_of_share(move: Move, roles: Roles, parent: int, second: ObjectRecord) -> float:
    if roles.amplitude < 0 or roles.width >= 0:
        return 0.0
    of_amplitude = math.exp(move.log_density_of_mark(second, roles.amplitude))
    from_prior = of_amplitude * mark_of(move, parent, roles.amplitude)
    return math.log(EVENLY + (1 - EVENLY) * from_prior)


def _narrow(share: float) -> float:
    """The sd of an offset that widens the sum as little, whatever the shares."""
    return min(NARROW / (2 * math.sqrt(share * (1 - share))), WIDE)


def _draw_offset(move: Move, share: float) -> None:
    """Write the offset between a split's parts to the scratch, where `split` reads it."""
    sd = WIDE if move.uniform() < WIDELY else _narrow(share)
    for axis in range(move.dimensions):
        move.scratch[OFFSET, axis] = move.normal(0.0, sd)


def _log_density_of_split(
    move: Move, roles: Roles, second: ObjectRecord, share: float, log_width_ratio: float
) -> float:
    """The log density of a split's offset, of its second part's other marks, and of its widths' ratio."""
    square = 0.0
    for axis in range(move.dimensions):
        square += move.scratch[OFFSET, axis] ** 2
    sd = _narrow(share)
    wide = WIDELY * math.exp(-square / (2 * WIDE**2)) / WIDE**move.dimensions
    narrow = (1 - WIDELY) * math.exp(-square / (2 * sd**2)) / sd**move.dimensions
    total = math.log(wide + narrow) - move.dimensions / 2 * math.log(2 * math.pi)
    for k in roles.others:
        total += move.log_density_of_mark(second, k)
    if roles.width >= 0:
        total += normal_log_density(log_width_ratio, 0.0, WIDTHS)
    return total


class PairShift(KindKernel):
    """Moves two neighbours at once, keeping what `signal_split` keeps."""

    @staticmethod
    def propose(move: Move, roles: Roles) -> float:
        new = move.n_stored
        held = move.n_stored + _HELD
        merged = held + 2
        within = nearby(move, roles)
        log_chance = choose(move, held, 2, within)
        if not can_move(move, roles, held, 2):
            return -math.inf
        for k in range(2):
            copy_to(move, held + k, move.add().slot)
        log_volume_before, old_share, log_width_ratio = merge(move, roles, held, merged)

        # A blend allows far longer steps than a pair that is resolved.
        step = 0.3 * move.step * math.exp(-3 * move.uniform())
        odds = math.exp(2 * move.uniform(-step, step)) if roles.amplitude >= 0 else 1.0
        share = old_share * odds / (old_share * odds + 1 - old_share)
        if not (0.0 < old_share < 1.0 and 0.0 < share < 1.0):  # one amplitude is lost in the other's rounding
            return -math.inf
        # The offset grows as the shares grow unequal, so that a blend keeps its shape.
        old_evenness = old_share * (1 - old_share)
        evener = math.sqrt(share * (1 - share) / old_evenness)
        for axis in range(move.dimensions):
            move.scratch[OFFSET, axis] += move.uniform(-step, step) / (2 * math.sqrt(old_evenness))
            move.scratch[OFFSET, axis] /= evener
        log_width_ratio += move.uniform(-step, step)
        log_volume = split(move, roles, merged, new, share, log_width_ratio)
        if not math.isfinite(log_volume - log_volume_before):
            return -math.inf
        log_jacobian = log_volume - log_volume_before + (2 - move.dimensions) * math.log(evener)
        return log_jacobian + log_chance_back(move, new, 2, within) - log_chance
