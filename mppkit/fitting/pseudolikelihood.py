"""One model's maximum pseudolikelihood, on a quadrature that is refined until the estimate settles.

If the marks' distribution is not known, the fit is *conditional*: it explains each object's position given
its own marks. Statistics of the marks alone then drop out, and `marks.py` finds their weights afterwards.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mppkit.errors import InputError
from mppkit.fitting.dummies import CHUNK, MOST_STRATA
from mppkit.fitting.edge import Edge
from mppkit.fitting.newton import Conditional, JointObjective, Objective, Unbounded
from mppkit.fitting.parameters import NoEstimate, Parameters, spans
from mppkit.fitting.pattern import Pattern, repeats
from mppkit.fitting.quadrature import BLOCKS, Quadrature, energies
from mppkit.fitting.table import counted
from mppkit.scene import Scene
from mppkit.space import ends
from mppkit.terms import Intensity

# The quadrature's standard error in a weight. Weights may have any unit, so the tolerance is kept between
# two shares of the standard error that the weight would have if the points were independent.
TOLERANCE = 0.0025
FINEST_SHARE = 0.0015
FINEST_SHARE_OF_MANY_GROUPS = 0.08  # there, each digit costs a hundred times the work
COARSEST_SHARE = 0.1

# The quadrature's error in a maximum that is to be compared, and the most dummy points to spend on it.
VALUE_TOLERANCE = 0.1
VALUE_DUMMIES = 2**20
VALUE_PER_POINT = 200

FIRST_DUMMIES = 2**13
FIRST_PER_POINT = 8
FIRST_PER_GROUP = 32
LEAST_GROWTH = 1.5  # of the number of dummy points, in one refinement
MOST_GROWTH = 16
DUMMIES_TO_GIVE_UP = 2**20  # a maximum can hinge on gaps that a coarse quadrature misses
MOST_DUMMIES = 2**26
MOST_VALUES = 150_000_000  # 1.2 GB of distinct rows of statistics
ZERO_COUNT_LIMIT = -math.log(0.025)  # the upper end of the 95% interval of a Poisson mean, after a count of 0


class Pseudolikelihood:
    """The fit of a model's weights to one or more patterns.

    Args:
        cases: each pattern with its scene and its edge correction.
        hold: the terms or statistics whose weights stay as they are.
        compared: whether the maximum itself must be accurate, to be compared with another.

    Attributes:
        parameters: the weights, and which of them are estimated.
        samples: each pattern's quadrature.
        of_marks: the columns that a conditional fit leaves out.
        value: the maximum.
        information: minus the Hessian there, by `indices`.
        error: the quadrature's standard error in each weight, by `indices`.
        value_error: its standard error in `value`.
        bounds: the finite end of the 95% interval of each infinite weight, by its replicate and column.
        thinning: in a conditional fit, each group's mean factor on the intensity, for each pattern.
        means: in a conditional fit, each group's mean statistics, for each pattern.
    """

    def __init__(
        self, cases: Sequence[tuple[Scene, Pattern, Edge]], hold: Sequence[str], compared: bool
    ) -> None:
        self.scene, _, first_edge = cases[0]
        self.parameters = Parameters(self.scene, first_edge.names, len(cases), hold)
        self.conditional = _has_unknown_mark_distribution(self.scene, self.parameters)
        self.samples = [
            Quadrature(_switched_on(scene, self.parameters), pattern, edge, self.conditional)
            for scene, pattern, edge in cases
        ]
        self.n_used = sum(len(sample.used) for sample in self.samples)
        for sample in self.samples:
            self._refuse_forbidden(sample)
            n_groups = len(sample.tried) if self.conditional else 0
            count = max(FIRST_DUMMIES, FIRST_PER_POINT * len(sample.used), FIRST_PER_GROUP * n_groups)
            sample.refine(count, self.parameters.constraints)
        self.of_marks = self._statistics_of_marks()
        self._keep_identifiable()
        self._converge(compared)
        self._summarise_maximum()
        self.bounds = self._bounds_of_infinite_weights()
        for sample in self.samples:
            sample.forget_rows()

    @property
    def indices(self) -> np.ndarray:
        """By replicate and column, each weight's index among those that this fit estimates, or -1."""
        return self.parameters.indices(~self.of_marks)

    def position_weights(self, replicate: int) -> np.ndarray:
        """A replicate's weights, with 0 for the statistics that a conditional fit leaves out."""
        return np.where(self.of_marks, 0, self.parameters.weights[replicate])

    def intensities(
        self, replicate: int, rows: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """The conditional intensity at dummy points, relative to the distribution that gave their marks."""
        if weights is None:
            weights = self.position_weights(replicate)
        factors = np.exp(-energies(rows, weights))
        if not self.conditional:
            return factors
        sample = self.samples[replicate]
        return factors * len(sample.used) / sample.area / self.thinning[replicate][groups]

    def _refuse_forbidden(self, sample: Quadrature) -> None:
        """Raise `NoEstimate` if the model forbids an observed object, whatever the weights are."""
        parameters = self.parameters
        faults = ~np.isfinite(sample.changes) | (parameters.constraints & (sample.changes != 0))
        if not faults.any():
            return
        column = faults.any(0).argmax()
        is_forbidden = faults[:, column]
        problem = f"'{parameters.names[column]}' forbids {counted(sample.pattern.rows[is_forbidden])}"
        if parameters.unary[column]:
            raise NoEstimate(problem)
        if (is_forbidden & repeats(sample.pattern.objects)).any():
            advice = "some are repeated, so use a term that allows that, or leave those out: --drop"
        else:
            advice = "a hard core must be smaller than the least distance between points"
        raise NoEstimate(f"{problem}; {advice}")

    def _statistics_of_marks(self) -> np.ndarray:
        """In a conditional fit, the unary statistics that are constant within each group of marks."""
        if not self.conditional:
            return np.zeros(len(self.parameters.names), bool)
        columns = self.parameters.unary & ~self.parameters.covariate
        for sample in self.samples:
            columns &= (sample.rows == sample.group_rows[sample.groups]).all(0)
        return columns

    def _keep_identifiable(self) -> None:
        """Leave free only the weights that the patterns can determine."""
        parameters = self.parameters
        samples = self.samples
        if not all(len(sample.blocks) for sample in samples):
            raise NoEstimate("the model leaves no room for another point; try a smaller hard core or border")
        parameters.screen(
            ~self.of_marks, [sample.observed for sample in samples], [sample.rows for sample in samples]
        )
        if not (parameters.estimated & ~parameters.covariate).any():
            raise InputError("the model has no weight left to estimate")
        all_rows = []
        objective = self._objective()
        for sample, (part, indices), free in zip(samples, objective.parts, self.indices >= 0, strict=True):
            rows = part.centred(part.expected(np.zeros(len(indices))))
            if not self.conditional:  # a conditional quadrature includes the observed objects already
                rows = np.concatenate([rows, sample.observed[:, free]])
            all_rows.append(rows)
        parameters.require_distinct(self.indices, all_rows)

    def _objective(self) -> JointObjective:
        """The log pseudolikelihood as a function of the free weights, on the present quadrature."""
        parts = []
        for replicate, (sample, indices) in enumerate(zip(self.samples, self.indices, strict=True)):
            free = indices >= 0
            held_weights = np.where(free, 0, self.position_weights(replicate))
            mass = sample.mass() * np.exp(-energies(sample.rows, held_weights))
            observed = sample.observed.sum(0)[free]
            rows = sample.rows if free.all() else sample.rows[:, free]  # a copy may be large
            if self.conditional:
                part: Objective = Conditional(observed, rows, mass, sample.groups, sample.group_sizes)
            else:
                part = Objective(observed, rows, mass)
            parts.append((part, indices[free]))
        return JointObjective(parts)

    def _converge(self, compared: bool) -> None:
        """Maximise and refine in turns, until the quadrature's error is small or it can grow no more."""
        weights = self._start()
        enough_to_give_up = max(DUMMIES_TO_GIVE_UP, 2 * self._n_dummies)
        rate = min(sample.dummies.rate for sample in self.samples)
        scaled_errors: list[np.ndarray] = []
        while True:
            objective = self._objective()
            count = self._n_dummies
            n_values = sum(sample.rows.size for sample in self.samples)
            room = min(MOST_DUMMIES / count, MOST_VALUES / max(n_values, 1))
            try:
                weights, self.information = objective.maximise(weights)
            except Unbounded as unbounded:
                if count < enough_to_give_up and room >= 2:
                    self._refine(min(8, room, 1.5 * enough_to_give_up / count))
                else:
                    self._give_up_a_weight(unbounded.direction)
                    weights = self._start()
                    scaled_errors = []
                continue

            # The last two refinements are pooled, so that blocks which agree by luck do not end them early.
            inverse = np.linalg.inv(self.information)
            scaled_errors.append(self._errors(objective, weights, inverse) * count**rate)
            errors = np.sqrt(np.mean(np.square(scaled_errors[-2:]), axis=0)) / count**rate
            self.error = errors[:-1]
            self.value_error = float(errors[-1])

            growth = self._growth_needed(np.sqrt(inverse.diagonal()), rate, compared)
            if growth <= 1 or room < LEAST_GROWTH:
                break
            self._refine(min(max(1.2 * growth, LEAST_GROWTH), MOST_GROWTH, room))
        self.parameters.assign(weights, self.indices)

    def _growth_needed(self, std_errors: np.ndarray, rate: float, compared: bool) -> float:
        """By what factor the dummy points must grow for the quadrature's errors to be tolerable."""
        has_many_groups = sum(len(sample.tried) for sample in self.samples) > MOST_STRATA
        finest = FINEST_SHARE_OF_MANY_GROUPS if has_many_groups else FINEST_SHARE
        tolerances = np.clip(TOLERANCE, finest * std_errors, COARSEST_SHARE * std_errors)
        growth = (self.error / tolerances).max(initial=0) ** (1 / rate)
        if not compared:
            return growth
        affordable = max(VALUE_DUMMIES, VALUE_PER_POINT * self.n_used) / self._n_dummies / LEAST_GROWTH
        for_value = (self.value_error / VALUE_TOLERANCE) ** (1 / rate)
        return max(growth, min(for_value, affordable))

    @property
    def _n_dummies(self) -> int:
        return sum(sample.n_dummies for sample in self.samples)

    def _refine(self, factor: float) -> None:
        for sample in self.samples:
            sample.refine(factor * sample.n_dummies, self.parameters.constraints)

    def _start(self) -> np.ndarray:
        """The better of two guesses, each with intercepts to suit it: all zeros, and the model's weights."""
        parameters = self.parameters
        objective = self._objective()
        is_intercept = parameters.vector(parameters.intercept, self.indices)
        zeros = np.zeros(len(is_intercept))
        given = np.where(is_intercept, 0, parameters.vector(parameters.weights, self.indices))
        guesses = [self._with_intercepts(guess, is_intercept, objective) for guess in (zeros, given)]
        return max((guess for guess in guesses if guess is not None), key=objective.value, default=zeros)

    def _with_intercepts(
        self, guess: np.ndarray, is_intercept: np.ndarray, objective: JointObjective
    ) -> np.ndarray | None:
        """The guess with intercepts at which each pattern's count is as expected. None if it overflows."""
        weights = guess.copy()
        for sample, (part, indices) in zip(self.samples, objective.parts, strict=True):
            expected = part.expected(weights[indices]).sum()
            if not 0 < expected < math.inf:
                return None
            weights[indices[is_intercept[indices]]] += math.log(expected / len(sample.used))
        return weights

    def _errors(self, objective: JointObjective, weights: np.ndarray, inverse: np.ndarray) -> np.ndarray:
        """The quadrature's standard error in each weight, and then in the value.

        It comes from the scatter between the blocks of the last refinement.
        """
        variances = np.zeros(len(weights) + 1)
        for sample, (part, indices) in zip(self.samples, objective.parts, strict=True):
            expected = part.expected(weights[indices])
            rows = part.centred(expected)
            n_older = len(part.rows) - len(sample.blocks)
            cuts = n_older + np.searchsorted(sample.blocks, np.arange(BLOCKS + 1))
            blocks = [slice(start, stop) for start, stop in pairwise(cuts)]
            weight_shifts = np.array([expected[block] @ rows[block] for block in blocks]) @ inverse[indices]
            value_shifts = [expected[block].sum() for block in blocks]
            shifts = np.column_stack([weight_shifts, value_shifts])
            share = sample.block_size / sample.n_dummies
            variances += shifts.var(0, ddof=1) * share ** (2 * sample.dummies.rate - 2)
        return np.sqrt(variances)

    def _give_up_a_weight(self, direction: np.ndarray) -> None:
        """Switch off the statistic whose weight has no bound, as a rare type's may not.

        If it is the only free one of its term, there is no estimate.
        """
        parameters = self.parameters
        indices = self.indices
        movement = np.where(indices >= 0, np.abs(direction)[indices], 0).max(0)
        movement[parameters.intercept] = 0
        some_rows = np.concatenate([sample.rows[:CHUNK] for sample in self.samples])
        column = (movement * np.abs(some_rows).max(0)).argmax()
        if not parameters.covariate[column]:
            _, span = parameters.term_at(column)
            if parameters.free[0, span].sum() == 1 or not movement[column]:
                raise NoEstimate(
                    f"no finite estimate exists: the pseudolikelihood rises without limit with the weight of "
                    f"'{parameters.names[column]}'; "
                    "try a shorter reach, a --profile over it, or a smaller --border"
                )
        parameters.free[:, column] = False
        parameters.weights[:, column] = 0

    def _summarise_maximum(self) -> None:
        """Set `value`, `thinning` and `means`, while the quadrature still has its rows."""
        self.value = 0.0
        self.thinning: list[np.ndarray] = []
        self.means: list[np.ndarray] = []
        best = self.parameters.vector(self.parameters.weights, self.indices)
        for replicate, (part, indices) in enumerate(self._objective().parts):
            sample = self.samples[replicate]
            expected = part.expected(best[indices])
            self.value -= energies(sample.observed, self.position_weights(replicate)).sum() + expected.sum()
            if isinstance(part, Conditional):
                thinning = part.totals(best[indices])
                self.thinning.append(thinning)
                self.means.append(part.means(expected))
                self.value += _gain_of_free_rates(sample) - part.sizes @ np.log(thinning * sample.area)

    def _bounds_of_infinite_weights(self) -> dict[tuple[int, int], float]:
        parameters = self.parameters
        bounds = {}
        for column in np.flatnonzero(parameters.boundary.any(0)).tolist():
            replicates = np.flatnonzero(parameters.boundary[:, column]).tolist()
            if parameters.intercept[column]:
                for replicate in replicates:
                    bounds[replicate, column] = self._bound([replicate], column)
            else:
                bounds[replicates[0], column] = self._bound(replicates, column)
        return bounds

    def _bound(self, replicates: Sequence[int], column: int) -> float:
        """The weight at which it becomes unlikely that its statistic is zero, given the other weights."""
        from scipy.optimize import brentq

        all_masses = []
        all_values = []
        for replicate in replicates:
            sample = self.samples[replicate]
            weights = self.position_weights(replicate)
            sign = np.sign(weights[column])
            weights[column] = 0
            counting = sample.rows[:, column] != 0
            mass = sample.counts[counting] * sample.edge.region.area / sample.n_dummies
            mass *= self.intensities(replicate, sample.rows[counting], sample.groups[counting], weights)
            all_masses.append(mass[mass > 0])
            all_values.append(np.abs(sample.rows[counting, column])[mass > 0])
        mass = np.concatenate(all_masses)
        values = np.concatenate(all_values)
        if not len(mass):
            return -sign * math.inf
        if not self.parameters.unary[column]:
            mass /= 2  # each pair was counted twice

        def log_excess(weight: float) -> float:
            return np.logaddexp.reduce(np.log(mass / ZERO_COUNT_LIMIT) - weight * values)

        far = (abs(math.log(mass.sum() / ZERO_COUNT_LIMIT)) + 1) / values.min()
        return sign * brentq(log_excess, -far, far)


def _has_unknown_mark_distribution(scene: Scene, parameters: Parameters) -> bool:
    """Whether some mark varies, and the model does not settle how."""
    if (parameters.held & parameters.intercept).any():
        return False  # by holding the intensity, the user vouches for the model's distribution
    varying = {name for name, mark in scene.model.object.marks().items() if np.ptp(ends(mark)) > 0}
    if any(isinstance(term, Intensity) and term.indexed for term in scene.model.energy):
        varying.discard("type")  # a rate for each type is its whole distribution
    return bool(varying)


def _switched_on(scene: Scene, parameters: Parameters) -> Scene:
    """The scene with every fitted term switched on. A weight of 0 may be only a first guess."""
    terms = []
    for term, span in spans(scene):
        is_fitted = parameters.free[0, span].any()
        terms.append(term(weight=1) if is_fitted and not term.weight else term)
    return scene.altered(energy=terms)


def _gain_of_free_rates(sample: Quadrature) -> float:
    """What a free rate for each category adds, so that the value is that of a fit which has such rates."""
    categories = sample.scene.model.object.record_layout.categories()
    objects = sample.pattern.objects[sample.used]
    if categories:
        _, sizes = np.unique(objects[list(categories)], return_counts=True)
    else:
        sizes = np.array([len(objects)])
    n_combinations = math.prod(mark.count for mark in categories.values())
    return float(sizes @ np.log(sizes * n_combinations))
