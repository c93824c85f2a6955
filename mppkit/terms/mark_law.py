"""A distribution of the marks, given as a histogram, and the births that follow it."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.primitives import place
from mppkit.engine.move import CATEGORICAL, Move
from mppkit.errors import InputError
from mppkit.kernels import Kernel
from mppkit.kernels.birth_death import birth_or_death
from mppkit.parts import SceneView
from mppkit.parts.fields import Finite
from mppkit.parts.record import ObjectRecord
from mppkit.parts.wording import suggestion
from mppkit.space import Categorical, Distribution, Mark, ends, is_flat
from mppkit.space.marks import WeightedCategorical
from mppkit.terms.unary import UnaryTerm


class MarkLaw(UnaryTerm):
    """Multiplies the intensity by the factor of the first of `boxes` that holds the `marks`, or else by 0.

    A box is the lowest and the highest value of each mark in turn, and then its factor. `fit` writes these.
    """

    marks: tuple[str, ...]
    boxes: tuple[tuple[Finite, ...], ...]

    is_data = False
    tempered = False

    def check(self, scene: SceneView) -> None:
        if len(scene.model.object.record_layout.each_kind()) > 1:
            raise InputError("it needs one kind of object; give each kind's marks their distributions")
        known = scene.model.object.marks()
        for name in self.marks:
            if name not in known:
                raise InputError(f"unknown mark '{name}'; {suggestion(name, known)}")
        if not self.boxes or any(len(box) != 2 * len(self.marks) + 1 or box[-1] <= 0 for box in self.boxes):
            raise InputError("each box needs two ends for each mark, and then a factor above 0")
        if not all(self.shares(scene) > 0):
            raise InputError("each box should hold some of the marks' range")

    def shares(self, scene: SceneView) -> np.ndarray:
        """The share of the marks' reference distribution that lies in each box."""
        marks = [scene.model.object.marks()[name] for name in self.marks]
        return np.array([reference_share(marks, np.reshape(box[:-1], (-1, 2))) for box in self.boxes])

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        boxes = np.array(self.boxes)
        return {"ends": boxes[:, :-1].copy(), "costs": -np.log(boxes[:, -1])}

    def kernels(self, scene: SceneView) -> list[Kernel]:
        return [MarkLawBirth(weight=9)] if scene.model.n is None else []

    def expected_count(self, scene: SceneView, count: float) -> float:
        factors = np.array(self.boxes)[:, -1] ** self.weight
        return count * float(factors @ self.shares(scene))

    def statistic_for(self, scene: SceneView) -> Callable:
        holds = _holds(self.marks)

        def statistic(a: ObjectRecord, ends: np.ndarray, costs: np.ndarray) -> float:
            for box in range(len(costs)):
                if holds(a, ends, box):
                    return costs[box]
            return math.inf

        return statistic


def reference_share(marks: Iterable[Mark], box: np.ndarray) -> float:
    """The probability that the marks lie in a box of (lowest, highest) rows."""
    share = 1.0
    for mark, (low, high) in zip(marks, box.tolist(), strict=True):
        if isinstance(mark, WeightedCategorical):
            share *= sum(chance for value, chance in enumerate(mark.p) if low <= value <= high)
        elif isinstance(mark, Distribution) and not is_flat(mark):
            midpoints = np.linspace(low, high, 65)[1::2]
            densities = np.exp([mark.log_densities(value) for value in midpoints])
            share *= max(high - low, 0) * densities.mean()
        else:
            share *= max(_width(mark, low, high), 0) / (np.ptp(ends(mark)) or 1.0)
    return share


def _width(mark: Mark, low: float, high: float) -> float:
    """The size of a range of a mark. A range of categories includes both of its ends."""
    return high - low + 1 if isinstance(mark, Categorical) else high - low


class _Boxes(NamedTuple):
    """A `MarkLaw`'s boxes, as its births use them."""

    marks: np.ndarray  # the numbers of the marks that they bound
    lows: np.ndarray  # [box, mark]
    widths: np.ndarray  # [box, mark]
    cumulative: np.ndarray  # the running sum of their chances
    densities: np.ndarray  # each one's chance over its volume


class MarkLawBirth(Kernel):
    """A birth or a death, with marks from the model's `mark_law`, which their reference may seldom hit."""

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        term = next((term for term in scene.model.energy if isinstance(term, MarkLaw)), None)
        if term is None:
            raise InputError("it needs a `mark_law` term")
        marks = scene.model.object.marks()
        boxes = np.array(term.boxes)
        lows = boxes[:, :-1:2].copy()
        widths = boxes[:, 1:-1:2] - lows
        for k, name in enumerate(term.marks):
            if isinstance(marks[name], Categorical):
                widths[:, k] += 1
        chances = boxes[:, -1] * term.shares(scene)
        prepared = _Boxes(
            marks=np.array([list(marks).index(name) for name in term.marks]),
            lows=lows,
            widths=widths,
            cumulative=chances.cumsum() / chances.sum(),
            densities=chances / chances.sum() / widths.prod(1),
        )
        return {"boxes": prepared._asdict()}

    @staticmethod
    def propose(move: Move, boxes: _Boxes) -> float:
        return birth_or_death(move, _draw, _log_density, boxes)


def _draw(move: Move, a: ObjectRecord, boxes: _Boxes) -> float:
    place(a, move.anywhere())
    move.draw_marks(a)  # for those that the boxes do not bound
    chance = move.uniform()
    box = 0
    while box < len(boxes.cumulative) - 1 and boxes.cumulative[box] <= chance:
        box += 1
    for k in range(len(boxes.marks)):
        column = move.first_mark + boxes.marks[k]
        value = boxes.lows[box, k] + move.uniform() * boxes.widths[box, k]
        if move.marks[boxes.marks[k]].kind == CATEGORICAL:
            move.integers[a.slot, column] = int(value)
        else:
            move.floats[a.slot, column] = value
    return _log_density(move, a, boxes)


def _log_density(move: Move, a: ObjectRecord, boxes: _Boxes) -> float:
    in_boxes = 0.0
    for box in range(len(boxes.densities)):
        if _is_in_box(move, a, boxes, box):
            in_boxes += boxes.densities[box]
    if in_boxes == 0.0:
        move.void = True
        return -math.inf
    of_other_marks = move.log_density_of_marks(a)
    for k in range(len(boxes.marks)):
        of_other_marks -= move.log_density_of_mark(a, boxes.marks[k])
    return math.log(in_boxes) + of_other_marks - move.window.log_area


def _is_in_box(move: Move, a: ObjectRecord, boxes: _Boxes, box: int) -> bool:
    holds = True
    for k in range(len(boxes.marks)):
        column = move.first_mark + boxes.marks[k]
        is_category = move.marks[boxes.marks[k]].kind == CATEGORICAL
        value = move.integers[a.slot, column] + 0.5 if is_category else move.floats[a.slot, column]
        holds &= 0.0 <= value - boxes.lows[box, k] <= boxes.widths[box, k]
    return holds


@cache
def _holds(marks: tuple[str, ...]) -> Callable:
    """The compiled test `holds(a, ends, box)` of whether a box holds these marks of an object.

    Compiled code can read a field only by a constant name, so each mark gets a function of its own.
    """
    if not marks:
        return lambda a, ends, box: True
    holds_others = _holds(marks[:-1])
    name = marks[-1]
    k = 2 * (len(marks) - 1)

    def holds(a: Any, ends: np.ndarray, box: int) -> bool:
        return holds_others(a, ends, box) & (ends[box, k] <= a[name]) & (a[name] <= ends[box, k + 1])

    return holds
