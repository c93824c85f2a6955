"""One model's maximum pseudolikelihood, on a quadrature that is refined until the estimate settles.

Where the marks' law is not known, it is that of each object's place given its own marks. Statistics of the
marks alone then drop out, and `marks.py` finds their weights afterwards.
"""

import math
from collections.abc import Sequence

import numpy as np

from mppkit.errors import InputError
from mppkit.fitting.dummies import CHUNK, MOST_STRATA
from mppkit.fitting.edge import Edge
from mppkit.fitting.newton import Conditional, Objective, Sum, Unbounded
from mppkit.fitting.pattern import Pattern, repeats
from mppkit.fitting.quadrature import BLOCKS, Quadrature, energies
from mppkit.fitting.table import counted
from mppkit.fitting.unknowns import NoEstimate, Unknowns, spans
from mppkit.scene import Scene
from mppkit.space import ends
from mppkit.terms import Intensity

TOLERANCE = 0.0025
VALUE_TOLERANCE = 0.1  # of a maximum that is to be compared
VALUE_DUMMIES, VALUE_PER_POINT = 2**20, 200  # the most to spend on that
FIRST_DUMMIES, FIRST_PER_POINT, FIRST_PER_GROUP = 2**13, 8, 32
DUMMIES_TO_GIVE_UP = 2**20  # a maximum can hinge on gaps that a coarse quadrature misses
MOST_DUMMIES = 2**26
MOST_VALUES = 150_000_000  # 1.2 GB of distinct rows of statistics
UNSEEN = -math.log(0.025)  # a count of 0 is this unlikely only if more were expected


class Pseudolikelihood:
    """The fit of a model's weights to patterns, each with its scene and its edge.

    Attributes:
        of_marks: the columns that a conditional fit leaves out.
        places: those of the other free weights in `information`, and in `error`, the quadrature's.
        bounds: the finite end of the 95% interval of each infinite weight, by its replicate and column.
        crowding: in a conditional fit, each group's mean factor on the intensity, for each pattern.
        means: likewise its mean statistics.
    """

    def __init__(
        self, cases: Sequence[tuple[Scene, Pattern, Edge]], hold: Sequence[str], compared: bool
    ) -> None:
        self.scene, _, edge = cases[0]
        self.unknowns = unknowns = Unknowns(self.scene, edge.names, len(cases), hold)
        self.conditional = _has_unknown_law(self.scene, unknowns)
        self.samples = [Quadrature(_switched_on(s, unknowns), p, e, self.conditional) for s, p, e in cases]
        self.n_used = sum(len(sample.used) for sample in self.samples)
        for sample in self.samples:
            self._refuse_forbidden(sample)
            groups = len(sample.tried) if self.conditional else 0
            first = max(FIRST_DUMMIES, FIRST_PER_POINT * len(sample.used), FIRST_PER_GROUP * groups)
            sample.refine(first, unknowns.constraints)
        self.of_marks = self._statistics_of_marks()
        self._keep_identifiable()
        self._converge(compared)
        self._conclude()

    def _refuse_forbidden(self, sample: Quadrature) -> None:
        faults = ~np.isfinite(sample.changes) | (self.unknowns.constraints & (sample.changes != 0))
        for column in np.flatnonzero(faults.any(0))[:1]:
            advice = "; a hard core must be smaller than the least distance between points"
            if (faults[:, column] & repeats(sample.pattern.objects)).any():
                advice = "; some are repeated, so use a term that allows that, or leave those out: --drop"
            raise NoEstimate(
                f"'{self.unknowns.names[column]}' forbids {counted(sample.pattern.rows[faults[:, column]])}"
                + advice * (not self.unknowns.unary[column])
            )

    def _statistics_of_marks(self) -> np.ndarray:
        columns = self.unknowns.unary & ~self.unknowns.covariate & self.conditional
        for sample in self.samples if self.conditional else ():
            columns &= (sample.rows == sample.observed[sample.dummies.firsts][sample.groups]).all(0)
        return columns

    def _keep_identifiable(self) -> None:
        unknowns, samples = self.unknowns, self.samples
        if not all(len(sample.blocks) for sample in samples):
            raise NoEstimate("the model leaves no room for another point; try a smaller hard core or border")
        unknowns.screen(~self.of_marks, [s.observed for s in samples], [s.rows for s in samples])
        if not (unknowns.estimated & ~unknowns.covariate).any():
            raise InputError("the model has no weight left to estimate")
        rows = []
        for sample, (part, at), free in zip(samples, self._objective().parts, self.places >= 0, strict=True):
            tried = part.centred(part.expected(np.zeros(len(at))))  # if conditional, with the observed
            rows.append(tried if self.conditional else np.concatenate([tried, sample.observed[:, free]]))
        unknowns.require_distinct(self.places, rows)

    @property
    def places(self) -> np.ndarray:
        return self.unknowns.places(~self.of_marks)

    def weights_of_places(self, replicate: int) -> np.ndarray:
        return np.where(self.of_marks, 0, self.unknowns.weights[replicate])

    def _objective(self) -> Sum:
        parts = []
        for k, (sample, at) in enumerate(zip(self.samples, self.places, strict=True)):
            free = at >= 0
            mass = sample.mass() * np.exp(
                -energies(sample.rows, np.where(free, 0, self.weights_of_places(k)))
            )
            given = sample.observed.sum(0)[free], sample.rows if free.all() else sample.rows[:, free], mass
            part = (
                Conditional(*given, sample.groups, sample.dummies.sizes)
                if self.conditional
                else Objective(*given)
            )
            parts.append((part, at[free]))
        return Sum(parts)

    def _converge(self, compared: bool) -> None:
        start, enough = self._start(), max(DUMMIES_TO_GIVE_UP, 2 * self._n_dummies)
        rate, scaled_errors = min(sample.dummies.rate for sample in self.samples), list[np.ndarray]()
        # With many groups, each digit costs a hundred times the work.
        finest = 0.08 if sum(len(sample.tried) for sample in self.samples) > MOST_STRATA else 0.0015
        while True:
            objective, count = self._objective(), self._n_dummies
            room = min(MOST_DUMMIES / count, MOST_VALUES / max(sum(s.rows.size for s in self.samples), 1))
            try:
                start, self.information = objective.maximise(start)
            except Unbounded as unbounded:
                if count < enough and room >= 2:
                    self._refine(min(8, room, 1.5 * enough / count))
                else:
                    self._give_up_a_weight(unbounded.direction)
                    start, scaled_errors = self._start(), []
                continue
            # Pooled over the refinements, so that blocks which agree by luck do not end them early.
            inverse = np.linalg.inv(self.information)
            scaled_errors.append(self._errors(objective, start, inverse) * count**rate)
            errors = np.sqrt(np.mean(np.square(scaled_errors[-2:]), axis=0)) / count**rate
            self.error, self.value_error = errors[:-1], float(errors[-1])
            spread = np.sqrt(inverse.diagonal())  # weights have any unit, so the tolerance follows this
            need = (self.error / np.clip(TOLERANCE, finest * spread, 0.1 * spread)).max(initial=0) ** (
                1 / rate
            )
            affordable = max(VALUE_DUMMIES, VALUE_PER_POINT * self.n_used) / count / 1.5
            need = max(need, compared * min((self.value_error / VALUE_TOLERANCE) ** (1 / rate), affordable))
            if need <= 1 or room < 1.5:
                break
            self._refine(min(max(1.2 * need, 1.5), 16, room))
        self.unknowns.weights[self.places >= 0] = start[self.places[self.places >= 0]]

    @property
    def _n_dummies(self) -> int:
        return sum(sample.n_dummies for sample in self.samples)

    def _refine(self, factor: float) -> None:
        for sample in self.samples:
            sample.refine(factor * sample.n_dummies, self.unknowns.constraints)

    def _start(self) -> np.ndarray:
        """The better of the model's weights and none at all, each with an intensity that suits it."""
        unknowns, places, objective, starts = self.unknowns, self.places, self._objective(), []
        level = unknowns.vector(unknowns.level, places)
        for guess in np.zeros(len(level)), np.where(level, 0, unknowns.vector(unknowns.weights, places)):
            for sample, (part, at) in zip(self.samples, objective.parts, strict=True):
                if not 0 < (total := part.expected(guess[at]).sum()) < math.inf:
                    break
                guess[at] += level[at] * math.log(total / len(sample.used))
            else:
                starts.append(guess)
        return max(starts, key=objective.value, default=np.zeros(len(level)))

    def _errors(self, objective: Sum, weights: np.ndarray, inverse: np.ndarray) -> np.ndarray:
        """The quadrature's standard error in each weight, and then in the value."""
        variances = np.zeros(len(weights) + 1)
        for sample, (part, at) in zip(self.samples, objective.parts, strict=True):
            old, expected = len(part.rows) - len(sample.blocks), part.expected(weights[at])
            rows, cuts = part.centred(expected), old + np.searchsorted(sample.blocks, np.arange(BLOCKS + 1))
            blocks = list(map(slice, cuts[:-1], cuts[1:]))
            shifts = np.array([expected[block] @ rows[block] for block in blocks]) @ inverse[at]
            shifts = np.column_stack([shifts, [expected[block].sum() for block in blocks]])
            share = sample.block_size / sample.n_dummies
            variances += shifts.var(0, ddof=1) * share ** (2 * sample.dummies.rate - 2)
        return np.sqrt(variances)

    def _give_up_a_weight(self, direction: np.ndarray) -> None:
        """Of a term with several, as for a rare type: that statistic is switched off, and the rest go on."""
        unknowns, places = self.unknowns, self.places
        moved = np.where(places >= 0, np.abs(direction)[places], 0).max(0) * ~unknowns.level
        tried = np.concatenate([sample.rows[:CHUNK] for sample in self.samples])
        column = (moved * np.abs(tried).max(0)).argmax()
        for _, span in unknowns.spans:
            if span.start <= column < span.stop and (unknowns.free[0, span].sum() == 1 or not moved[column]):
                raise NoEstimate(
                    f"no finite estimate exists: the pseudolikelihood rises without limit with the weight of "
                    f"'{unknowns.names[column]}'; "
                    "try a shorter reach, a --profile over it, or a smaller --border"
                )
        unknowns.free[:, column], unknowns.weights[:, column] = False, 0

    def _conclude(self) -> None:
        """Keep what is needed of the rows, and free them."""
        self.value, self.crowding, self.means = 0.0, [], []
        best = self.unknowns.vector(self.unknowns.weights, self.places)
        for k, (sample, (part, at)) in enumerate(zip(self.samples, self._objective().parts, strict=True)):
            expected = part.expected(best[at])
            self.value -= energies(sample.observed, self.weights_of_places(k)).sum() + expected.sum()
            if isinstance(part, Conditional):
                self.crowding.append(part.totals(best[at]))
                self.means.append(part.means(expected))
                self.value += _best_level(sample) - part.sizes @ np.log(self.crowding[k] * sample.area)
        self.bounds = {}
        for column in np.flatnonzero(self.unknowns.boundary.any(0)).tolist():
            among = np.flatnonzero(self.unknowns.boundary[:, column]).tolist()
            for replicates in [[k] for k in among] if self.unknowns.level[column] else [among]:
                self.bounds[replicates[0], column] = self._bound(replicates, column)
        for sample in self.samples:
            sample.forget_rows()

    def intensities(
        self, k: int, rows: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Of trial objects in pattern k, against the law by which they got their marks."""
        factors = np.exp(-energies(rows, self.weights_of_places(k) if weights is None else weights))
        if not self.conditional:
            return factors
        return factors * len(self.samples[k].used) / self.samples[k].area / self.crowding[k][groups]

    def _bound(self, replicates: Sequence[int], column: int) -> float:
        """The weight at which it becomes unlikely to see none of what it counts, given the others."""
        from scipy.optimize import brentq

        pieces = []
        for k in replicates:
            sample, weights = self.samples[k], self.weights_of_places(k)
            sign, weights[column], at = np.sign(weights[column]), 0, sample.rows[:, column] != 0
            mass = sample.counts[at] * sample.edge.region.area / sample.n_dummies
            mass *= self.intensities(k, sample.rows[at], sample.groups[at], weights)
            pieces.append((mass[mass > 0], np.abs(sample.rows[at, column])[mass > 0]))
        mass, values = map(np.concatenate, zip(*pieces, strict=True))
        mass /= 1 if self.unknowns.unary[column] else 2  # a pair counts twice
        if not len(mass):
            return -sign * math.inf
        far = (abs(math.log(mass.sum() / UNSEEN)) + 1) / values.min()
        return sign * brentq(lambda w: np.logaddexp.reduce(np.log(mass / UNSEEN) - w * values), -far, far)


def _has_unknown_law(scene: Scene, unknowns: Unknowns) -> bool:
    """A rate for each type is the whole law of `type`. With a level held, the user vouches for the law."""
    varied = {name for name, mark in scene.model.object.marks().items() if np.ptp(ends(mark)) > 0}
    by_type = any(isinstance(term, Intensity) and term.indexed for term in scene.model.energy)
    return bool(varied - ({"type"} if by_type else set())) and not (unknowns.held & unknowns.level).any()


def _switched_on(scene: Scene, unknowns: Unknowns) -> Scene:
    """A weight of 0 switches a term off, but here it may be only a first guess."""
    terms = [t if t.weight or not unknowns.free[0, span].any() else t(weight=1) for t, span in spans(scene)]
    return scene.altered(energy=terms)


def _best_level(sample: Quadrature) -> float:
    """What a free rate for each category adds, so that the value is that of a fit which has such rates."""
    categories = sample.scene.model.object.record_layout.categories()
    objects = sample.pattern.objects[sample.used]
    sizes = (
        np.unique(objects[list(categories)], return_counts=True)[1]
        if categories
        else np.array([len(objects)])
    )
    return float(sizes @ np.log(sizes * math.prod(mark.count for mark in categories.values())))
