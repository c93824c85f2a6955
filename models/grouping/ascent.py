"""Iclust's objective (equation 1), its update (equation 4), and a climb that never descends.

The notation is that of Bai, Luo, Zou and Zhao. P(C | i) is element i's membership of cluster C, and P(i | C),
which is `within` in the code, is its share of that cluster. s(C; i) is the mean similarity of i with r - 1
members of C, and s(C) the mean of that over the members. The objective is <s> - T I(C; i).

Memberships are held as logarithms, clusters by elements, so that no cluster underflows to nothing.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mppkit.models.grouping.routes import Route

ROUNDING = 2e-14
FEWEST_TUPLES = 4  # sampled tuples that must tie an element to the narrowest cluster
MEMORY = 6  # past steps from which the climb estimates the curvature
FLOOR = -200.0  # memberships stay above exp(FLOOR), and their products clear of slow subnormal numbers

Terms = Sequence[tuple[float, Route]]  # the similarity is the weighted sum of these


def normalise(logits: np.ndarray, axis: int = 0) -> np.ndarray:
    """Shift logarithms so that their exponentials add up to 1."""
    shifted = np.maximum(logits - logits.max(axis, keepdims=True), FLOOR)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def affinity(terms: Terms, within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give r s(C; i) - (r - 1) s(C) summed over the terms, and each term's s(C)."""
    within = np.where(np.abs(within) < 1e-30, 0, within)
    total = np.zeros_like(within)
    cohesions = []
    for weight, route in terms:
        expected = route.expected(within)
        cohesion = np.einsum("ci,ci->c", within, expected)
        total += weight * (route.order * expected - (route.order - 1) * cohesion[:, None])
        cohesions.append(cohesion)
    return total, np.array(cohesions)


@dataclass(frozen=True)
class Partition:
    """A soft partition at a temperature, with all that one sweep tells of it."""

    terms: Terms
    temperature: float
    log_membership: np.ndarray
    membership: np.ndarray
    share: np.ndarray  # P(C)
    affinity: np.ndarray
    similarities: np.ndarray  # each term's <s>

    @classmethod
    def of(cls, terms: Terms, temperature: float, logits: np.ndarray) -> "Partition":
        log_membership = normalise(logits)
        membership = np.exp(log_membership)
        share = membership.mean(axis=1)
        affinities, cohesions = affinity(terms, membership / membership.sum(axis=1, keepdims=True))
        return cls(terms, temperature, log_membership, membership, share, affinities, cohesions @ share)

    def moved(self, logits: np.ndarray) -> "Partition":
        """Make the partition with other memberships, at the same temperature."""
        return self.of(self.terms, self.temperature, logits)

    @cached_property
    def similarity(self) -> float:
        return float(np.dot([weight for weight, _ in self.terms], self.similarities))

    @cached_property
    def entropy(self) -> float:
        return float(-self.share @ np.log(self.share))

    @cached_property
    def information(self) -> float:
        return self.entropy + float((self.membership * self.log_membership).sum(axis=0).mean())

    @cached_property
    def objective(self) -> float:
        return self.similarity - self.temperature * self.information

    def _thinning(self, route: Route) -> float:
        """Give the share of an element's sampled tuples that lie within the narrowest cluster."""
        if not route.sample:
            return 1.0
        breadth = (self.share**2 / np.square(self.membership).mean(axis=1)).min()
        return float(breadth ** (route.order - 1))

    @property
    def error(self) -> float:
        """The error of s(C; i) in the cluster where it is largest."""
        return sum(abs(weight) * route.error / np.sqrt(self._thinning(route)) for weight, route in self.terms)

    @property
    def trusted(self) -> bool:
        """False if a cluster is so narrow that a few sampled tuples make up its similarity."""
        sampled = [route for _, route in self.terms if route.sample]
        return all(route.sample * self._thinning(route) >= FEWEST_TUPLES for route in sampled)

    @cached_property
    def logits(self) -> np.ndarray:
        """The logarithm of equation 4's numerator."""
        return np.log(self.share)[:, None] + self.affinity / self.temperature

    @cached_property
    def update(self) -> np.ndarray:
        """The log memberships after equation 4, undamped."""
        return normalise(self.logits)

    @cached_property
    def gradient(self) -> np.ndarray:
        """The objective's natural gradient in the log memberships, over the temperature."""
        return self.update - self.log_membership

    def slope(self, direction: np.ndarray) -> float:
        """Give a positive multiple of the objective's derivative along a direction of log memberships."""
        centred = direction - (self.membership * direction).sum(axis=0)
        return float(np.vdot(self.membership * self.gradient, centred))

    @cached_property
    def change(self) -> float:
        """The most that equation 4 would change a membership."""
        return float(np.abs(np.exp(self.update) - self.membership).max())


def climb(partition: Partition, tolerance: float, max_steps: int) -> Iterator[Partition]:
    """Yield ever better partitions, until equation 4 would change no membership by more than `tolerance`.

    Equation 4 is a unit step along the objective's natural gradient, and overshoots. This is L-BFGS
    in the same (Fisher) metric. The objective is flat to rounding long before the memberships settle,
    and from then on the slopes at a step's two ends tell whether it climbs.
    """
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MEMORY)
    for _ in range(max_steps):
        if partition.change <= tolerance:
            return
        better = None
        if history:
            better = _line_search(partition, _quasi_newton(partition, history), tries=3)
        if better is None:
            history.clear()
            better = _line_search(partition, partition.gradient, tries=20)
        if better is None:
            return
        step = better.log_membership - partition.log_membership
        gradient_fall = partition.gradient - better.gradient
        history.append((step, gradient_fall))
        partition = better
        yield partition


def _line_search(partition: Partition, direction: np.ndarray, tries: int) -> Partition | None:
    """Try ever shorter steps in a direction, and give the first that climbs."""
    rounding = ROUNDING * max(1.0, abs(partition.similarity), partition.temperature)
    for attempt in range(tries):
        trial = partition.moved(partition.log_membership + direction / 3**attempt)
        gain = trial.objective - partition.objective
        if gain > rounding:
            return trial
        if gain >= -rounding and partition.slope(direction) + trial.slope(direction) >= 0:
            return trial
    return None


def _quasi_newton(partition: Partition, history: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Give L-BFGS's direction, by the two-loop recursion.

    The direction is a mix of the vectors: each past step, the fall of the gradient over that step, and last
    the gradient. So the recursion needs only the mix's coefficients and the vectors' inner products.
    """
    vectors = np.array([*(vector for pair in history for vector in pair), partition.gradient])
    vectors -= np.einsum("vci,ci->vi", vectors, partition.membership)[:, None]
    weighted = (vectors * np.sqrt(partition.membership)).reshape(len(vectors), -1)
    inner = weighted @ weighted.T
    # Vector s is a step and s + 1 its fall of the gradient. Only steps with a positive curvature are used.
    steps = [s for s in range(0, len(inner) - 1, 2) if inner[s, s + 1] > 1e-8 * inner[s, s]]
    mix = np.zeros(len(inner))
    mix[-1] = 1
    taken = {}
    for s in reversed(steps):
        taken[s] = inner[s] @ mix / inner[s, s + 1]
        mix[s + 1] -= taken[s]
    if steps:  # small clusters are stiff, and want less than a unit step
        latest = steps[-1]
        mix *= min(1.0, inner[latest, latest + 1] / inner[latest + 1, latest + 1])
    for s in steps:
        mix[s] += taken[s] - inner[s + 1] @ mix / inner[s, s + 1]
    return np.tensordot(mix, vectors, 1)
