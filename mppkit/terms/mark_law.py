"""A law of the marks, given as a histogram, and the births that follow it."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from mppkit.compiler.primitives import place
from mppkit.engine.move import CATEGORICAL, Move
from mppkit.errors import InputError
from mppkit.kernels import Kernel
from mppkit.parts import SceneView
from mppkit.parts.fields import Finite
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
        for name in set(self.marks) - set(known := scene.model.object.marks()):
            raise InputError(f"unknown mark '{name}'; {suggestion(name, known)}")
        if not self.boxes or any(len(box) != 2 * len(self.marks) + 1 or box[-1] <= 0 for box in self.boxes):
            raise InputError("each box needs two ends for each mark, and then a factor above 0")
        if not all(self.shares(scene) > 0):
            raise InputError("each box should hold some of the marks' range")

    def shares(self, scene: SceneView) -> np.ndarray:
        """Of the marks' reference distribution, in each box."""
        laws = [scene.model.object.marks()[name] for name in self.marks]
        return np.array([reference_share(laws, np.reshape(box[:-1], (-1, 2))) for box in self.boxes])

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        boxes = np.array(self.boxes)
        return {"ends": boxes[:, :-1].copy(), "costs": -np.log(boxes[:, -1])}

    def kernels(self, scene: SceneView) -> list[Kernel]:
        return [MarkLawBirth(weight=9)] if scene.model.n is None else []

    def expected_count(self, scene: SceneView, count: float) -> float:
        return count * float(np.array(self.boxes)[:, -1] ** self.weight @ self.shares(scene))

    def statistic_for(self, scene: SceneView) -> Callable:
        holds = _holds(self.marks)

        def statistic(a: Any, ends: np.ndarray, costs: np.ndarray) -> float:
            for box in range(len(costs)):
                if holds(a, ends, box):
                    return costs[box]
            return math.inf

        return statistic


def reference_share(laws: Iterable[Mark], box: np.ndarray) -> float:
    """The probability that the marks lie in a box of (lowest, highest) rows."""
    share = 1.0
    for law, (low, high) in zip(laws, box.tolist(), strict=True):
        if isinstance(law, WeightedCategorical):
            share *= sum(chance for value, chance in enumerate(law.p) if low <= value <= high)
        elif isinstance(law, Distribution) and not is_flat(law):
            densities = np.exp([law.log_densities(value) for value in np.linspace(low, high, 65)[1::2]])
            share *= max(high - low, 0) * densities.mean()
        else:
            share *= max(high - low + isinstance(law, Categorical), 0) / (np.ptp(ends(law)) or 1.0)
    return share


class MarkLawBirth(Kernel):
    """A birth or a death, with marks from the model's `mark_law`, which their reference may seldom hit."""

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        law = next((term for term in scene.model.energy if isinstance(term, MarkLaw)), None)
        if law is None:
            raise InputError("it needs a `mark_law` term")
        marks, boxes = scene.model.object.marks(), np.array(law.boxes)
        lows, chances = boxes[:, :-1:2], boxes[:, -1] * law.shares(scene)
        widths = boxes[:, 1:-1:2] - lows + [isinstance(marks[name], Categorical) for name in law.marks]
        prepared = {
            "marks": np.array([list(marks).index(name) for name in law.marks]),
            "lows": lows.copy(),
            "widths": widths,
            "cumulative": chances.cumsum() / chances.sum(),
            "densities": chances / chances.sum() / widths.prod(1),
        }
        return {"boxes": prepared}

    @staticmethod
    def propose(move: Move, boxes: Any) -> float:
        if move.onward():
            a, count, sign = move.add(), move.n + 1, -1.0
            place(a, move.anywhere())
            move.draw_marks(a)
            _draw(move, a, boxes)
        else:
            a, count, sign = move.pick(), move.n, 1.0
            if move.void:
                return -math.inf
            move.remove(a)
        density, others = _density(move, a, boxes), move.log_density_of_marks(a)
        if density == 0.0:
            return -math.inf
        for k in range(len(boxes.marks)):
            others -= move.log_density_of_mark(a, boxes.marks[k])
        return sign * (math.log(count * density) + others - move.window.log_area)


def _draw(move: Move, a: Any, boxes: Any) -> None:
    box, chance = 0, move.uniform()
    while box < len(boxes.cumulative) - 1 and boxes.cumulative[box] <= chance:
        box += 1
    for k in range(len(boxes.marks)):
        column, value = (
            move.first_mark + boxes.marks[k],
            boxes.lows[box, k] + move.uniform() * boxes.widths[box, k],
        )
        if move.marks[boxes.marks[k]].kind == CATEGORICAL:
            move.integers[a.slot, column] = int(value)
        else:
            move.floats[a.slot, column] = value


def _density(move: Move, a: Any, boxes: Any) -> float:
    total = 0.0
    for box in range(len(boxes.densities)):
        holds = True
        for k in range(len(boxes.marks)):
            column, whole = move.first_mark + boxes.marks[k], move.marks[boxes.marks[k]].kind == CATEGORICAL
            value = move.integers[a.slot, column] + 0.5 if whole else move.floats[a.slot, column]
            holds &= 0.0 <= value - boxes.lows[box, k] <= boxes.widths[box, k]
        total += boxes.densities[box] * holds
    return total


@cache
def _holds(marks: tuple[str, ...]) -> Callable:
    """Compiled code can read a field only by a constant name, so each mark gets a function of its own."""
    if not marks:
        return lambda a, ends, box: True
    others, name, k = _holds(marks[:-1]), marks[-1], 2 * len(marks) - 2
    return lambda a, ends, box: (
        others(a, ends, box) & (ends[box, k] <= a[name]) & (a[name] <= ends[box, k + 1])
    )
