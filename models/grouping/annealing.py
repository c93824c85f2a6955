"""The search for Iclust's best partition: deterministic annealing, in stages that can be resumed."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

import mppkit as mpp
from mppkit.models.grouping.ascent import Partition, Terms, affinity, climb
from mppkit.models.grouping.moments import Moments
from mppkit.models.grouping.moves import instabilities, merge, split

LOOSE = 3e-3  # the tolerance of equation 4 on the way, where only the outline of a partition matters
LOOSE_STEPS = 25
GAIN = 1e-5  # what a change of clusters must add to the objective
CHALLENGERS = 4  # random starts find what no one split leads to, such as a ring of clusters turned
PILOT = 2000  # a larger set anneals on so many of its elements, and settles on all

# A search yields after every step: a partition that it adopts, or None while it only tries one.
Steps = Generator[Partition | None, None, Partition]


@dataclass
class Search:
    """One chain. `stage` and `logits` are its whole state, and change only between stages."""

    terms: Terms
    size: int
    clusters: int
    temperatures: Sequence[float]
    seed: Sequence[int]
    anneal: bool = True
    tolerance: float = 1e-10
    max_steps: int = 2000
    stage: int = 0
    logits: np.ndarray = field(default_factory=lambda: np.zeros((1, 0)))

    @property
    def stages(self) -> int:
        return len(self.temperatures) + 1 if self.anneal else 1

    def steps(self) -> Iterator[Partition | None]:
        """Run the stages that are left. The last one settles all elements at the final temperature."""
        elements, pilot_terms = self._pilot()
        while self.stage < self.stages:
            rng = np.random.default_rng([*self.seed, self.stage])
            if self.stage == self.stages - 1:
                partition = yield from self._settle(rng)
            else:
                temperature = self.temperatures[self.stage]
                logits = self.logits if self.stage else np.zeros((1, len(elements)))
                cooling = self._cool(Partition.of(pilot_terms, temperature, logits), rng)
                # A pilot's objective cannot be compared with the whole set's at the same temperature.
                if pilot_terms is not self.terms and temperature == self.temperatures[-1]:
                    cooling = _unrecorded(cooling)
                partition = yield from cooling
            self.logits = partition.log_membership
            self.stage += 1

    def _pilot(self) -> tuple[np.ndarray, Terms]:
        """Choose the elements and the terms to anneal on: a sample and rougher routes, if all have them."""
        smooth = [(weight, route) for weight, route in self.terms if isinstance(route, Moments)]
        if not self.anneal or len(smooth) < len(self.terms):
            return np.arange(self.size), self.terms
        elements = self._pilot_elements()
        return elements, [(weight, route.sketch(elements)) for weight, route in smooth]

    def _pilot_elements(self) -> np.ndarray:
        return np.sort(np.random.default_rng(self.seed).permutation(self.size)[:PILOT])

    def _cool(self, partition: Partition, rng: np.random.Generator) -> Steps:
        """Follow the partition to this temperature, and split its unstable clusters."""
        partition = yield from _relax(partition)
        last = self.stage == len(self.temperatures) - 1
        while last or len(partition.share) < self.clusters:
            better = yield from _unrecorded(self._improve(partition, rng, last))
            if better is partition:
                break
            partition = better
            yield partition
        return partition

    def _improve(self, partition: Partition, rng: np.random.Generator, thorough: bool) -> Steps:
        """Find the first split that pays, with a merger elsewhere if no cluster is to spare.

        If `thorough`, stable clusters and random starts are tried too. If nothing pays, the partition stays.
        """
        critical, directions = instabilities(partition, rng)
        excess = critical - partition.temperature
        enough = partition.objective + GAIN
        for cluster in np.argsort(-partition.share * excess):
            if self.clusters == 1 or (excess[cluster] <= 0 and not thorough):
                break
            trial = yield from _relax(split(partition, cluster, directions[cluster]))
            if trial.objective > enough and len(trial.share) > self.clusters:
                trial = yield from _relax(merge(trial, spare_last_pair=True))
            if trial.objective > enough and trial.trusted:
                return trial
        if thorough:
            size = partition.membership.shape[1]
            for _ in range(CHALLENGERS):
                trial = yield from _relax(partition.moved(self._random(size, rng)))
                if trial.objective > enough and trial.trusted:
                    return trial
        return partition

    def _random(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return np.log(rng.dirichlet(np.ones(self.clusters), size).T)

    def _settle(self, rng: np.random.Generator) -> Steps:
        start = self.current() if self.anneal else self._at_end(self._random(self.size, rng))
        settled = yield from _relax(start, self.tolerance, self.max_steps)
        if not settled.trusted:
            raise mpp.InputError(
                "the sample of tuples is too thin for clusters this small: lower the order or the clusters"
            )
        return settled

    def current(self) -> Partition:
        """Give the partition of all elements after the last whole stage, at the final temperature."""
        if self.logits.shape[1] in (0, self.size):
            return self._at_end(self.logits if self.stage else np.zeros((1, self.size)))
        # Equation 4 for every element, with clusters made of the pilot's elements.
        membership = np.exp(self.logits)
        within = np.zeros((len(membership), self.size))
        within[:, self._pilot_elements()] = membership / membership.sum(axis=1, keepdims=True)
        affinities, _ = affinity(self.terms, within)
        log_share = np.log(membership.mean(axis=1, keepdims=True))
        return self._at_end(log_share + affinities / self.temperatures[-1])

    def _at_end(self, logits: np.ndarray) -> Partition:
        return Partition.of(self.terms, self.temperatures[-1], logits)


def _relax(partition: Partition, tolerance: float = LOOSE, max_steps: int = LOOSE_STEPS) -> Steps:
    """Climb from a partition, and return the last one that is reached."""
    yield partition
    best = partition
    for best in climb(partition, tolerance, max_steps):
        yield best
    return best


def _unrecorded(steps: Steps) -> Steps:
    """Take the same steps, but yield None for each."""
    try:
        while True:
            next(steps)
            yield None
    except StopIteration as finished:
        return finished.value
