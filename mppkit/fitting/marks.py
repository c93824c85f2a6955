"""The second step of a conditional fit: the weights of the statistics that depend on the marks alone.

The observed marks are those that the interaction let through. So each observed object stands for
1 / (its mean factor on the intensity) objects before that thinning, and the marks' terms describe those.
"""

import math

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.fitting.dummies import Dummies, rounded_up
from mppkit.fitting.histogram import histogram
from mppkit.fitting.newton import JointObjective, Objective, Unbounded
from mppkit.fitting.parameters import NoEstimate
from mppkit.fitting.pseudolikelihood import ZERO_COUNT_LIMIT, Pseudolikelihood
from mppkit.fitting.quadrature import energies
from mppkit.terms.mark_law import MarkLaw

MARK_DUMMIES = 2**14


class MarkFit:
    """Fills in the remaining weights of a conditional fit.

    Attributes:
        rows: for each pattern, the statistics of each group's marks.
        unthinned: for each pattern, how many objects each group stands for before the thinning.
        indices: the index of each of these weights in `information`.
    """

    def __init__(self, fitted: Pseudolikelihood) -> None:
        self._fitted = fitted
        self.rows: list[np.ndarray] = []
        self.unthinned: list[np.ndarray] = []
        for sample, thinning in zip(fitted.samples, fitted.thinning, strict=True):
            self.rows.append(np.where(fitted.of_marks, sample.group_rows, 0.0))
            self.unthinned.append(sample.group_sizes / thinning)

        reference = _reference_rows(fitted)
        fitted.parameters.screen(fitted.of_marks, self.rows, [reference] * len(fitted.samples))
        self.indices = fitted.parameters.indices(fitted.of_marks)
        self.information = self._maximise(self._objective(reference))
        self._bound_infinite_weights(reference)

    def _objective(self, reference: np.ndarray) -> JointObjective:
        fitted = self._fitted
        parts = []
        for replicate, indices in enumerate(self.indices):
            free = indices >= 0
            held_weights = np.where(fitted.of_marks & ~free, fitted.parameters.weights[replicate], 0)
            area = fitted.samples[replicate].area
            mass = np.exp(-energies(reference, held_weights)) * area / len(reference)
            observed = self.unthinned[replicate] @ self.rows[replicate][:, free]
            parts.append((Objective(observed, reference[:, free], mass), indices[free]))
        return JointObjective(parts)

    def _maximise(self, objective: JointObjective) -> np.ndarray:
        """Set the weights to their estimates, and return the information."""
        parameters = self._fitted.parameters
        parameters.require_distinct(self.indices, [part.rows for part, _ in objective.parts])
        areas = np.array([sample.area for sample in self._fitted.samples])
        counts = np.array([counts.sum() for counts in self.unthinned])
        start = np.where(parameters.intercept, np.log(areas / counts)[:, None], 0.0)
        try:
            best, information = objective.maximise(parameters.vector(start, self.indices))
        except Unbounded:
            names = "', '".join(parameters.names[(self.indices >= 0).any(0)])
            raise NoEstimate(f"no finite estimate exists for '{names}', given the marks") from None
        parameters.assign(best, self.indices)
        return information

    def _bound_infinite_weights(self, reference: np.ndarray) -> None:
        fitted = self._fitted
        for replicate, column in np.argwhere(fitted.parameters.boundary & fitted.of_marks).tolist():
            bound = math.nan
            if fitted.parameters.intercept[column]:
                share = np.mean(reference[:, column] != 0)
                bound = math.log(fitted.samples[replicate].area * share / ZERO_COUNT_LIMIT)
            fitted.bounds[replicate, column] = bound

    def mark_term(self, replicates: list[int]) -> MarkLaw:
        """The term to add to the fitted ones, so that simulations have marks like these patterns'."""
        fitted = self._fitted
        objects = []
        masses = []
        for replicate in replicates:
            sample = fitted.samples[replicate]
            weights = np.where(fitted.of_marks, fitted.parameters.weights[replicate], 0)
            objects.append(sample.pattern.objects[sample.used[sample.group_firsts]])
            masses.append(self.unthinned[replicate] * np.exp(energies(self.rows[replicate], weights)))
        area = sum(fitted.samples[replicate].area for replicate in replicates)
        count = sum(len(fitted.samples[replicate].used) for replicate in replicates)
        kind = fitted.scene.model.object
        return histogram(kind, np.concatenate(objects), np.concatenate(masses) / area, count)


def _reference_rows(fitted: Pseudolikelihood) -> np.ndarray:
    """The statistics of marks from their reference distribution, at a position where an object can be."""
    sample = fitted.samples[0]
    kind = sample.scene.model.object
    dummies = Dummies(kind, ())
    objects = dummies.between(0, rounded_up(MARK_DUMMIES, dummies.strata))
    for axis in kind.axes:
        objects[axis] = sample.pattern.objects[axis][sample.used[0]]
    rows = sample.edge.with_covariates(Chain(sample.scene, 0).adding(objects), objects)
    return np.where(fitted.of_marks, rows, 0)
