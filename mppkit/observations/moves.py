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
from mppkit.kernels.change_kind import as_another_kind, change_marks
from mppkit.kernels.partners import choose, log_chance_back
from mppkit.observations.pairs import OFFSET, copy_to, mark_of, merge, set_mark, split
from mppkit.observations.traits import Roles, kind_numbers, leading_signal, log_unit
from mppkit.parts import SceneView
from mppkit.space.distributions import normal_log_density
from mppkit.space.marks import Label
from mppkit.terms.base import kind_number

UNSIGNED_INDICES = True
LEAST_APPEAL = 0.1
NARROW, WIDE, WIDTHS = 0.35, 1.2, 0.4  # the sds of a split's offset, and of the log of its widths' ratio
WIDELY, EVENLY = 0.3, 0.25  # the shares of splits with a wide offset, and with a uniform share
REGAIN = 0.4  # the sd of the log of an object's strength after a change of kind, over that before
_HELD = 4  # slots past the stored objects, where the chosen ones wait


def _signal_in(scene: SceneView) -> Any:
    if (signal := leading_signal(scene)) is None:
        raise InputError("it needs a signal in the energy, whose objects lie in its data and add up")
    return signal


class SignalKernel(Kernel, abstract=True):
    def prepare(self, scene: SceneView) -> dict[str, Any]:
        return {"roles": _signal_in(scene).roles(scene)}


class KindKernel(SignalKernel, abstract=True):
    """With `of_kind` it moves only that kind, and can use an amplitude or a width that others lack.

    With `fixed_width` it treats the width like any other mark, which suits objects that hardly differ in it.
    """

    of_kind: Label | None = None
    fixed_width: bool | None = None

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        number = None if self.of_kind is None else kind_number(scene, self.of_kind)
        roles = _signal_in(scene).roles(scene, number)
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
        if move.onward():
            a, count, sign = move.add(), move.n + 1, -1.0
            move.draw_marks(a)
            place(a, move.anywhere())
        else:
            gone, count, sign = move.pick(), move.n, 1.0
            move.remove(gone)
            if move.void:
                return -math.inf
            a = copy_to(move, gone.slot, move.n_stored)
        chosen = position(a)
        own = total = _appeal(move, a)
        for _ in range(tries - 1):  # a death tries the places that the birth would have passed over
            place(a, move.anywhere())
            appeal = _appeal(move, a)
            total += appeal
            if sign < 0 and move.uniform() * total < appeal:
                chosen, own = position(a), appeal
        place(a, chosen)
        density = math.log(count * own * tries / total) - move.window.log_area
        return sign * (density + move.log_density_of_marks(a))


def _appeal(move: Move, a: Any) -> float:
    derive(move, a.slot)
    return LEAST_APPEAL + max(move.preview(a), 0.0)


class ScaledShift(KindKernel):
    """Changes an object's position, amplitude and width at once: the stronger it is, the less."""

    @staticmethod
    def propose(move: Move, roles: Roles) -> float:
        slot, step, ratio = move.replace(move.pick()).slot, 0.05 * move.step, 0.0
        if not can_move(move, roles, slot, 1):
            return -math.inf
        if roles.amplitude >= 0:
            # Errors fall as the amplitude^-1/2 under its own noise, and ^-1 under the background's.
            root = math.sqrt(mark_of(move, slot, roles.amplitude) / roles.typical_amplitude)
            old = root * math.sqrt(root)
            new = old + move.uniform(-step, step)
            if not (old > 0.0 and new > 0.0):
                return -math.inf
            ratio, step = math.log(new / old) / 3, step / math.sqrt(old * new)
            move.floats[slot, move.first_mark + roles.amplitude] *= math.exp(4 * ratio)
        step, width = min(step, 1.5), mark_of(move, slot, roles.width)
        if roles.width >= 0:
            stretch = 0.7 * move.uniform(-step, step)
            set_mark(move, slot, roles.width, width * math.exp(stretch))
            ratio, step = ratio + stretch, step * width * math.exp(stretch / 2) / roles.typical_width
        for axis in range(move.dimensions):
            move.floats[slot, axis] += move.uniform(-step, step) * move.lengths[axis]
        return ratio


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
    """Draws from their own laws all the marks that are neither amplitude nor width.

    It suits marks that the data hardly measure, whose laws a random walk would cross slowly.
    """

    @staticmethod
    def propose(move: Move, roles: Roles) -> float:
        a, ratio = move.replace(move.pick()), 0.0
        if not can_move(move, roles, a.slot, 1) or len(roles.others) == 0:
            return -math.inf
        for k in roles.others:
            ratio += move.log_density_of_mark(a, k)
            move.draw_mark(a, k)
            ratio -= move.log_density_of_mark(a, k)
        return ratio


class SignalChange(Kernel):
    """Gives an object another kind, with an amplitude that makes its signal about as strong as it was."""

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        signal = _signal_in(scene)
        each = [signal.roles(scene, number) for number in kind_numbers(scene)]
        if len(each) < 2 or any(roles.amplitude < 0 for roles in each):
            raise InputError("it needs several kinds of object, each with a mark that its signal goes as")
        shape, part = signal.as_python(scene)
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
        before, after = move.kind_of(old), move.kind_of(new)
        ratio = change_marks(move, old, new, True, amplitudes[before], amplitudes[after])
        growth = move.normal(log_units[after] - log_units[before], REGAIN)
        set_mark(
            move, new.slot, amplitudes[after], mark_of(move, old.slot, amplitudes[before]) * math.exp(growth)
        )
        return ratio + growth


def kernels_of_kinds(signal: Any, scene: SceneView) -> list[Kernel]:
    """For several kinds of object, beside the moves of pairs of any kinds."""
    shared, kernels, has_amplitudes = signal.roles(scene), list[Kernel](), True
    for number, label in enumerate(scene.model.object.record_layout.each_kind()):
        roles = signal.roles(scene, number)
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
    return 3 * max(move.lengths[0], move.lengths[1], move.lengths[2]) * roles.widest / roles.typical_width


class SignalSplit(KindKernel):
    """Splits an object, or merges two neighbours, keeping their sum, its centre and, if it can, its width."""

    @staticmethod
    def propose(move: Move, roles: Roles) -> float:
        splits, new, held, within = move.onward(), move.n_stored, move.n_stored + _HELD, nearby(move, roles)
        chance = choose(move, held, 1 if splits else 2, within)
        if not can_move(move, roles, held, 1 if splits else 2):
            return -math.inf
        copy_to(move, held, move.add().slot)
        if splits:
            second = copy_to(move, held, move.add().slot)
            for k in roles.others:
                move.draw_mark(second, k)
            share = _draw_share(move, roles, held, second)
            if not 0.0 < share < 1.0:
                return -math.inf
            sd = WIDE if move.uniform() < WIDELY else _narrow(share)
            for axis in range(move.dimensions):
                move.scratch[OFFSET, axis] = move.normal(0.0, sd)
            widths = move.normal(0.0, WIDTHS) if roles.width >= 0 else 0.0
            volume, parent = split(move, roles, held, new, share, widths), held
        else:
            (volume, share, widths), second, parent = (
                merge(move, roles, held, new),
                move.objects[held + 1],
                new,
            )
        if not math.isfinite(volume):
            return -math.inf
        ratio = volume - math.log(mark_of(move, parent, roles.amplitude) * mark_of(move, parent, roles.width))
        ratio -= _log_density_of_split(move, roles, second, share, widths)
        ratio -= _log_density_of_share(move, roles, parent, second)
        return (ratio if splits else -ratio) + log_chance_back(move, new, move.n_added, within) - chance


def _draw_share(move: Move, roles: Roles, parent: int, second: Any) -> float:
    """The first's. Where amplitudes simply add, the second's mostly comes from their own law."""
    if roles.amplitude < 0:
        return 0.5
    if roles.width >= 0 or move.uniform() < EVENLY:
        return move.uniform()
    move.draw_mark(second, roles.amplitude)
    return 1 - mark_of(move, second.slot, roles.amplitude) / mark_of(move, parent, roles.amplitude)


def _log_density_of_share(move: Move, roles: Roles, parent: int, second: Any) -> float:
    if roles.amplitude < 0 or roles.width >= 0:
        return 0.0
    by_law = math.exp(move.log_density_of_mark(second, roles.amplitude)) * mark_of(
        move, parent, roles.amplitude
    )
    return math.log(EVENLY + (1 - EVENLY) * by_law)


def _narrow(share: float) -> float:
    """An offset that widens the sum as little, whatever the shares."""
    return min(NARROW / (2 * math.sqrt(share * (1 - share))), WIDE)


def _log_density_of_split(move: Move, roles: Roles, second: Any, share: float, widths: float) -> float:
    square, sd = 0.0, _narrow(share)
    for axis in range(move.dimensions):
        square += move.scratch[OFFSET, axis] ** 2
    wide = WIDELY * math.exp(-square / (2 * WIDE**2)) / WIDE**move.dimensions
    narrow = (1 - WIDELY) * math.exp(-square / (2 * sd**2)) / sd**move.dimensions
    density = math.log(wide + narrow) - move.dimensions / 2 * math.log(2 * math.pi)
    for k in roles.others:
        density += move.log_density_of_mark(second, k)
    return density + (normal_log_density(widths, 0.0, WIDTHS) if roles.width >= 0 else 0.0)


class PairShift(KindKernel):
    """Moves two neighbours at once, keeping what `signal_split` keeps."""

    @staticmethod
    def propose(move: Move, roles: Roles) -> float:
        new, held, within = move.n_stored, move.n_stored + _HELD, nearby(move, roles)
        chance = choose(move, held, 2, within)
        if not can_move(move, roles, held, 2):
            return -math.inf
        for k in range(2):
            copy_to(move, held + k, move.add().slot)
        before, old, widths = merge(move, roles, held, held + 2)
        # A blend allows far longer steps than a pair that is resolved.
        step = 0.3 * move.step * math.exp(-3 * move.uniform())
        odds = math.exp(2 * move.uniform(-step, step)) if roles.amplitude >= 0 else 1.0
        share = old * odds / (old * odds + 1 - old)
        if not (0.0 < old < 1.0 and 0.0 < share < 1.0):  # one amplitude is lost in the other's rounding
            return -math.inf
        # The offset grows as the shares grow unequal, so that a blend keeps its shape.
        root, evener = math.sqrt(old * (1 - old)), math.sqrt(share * (1 - share) / (old * (1 - old)))
        for axis in range(move.dimensions):
            move.scratch[OFFSET, axis] += move.uniform(-step, step) / (2 * root)
            move.scratch[OFFSET, axis] /= evener
        after = split(move, roles, held + 2, new, share, widths + move.uniform(-step, step))
        if not math.isfinite(after - before):
            return -math.inf
        ratio = after - before + (2 - move.dimensions) * math.log(evener)
        return ratio + log_chance_back(move, new, 2, within) - chance
