"""Moves for any likelihood. They assume nothing of what an object does to the data."""

import math
from typing import Any

import numpy as np

from mppkit.compiler.primitives import place
from mppkit.engine.move import CATEGORICAL, Move
from mppkit.errors import InputError
from mppkit.kernels.base import Kernel
from mppkit.kernels.birth_death import BirthDeath, birth_or_death
from mppkit.kernels.partners import choose, log_chance_back
from mppkit.parts import SceneView
from mppkit.parts.record import ObjectRecord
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
    """The default moves of a model with a likelihood."""
    kernels = adjusting_kernels(scene, of_position=scene.model.object.position != {})
    if scene.model.n is not None:
        return kernels
    weight = max(len(kernels), 1)
    gentle = _gentle_births(scene, weight)
    return [*kernels, *gentle, BirthDeath(weight=weight if gentle else 3 * weight, name="birth_from_prior")]


def _gentle_births(scene: SceneView, weight: float) -> list[Kernel]:
    """The births that change the data least: like a neighbour or, for objects with no position, a split."""
    object_type = scene.model.object
    marks = object_type.marks()
    if _has_kinds(scene) or object_type.position or not any(map(_varies, marks.values())):
        return []
    if object_type.position is None:  # they lie among the data
        return [BirthLikeNeighbour(weight=weight)]
    amounts = [name for name, mark in marks.items() if _is_an_amount(mark)]
    return [Split(shared=name, name=kernel_name("split", name), weight=weight / 2) for name in amounts]


def kernel_name(action: str, column: str) -> str | None:
    """The name of a kernel that acts on one column, or None if the column's would not be a valid one."""
    return f"{action}_{column}"[:64] if column.isascii() else None


def adjusting_kernels(scene: SceneView, of_position: bool) -> list[Kernel]:
    """An `Adjust` for each mark that can vary and, with `of_position`, for each coordinate."""
    object_type = scene.model.object
    names = [name for name, mark in object_type.marks().items() if np.ptp(ends(mark))]
    if of_position:
        names = [*object_type.axes, *names]
    return [Adjust(column=name, name=kernel_name("adjust", name)) for name in names]


def _varies(mark: Mark) -> bool:
    """Whether it is a real number that can take a step, with no ends that meet."""
    is_real = isinstance(mark, Distribution) and not mark.is_discrete and not mark.is_circular
    return is_real and np.ptp(ends(mark)) > 0


def _is_an_amount(mark: Mark) -> bool:
    """Whether it is a positive real number, which two objects could share."""
    return isinstance(mark, Distribution) and _varies(mark) and mark.widest_support()[0] >= 0


def _has_kinds(scene: SceneView) -> bool:
    return len(scene.model.object.record_layout.each_kind()) > 1


def _require_one_kind(scene: SceneView) -> None:
    if _has_kinds(scene):
        raise InputError("it needs objects that are all of one kind")


def _span(mark: Mark) -> float:
    """The range of a mark's likely values, or of their logarithms if it grows by factors."""
    low, high = ends(mark)
    if grows_by_factors(mark):
        return min(math.log(high / max(low, 1e-300)), 10.0)
    return float(high - low)


def grows_by_factors(mark: Mark) -> bool:
    """Whether a mark is positive and of so wide a range that its steps should multiply it."""
    if not isinstance(mark, Distribution) or mark.is_discrete:
        return False
    low, high = mark.widest_support()
    return (low == 0 and high == math.inf) or (low > 0 and high > WIDE_RATIO * low)


class Adjust(Kernel):
    """Changes one coordinate or mark of one object. Tuning may scale its step by a factor of 10,000.

    A positive mark of a wide range is multiplied rather than shifted, and a category is drawn afresh. A model
    with a likelihood has one such kernel for each column by default.

    Attributes:
        column: the name of the coordinate or mark.

    Example:
        >>> Adjust(column="radius", weight=2).column
        'radius'
    """

    column: str

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        layout = scene.model.object.record_layout
        if self.column not in layout.columns:
            raise InputError(f"unknown column '{self.column}'; {suggestion(self.column, layout.columns)}")
        mark = scene.model.object.marks().get(self.column)
        span = np.ptp(ranges_of(scene.bounds)[self.column]) if mark is None else _span(mark)
        return {
            "index": layout.dtype.names.index(self.column),
            "length": FIRST_STEP * float(span),
            "by_factors": mark is not None and grows_by_factors(mark),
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
        return birth_or_death(move, _draw_like_neighbour, _log_density_like_neighbour, spans, by_factors)


def _draw_like_neighbour(move: Move, a: ObjectRecord, spans: np.ndarray, by_factors: np.ndarray) -> float:
    place(a, move.anywhere())
    neighbour = _nearest_other(move, a)
    if move.void:
        return -math.inf
    likeness = _draw_likeness(move)
    for k in range(len(spans)):
        if not spans[k]:
            move.draw_mark(a, k)
            continue
        column = move.first_mark + k
        shift = move.normal(0.0, likeness * spans[k])
        if by_factors[k]:
            move.floats[a.slot, column] = move.floats[neighbour, column] * math.exp(shift)
        else:
            move.floats[a.slot, column] = move.floats[neighbour, column] + shift
    return _log_density_given(move, a, neighbour, likeness, spans, by_factors)


def _log_density_like_neighbour(
    move: Move, a: ObjectRecord, spans: np.ndarray, by_factors: np.ndarray
) -> float:
    neighbour = _nearest_other(move, a)
    if move.void:
        return -math.inf
    return _log_density_given(move, a, neighbour, _draw_likeness(move), spans, by_factors)


def _draw_likeness(move: Move) -> float:
    """Births and deaths draw it alike, so its own density cancels."""
    return math.exp(move.uniform(math.log(LIKENESS[0]), math.log(LIKENESS[1])))


def _log_density_given(
    move: Move, a: ObjectRecord, neighbour: int, likeness: float, spans: np.ndarray, by_factors: np.ndarray
) -> float:
    """The log density of a birth, given the neighbour's slot and the likeness."""
    total = -move.window.log_area
    for k in range(len(spans)):
        if not spans[k]:
            total += move.log_density_of_mark(a, k)
            continue
        own = move.floats[a.slot, move.first_mark + k]
        other = move.floats[neighbour, move.first_mark + k]
        sd = likeness * spans[k]
        if by_factors[k]:
            total += normal_log_density(math.log(own / other), 0.0, sd) - math.log(own)
        else:
            total += normal_log_density(own, other, sd)
    return total


def _nearest_other(move: Move, a: ObjectRecord) -> int:
    """The slot of the nearest other object. If there is none, the move is void."""
    nearest = -1
    least = math.inf
    for slot in range(move.n_stored):
        square = squared_distance(a, move.objects[slot])
        if slot != a.slot and square < least:
            nearest = slot
            least = square
    if nearest < 0:
        move.void = True
    return nearest


class Split(Kernel):
    """Splits an object into two that share the mark `shared` and lie either side of it, or merges two."""

    shared: str

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        _require_one_kind(scene)
        object_type = scene.model.object
        marks = object_type.marks()
        if self.shared not in marks or not _is_an_amount(marks[self.shared]):
            raise InputError(f"'{self.shared}' should be a mark whose values are positive")
        # The arrays go by a record's columns: the coordinates, the slot, and then the marks.
        sides = (0.0,) if object_type.position == {} else sides_of(scene.bounds)
        spans = [_span(mark) if _varies(mark) else 0.0 for mark in marks.values()]
        by_factors = [grows_by_factors(mark) for mark in marks.values()]
        return {
            "amount": object_type.record_layout.dtype.names.index(self.shared),
            "spans": np.array([*sides, 0.0, *spans]),
            "by_factors": np.array([False] * (len(sides) + 1) + by_factors),
        }

    @staticmethod
    def propose(move: Move, amount: int, spans: np.ndarray, by_factors: np.ndarray) -> float:
        splits = move.onward()
        new = move.n_stored
        old = move.n_stored + _HELD
        log_chance = choose(move, old, 1 if splits else 2, math.inf)
        if move.void:
            return -math.inf
        for _ in range(2 if splits else 1):
            slot = move.add().slot
            move.objects[slot] = move.objects[old]
            move.objects[slot].slot = slot
        slots = (old, new, new + 1) if splits else (new, old, old + 1)
        whole, second = slots[0], slots[2]

        share = _share_amount(move, splits, slots, amount)
        # For the split: the log of the Jacobian over the density of the draws.
        gain = math.log(move.floats[whole, amount])
        for column in range(len(spans)):
            if column == amount:
                continue
            k = column - move.first_mark
            if spans[column]:
                gain += _spread(move, splits, slots, column, share, spans[column], by_factors[column])
            elif k >= 0:
                if splits:
                    move.draw_mark(move.objects[second], k)
                gain -= move.log_density_of_mark(move.objects[second], k)
            elif column == 0 and splits:  # an x that means nothing, on a line of length 1
                move.floats[second, 0] = move.uniform()
        log_choices = log_chance_back(move, new, move.n_added, math.inf) - log_chance
        return log_choices + (gain if splits else -gain)


def _share_amount(move: Move, splits: bool, slots: tuple[int, int, int], column: int) -> float:
    """Divide the whole's amount between the two parts, or add theirs up. Returns the first part's share."""
    whole, first, second = slots
    numbers = move.floats
    if splits:
        share = move.uniform()
        numbers[first, column] = share * numbers[whole, column]
        numbers[second, column] = (1 - share) * numbers[whole, column]
        return share
    numbers[whole, column] = numbers[first, column] + numbers[second, column]
    return numbers[first, column] / numbers[whole, column]


def _spread(
    move: Move, splits: bool, slots: tuple[int, int, int], column: int, share: float, span: float, logs: bool
) -> float:
    """Split or merge one column. Returns the log of the split's Jacobian over the density of its draw.

    The whole is the mean of the parts, weighted by their shares, and their gap has a Cauchy distribution.
    With `logs`, that holds for their logarithms.
    """
    whole, first, second = slots
    numbers = move.floats
    scale = FIRST_STEP * span
    if splits:
        middle = math.log(numbers[whole, column]) if logs else numbers[whole, column]
        gap = scale * math.tan(math.pi * move.uniform(-0.5, 0.5))
        low = middle - (1 - share) * gap
        high = middle + share * gap
        numbers[first, column] = math.exp(low) if logs else low
        numbers[second, column] = math.exp(high) if logs else high
    else:
        low = math.log(numbers[first, column]) if logs else numbers[first, column]
        high = math.log(numbers[second, column]) if logs else numbers[second, column]
        middle = share * low + (1 - share) * high
        gap = high - low
        numbers[whole, column] = math.exp(middle) if logs else middle
    log_jacobian = low + high - middle if logs else 0.0
    return math.log(math.pi * scale * (1 + (gap / scale) ** 2)) + log_jacobian
