"""Moves for any likelihood. They assume nothing of what an object does to the data."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.primitives import place
from mppkit.engine.move import CATEGORICAL, Move
from mppkit.errors import InputError
from mppkit.kernels.base import Kernel
from mppkit.kernels.birth_death import BirthDeath
from mppkit.kernels.partners import choose, log_chance_back
from mppkit.parts import SceneView
from mppkit.parts.view import ranges_of, sides_of
from mppkit.parts.wording import suggestion
from mppkit.space import Distribution, Mark, ends
from mppkit.space.distributions import normal_log_density
from mppkit.space.geometry import squared_distance

UNSIGNED_INDICES = True
FIRST_STEP = 0.03  # of a range
LEEWAY = 1.5  # the log of the factor by which a step may be longer or shorter than the tuned one
LIKENESS = 0.01, 0.2  # the shares of a range by which a mark may differ from its neighbour's
_HELD = 4  # slots past the stored objects, where the chosen ones wait
WIDE_RATIO = 100.0  # a positive range whose ends are this far apart is crossed by factors


def general_kernels(scene: SceneView) -> list[Kernel]:
    kernels = adjusting_kernels(scene, of_position=scene.model.object.position != {})
    if scene.model.n is not None:
        return kernels
    weight = max(len(kernels), 1)
    gentle = _gentle_births(scene.model.object, weight)
    return [*kernels, *gentle, BirthDeath(weight=weight if gentle else 3 * weight, name="birth_from_prior")]


def _gentle_births(kind: Any, weight: float) -> list[Kernel]:
    """Those that change the data least: like a neighbour or, with no position to have one by, a split."""
    marks = kind.marks()
    if len(kind.record_layout.each_kind()) > 1 or kind.position or not any(map(_varies, marks.values())):
        return []
    if kind.position is None:
        return [BirthLikeNeighbour(weight=weight)]
    amounts = [name for name, mark in marks.items() if _is_an_amount(mark)]
    return [Split(shared=name, name=_named("split", name), weight=weight / 2) for name in amounts]


def _named(kernel: str, column: str) -> str | None:
    return f"{kernel}_{column}"[:64] if column.isascii() else None


def adjusting_kernels(scene: SceneView, of_position: bool) -> list[Kernel]:
    kind = scene.model.object
    names = [name for name, mark in kind.marks().items() if np.ptp(ends(mark))]
    if of_position:
        names = [*kind.axes, *names]
    return [Adjust(column=name, name=_named("adjust", name)) for name in names]


def _varies(mark: Mark) -> bool:
    """Whether it is a real number that can take a step, with no ends that meet."""
    is_real = isinstance(mark, Distribution) and not mark.is_discrete and not mark.is_circular
    return is_real and np.ptp(ends(mark)) > 0


def _require_one_kind(scene: SceneView) -> None:
    if len(scene.model.object.record_layout.each_kind()) > 1:
        raise InputError("it needs objects that are all of one kind")


def _span(mark: Mark) -> float:
    """Of its likely values, or of their logarithms if it grows by factors."""
    low, high = ends(mark)
    return min(math.log(high / max(low, 1e-300)), 10.0) if grows_by_factors(mark) else float(high - low)


def grows_by_factors(mark: Mark) -> bool:
    if not isinstance(mark, Distribution) or mark.is_discrete:
        return False
    low, high = mark.widest_support()
    return (low == 0 and high == math.inf) or (low > 0 and high > WIDE_RATIO * low)


class Adjust(Kernel):
    """Changes one coordinate or mark of one object. Tuning may scale its step by a factor of 10,000."""

    column: str

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        kind = scene.model.object
        if self.column not in kind.record_layout.columns:
            raise InputError(
                f"unknown column '{self.column}'; {suggestion(self.column, kind.record_layout.columns)}"
            )
        mark = kind.marks().get(self.column)
        by_factors = mark is not None and grows_by_factors(mark)
        span = np.ptp(ranges_of(scene.bounds)[self.column]) if mark is None else _span(mark)
        return {
            "index": kind.record_layout.dtype.names.index(self.column),
            "length": FIRST_STEP * float(span),
            "by_factors": by_factors,
        }

    @staticmethod
    def propose(move: Move, index: int, length: float, by_factors: bool) -> float:
        a = move.replace(move.pick())
        k = index - move.first_mark
        if k >= 0 and not move.has_mark(a, k):
            return -math.inf
        if k >= 0 and move.marks[k].kind == CATEGORICAL:
            move.nudge_mark(a, k, 1.0)
            return 0.0
        # Objects differ in how well they are known, so no one length suits them all.
        shift = move.uniform(-1.0, 1.0) * length * move.step**2 * math.exp(move.uniform(-LEEWAY, LEEWAY))
        if by_factors:
            move.floats[a.slot, index] *= math.exp(shift)
            return shift
        move.floats[a.slot, index] += shift
        return 0.0


class BirthLikeNeighbour(Kernel):
    """A death, or a birth anywhere with marks near those of the nearest object, which changes little."""

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        _require_one_kind(scene)
        marks = scene.model.object.marks().values()
        return {
            "spans": np.array([_span(mark) if _varies(mark) else 0.0 for mark in marks]),
            "by_factors": np.array([grows_by_factors(mark) for mark in marks], bool),
        }

    @staticmethod
    def propose(move: Move, spans: np.ndarray, by_factors: np.ndarray) -> float:
        born = move.onward()
        a = move.add() if born else move.pick()
        if born:
            place(a, move.anywhere())
        else:
            move.remove(a)
        neighbour = _nearest_other(move, a)
        if move.void or neighbour < 0:
            return -math.inf
        share = math.exp(move.uniform(math.log(LIKENESS[0]), math.log(LIKENESS[1])))
        density = math.log(move.n + born) - move.window.log_area
        for k in range(len(spans)):
            column = move.first_mark + k
            if not spans[k]:
                if born:
                    move.draw_mark(a, k)
                density += move.log_density_of_mark(a, k)
                continue
            like, sd = move.floats[neighbour, column], share * spans[k]
            if born:
                shift = move.normal(0.0, sd)
                move.floats[a.slot, column] = like * math.exp(shift) if by_factors[k] else like + shift
            own = move.floats[a.slot, column]
            if by_factors[k]:
                density += normal_log_density(math.log(own / like), 0.0, sd) - math.log(own)
            else:
                density += normal_log_density(own, like, sd)
        return -density if born else density


def _nearest_other(move: Move, a: Any) -> int:
    """Its slot, or -1."""
    nearest, least = -1, math.inf
    for slot in range(move.n_stored):
        square = squared_distance(a, move.objects[slot])
        if slot != a.slot and square < least:
            nearest, least = slot, square
    return nearest


class Split(Kernel):
    """Splits an object into two that share the mark `shared` and lie either side of it, or merges two."""

    shared: str

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        _require_one_kind(scene)
        kind = scene.model.object
        marks = kind.marks()
        if self.shared not in marks or not _is_an_amount(marks[self.shared]):
            raise InputError(f"'{self.shared}' should be a mark whose values are positive")
        places = np.zeros(1) if kind.position == {} else sides_of(scene.bounds)
        spans = [_span(mark) if _varies(mark) else 0.0 for mark in marks.values()]
        return {
            "amount": kind.record_layout.dtype.names.index(self.shared),
            "spans": np.array([*places, 0.0, *spans]),  # by column, of which one is the slot
            "by_factors": np.array([False] * (len(places) + 1) + [*map(grows_by_factors, marks.values())]),
        }

    @staticmethod
    def propose(move: Move, amount: int, spans: np.ndarray, by_factors: np.ndarray) -> float:
        splits, new, old, numbers = move.onward(), move.n_stored, move.n_stored + _HELD, move.floats
        ratio = -choose(move, old, 1 if splits else 2, math.inf)
        if move.void:
            return -math.inf
        for _ in range(2 if splits else 1):
            slot = move.add().slot
            move.objects[slot] = move.objects[old]
            move.objects[slot].slot = slot
        whole, first, second = (old, new, new + 1) if splits else (new, old, old + 1)
        if splits:
            share = move.uniform()
            numbers[first, amount] = share * numbers[whole, amount]
            numbers[second, amount] = (1 - share) * numbers[whole, amount]
        else:
            numbers[whole, amount] = numbers[first, amount] + numbers[second, amount]
            share = numbers[first, amount] / numbers[whole, amount]
        gain = math.log(numbers[whole, amount])  # the Jacobian over the density of the draws, for the split
        for column in range(len(spans)):
            k = column - move.first_mark
            if spans[column] and column != amount:
                gain += _part(
                    move, splits, (whole, first, second), column, share, spans[column], by_factors[column]
                )
            elif k >= 0 and column != amount:
                if splits:
                    move.draw_mark(move.objects[second], k)
                gain -= move.log_density_of_mark(move.objects[second], k)
            elif column == 0 and splits:  # an x that means nothing, on a line of length 1
                numbers[second, 0] = move.uniform()
        ratio += log_chance_back(move, new, move.n_added, math.inf)
        return ratio + (gain if splits else -gain)


def _part(
    move: Move, splits: bool, slots: tuple[int, int, int], column: int, share: float, span: float, logs: bool
) -> float:
    """In one column the whole is the mean of the parts, weighted by their shares, and their gap is Cauchy."""
    whole, first, second = slots
    numbers, scale = move.floats, FIRST_STEP * span
    if splits:
        middle = math.log(numbers[whole, column]) if logs else numbers[whole, column]
        gap = scale * math.tan(math.pi * move.uniform(-0.5, 0.5))
        low, high = middle - (1 - share) * gap, middle + share * gap
        numbers[first, column] = math.exp(low) if logs else low
        numbers[second, column] = math.exp(high) if logs else high
    else:
        low = math.log(numbers[first, column]) if logs else numbers[first, column]
        high = math.log(numbers[second, column]) if logs else numbers[second, column]
        middle, gap = share * low + (1 - share) * high, high - low
        numbers[whole, column] = math.exp(middle) if logs else middle
    return math.log(math.pi * scale * (1 + (gap / scale) ** 2)) + (low + high - middle if logs else 0.0)


def _is_an_amount(mark: Mark) -> bool:
    return isinstance(mark, Distribution) and _varies(mark) and mark.widest_support()[0] >= 0
