"""After a conditional fit: the weights of the statistics of the marks alone, and the marks' law.

The marks that are seen are those that the interaction let through. Each observed object therefore stands for
1 / (its mean factor on the intensity) objects that were offered, which the marks' terms describe.
"""

import heapq
import itertools
import math

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.fitting.dummies import Dummies
from mppkit.fitting.newton import Objective, Sum, Unbounded
from mppkit.fitting.pseudolikelihood import UNSEEN, Pseudolikelihood
from mppkit.fitting.quadrature import energies
from mppkit.fitting.unknowns import NoEstimate
from mppkit.objects import ObjectType
from mppkit.space import Categorical, Distribution, ends
from mppkit.terms.mark_law import MarkLaw, reference_share

MARK_DUMMIES = 2**14
MOST_BOXES, POINTS_A_BOX = 48, 8


class MarkFit:
    """Fills in the remaining weights of a conditional fit.

    Attributes:
        offered: for each pattern, how many objects each group of marks stands for.
        places: those of these weights in `information`.
    """

    def __init__(self, fitted: Pseudolikelihood) -> None:
        self._fitted, unknowns, columns = fitted, fitted.unknowns, fitted.of_marks
        samples, reference = fitted.samples, _reference_rows(fitted)
        self.rows = [s.observed[s.dummies.firsts] * columns for s in samples]
        self.offered = [
            s.dummies.sizes / factors for s, factors in zip(samples, fitted.crowding, strict=True)
        ]
        unknowns.screen(columns, self.rows, [reference] * len(samples))
        self.places, parts = unknowns.places(columns), []
        for k, at in enumerate(self.places):
            free, given = at >= 0, np.where(columns & (at < 0), unknowns.weights[k], 0)
            mass = np.exp(-energies(reference, given)) * samples[k].area / len(reference)
            parts.append(
                (Objective(self.offered[k] @ self.rows[k][:, free], reference[:, free], mass), at[free])
            )
        unknowns.require_distinct(self.places, [part.rows for part, _ in parts])
        start = np.log([[s.area / offered.sum()] for s, offered in zip(samples, self.offered, strict=True)])
        try:
            best, self.information = Sum(parts).maximise(unknowns.vector(start * unknowns.level, self.places))
        except Unbounded:
            names = "', '".join(unknowns.names[(self.places >= 0).any(0)])
            raise NoEstimate(f"no finite estimate exists for '{names}', given the marks") from None
        unknowns.weights[self.places >= 0] = best[self.places[self.places >= 0]]
        for k, column in np.argwhere(unknowns.boundary & columns).tolist():
            share = np.mean(reference[:, column] != 0)
            bound = math.log(samples[k].area * share / UNSEEN) if unknowns.level[column] else math.nan
            fitted.bounds[k, column] = bound

    def law(self, replicates: list[int]) -> MarkLaw:
        """What must be added to the fitted terms for these patterns' marks to be simulated."""
        fitted, objects, factors = self._fitted, [], []
        for k in replicates:
            sample = fitted.samples[k]
            costs = energies(self.rows[k], np.where(fitted.of_marks, fitted.unknowns.weights[k], 0))
            objects.append(sample.pattern.objects[sample.used[sample.dummies.firsts]])
            factors.append(self.offered[k] * np.exp(costs))
        area = sum(fitted.samples[k].area for k in replicates)
        count = sum(len(fitted.samples[k].used) for k in replicates)
        return histogram(
            fitted.scene.model.object, np.concatenate(objects), np.concatenate(factors) / area, count
        )


def _reference_rows(fitted: Pseudolikelihood) -> np.ndarray:
    """The statistics of marks from their reference distribution, at a place where an object can be."""
    sample = fitted.samples[0]
    dummies = Dummies(sample.scene.model.object, ())
    trials = dummies.between(0, math.ceil(MARK_DUMMIES / dummies.strata) * dummies.strata)
    for axis in sample.scene.model.object.axes:
        trials[axis] = sample.pattern.objects[axis][sample.used[0]]
    return np.where(fitted.of_marks, sample.edge.extended(Chain(sample.scene, 0).adding(trials), trials), 0)


def histogram(kind: ObjectType, objects: np.ndarray, masses: np.ndarray, count: int) -> MarkLaw:
    """Starting with a box for each category, halve that in which the most marks could stray the farthest."""
    marks = {name: mark for name, mark in kind.marks().items() if np.ptp(ends(mark)) > 0}
    values = np.column_stack([objects[name] for name in marks]).astype(float)
    whole = np.array([isinstance(mark, Categorical) for mark in marks.values()])
    limits = np.array(
        [mark.support() if isinstance(mark, Distribution) else ends(mark) for mark in marks.values()]
    )
    margin = np.maximum(
        np.ptp(values, axis=0) / count, [1e-4 * np.ptp(ends(mark)) for mark in marks.values()]
    )
    root = np.clip(
        np.column_stack([values.min(0) - margin, values.max(0) + margin]), limits[:, :1], limits[:, 1:]
    )
    units, heap, order = np.ptp(root, axis=1), list[tuple](), itertools.count()

    def keep(box: np.ndarray, rows: np.ndarray) -> None:
        if len(rows):
            stray = len(rows) * (np.ptp(box, axis=1) / units).max()
            heapq.heappush(heap, (-stray, next(order), box, rows))

    categories, index = np.unique(np.where(whole, values, 0), axis=0, return_inverse=True)
    for k, category in enumerate(categories):
        keep(np.where(whole[:, None], category[:, None], root), np.flatnonzero(index.ravel() == k))
    wanted = len(heap) + min(count // POINTS_A_BOX, MOST_BOXES)
    while len(heap) < wanted and -heap[0][0] > 1e-3:
        _, _, box, rows = heapq.heappop(heap)
        axis, halves = (np.ptp(box, axis=1) / units).argmax(), [box.copy(), box.copy()]
        digits = 2 - math.floor(math.log10(np.ptp(box[axis])))  # short, for the model file
        halves[0][axis, 1] = halves[1][axis, 0] = middle = round(box[axis].mean(), digits)
        keep(halves[0], rows[values[rows, axis] <= middle])
        keep(halves[1], rows[values[rows, axis] > middle])
    boxes = []
    for _, _, box, rows in sorted(heap, key=lambda item: item[2][:, 0].tolist()):
        share = reference_share(marks.values(), box)
        boxes.append((*box.ravel().tolist(), float(f"{masses[rows].sum() / share:.5g}")))
    return MarkLaw(marks=tuple(marks), boxes=boxes)
