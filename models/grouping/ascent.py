"""Iclust's objective (equation 1), its update (equation 4), and a climb that never descends.

Memberships are held as logarithms, clusters by elements, so that no cluster underflows to nothing.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mppkit.models.grouping.routes import Route

ROUNDING = 2e-14
FEWEST_TUPLES = 4
MEMORY = 6  # past steps from which the climb estimates the curvature
FLOOR = -200.0  # memberships stay above exp(FLOOR), and their products clear of slow subnormal numbers

Terms = Sequence[tuple[float, Route]]  # the similarity is the weighted sum of these


def normalise(logits: np.ndarray, axis: int = 0) -> np.ndarray:
    shifted = np.maximum(logits - logits.max(axis, keepdims=True), FLOOR)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def affinity(terms: Terms, within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """r s(C; i) - (r - 1) s(C) summed over the terms, and each term's s(C)."""
    within = np.where(np.abs(within) < 1e-30, 0, within)
    total, cohesions = np.zeros_like(within), []
    for weight, route in terms:
        expected = route.expected(within)
        cohesions.append(np.einsum("ci,ci->c", within, expected))
        total += weight * (route.order * expected - (route.order - 1) * cohesions[-1][:, None])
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
        pull, cohesions = affinity(terms, membership / membership.sum(axis=1, keepdims=True))
        return cls(terms, temperature, log_membership, membership, share, pull, cohesions @ share)

    def moved(self, logits: np.ndarray) -> "Partition":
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
        """The share of an element's tuples that lie within the narrowest cluster."""
        breadth = (self.share**2 / np.square(self.membership).mean(axis=1)).min()
        return float(breadth ** (route.order - 1)) if route.sample else 1.0

    @property
    def error(self) -> float:
        """The error of s(C; i) in the cluster where it is largest."""
        return sum(abs(w) * route.error / np.sqrt(self._thinning(route)) for w, route in self.terms)

    @property
    def trusted(self) -> bool:
        """False if a cluster is so narrow that a few sampled tuples make up its similarity."""
        return all(r.sample * self._thinning(r) >= FEWEST_TUPLES for _, r in self.terms if r.sample)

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
        centred = direction - (self.membership * direction).sum(axis=0)
        return float(np.vdot(self.membership * self.gradient, centred))

    @cached_property
    def change(self) -> float:
        """The most that equation 4 would change a membership."""
        return float(np.abs(np.exp(self.update) - self.membership).max())


def climb(partition: Partition, tolerance: float, max_steps: int) -> Iterator[Partition]:
    """Ever better partitions, until equation 4 would change no membership by more than `tolerance`.

    Equation 4 is a unit step along the objective's natural gradient, and overshoots. This is L-BFGS
    in the same (Fisher) metric. The objective is flat to rounding long before the memberships settle,
    and from then on the slopes at a step's two ends tell whether it climbs.
    """
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MEMORY)
    for _ in range(max_steps):
        if partition.change <= tolerance:
            return
        better = _search(partition, _quasi_newton(partition, history), 3) if history else None
        if better is None:
            history.clear()
            better = _search(partition, partition.gradient, 20)
        if better is None:
            return
        history.append(
            (better.log_membership - partition.log_membership, partition.gradient - better.gradient)
        )
        partition = better
        yield partition


def _search(partition: Partition, direction: np.ndarray, tries: int) -> Partition | None:
    rounding = ROUNDING * max(1.0, abs(partition.similarity), partition.temperature)
    for attempt in range(tries):
        trial = partition.moved(partition.log_membership + direction / 3**attempt)
        gain = trial.objective - partition.objective
        if gain > rounding or (
            gain >= -rounding and partition.slope(direction) + trial.slope(direction) >= 0
        ):
            return trial
    return None


def _quasi_newton(partition: Partition, history: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The two-loop recursion, on coefficients of the past steps, their turns and the gradient."""
    vectors = np.array([*(vector for pair in history for vector in pair), partition.gradient])
    vectors -= np.einsum("vci,ci->vi", vectors, partition.membership)[:, None]
    weighted = (vectors * np.sqrt(partition.membership)).reshape(len(vectors), -1)
    inner = weighted @ weighted.T
    steps = [s for s in range(0, len(inner) - 1, 2) if inner[s, s + 1] > 1e-8 * inner[s, s]]
    mix = np.zeros(len(inner))
    mix[-1] = 1
    taken = {}
    for s in reversed(steps):
        taken[s] = inner[s] @ mix / inner[s, s + 1]
        mix[s + 1] -= taken[s]
    for s in steps[-1:]:  # small clusters are stiff, and want less than a unit step
        mix *= min(1.0, inner[s, s + 1] / inner[s + 1, s + 1])
    for s in steps:
        mix[s] += taken[s] - inner[s + 1] @ mix / inner[s, s + 1]
    return np.tensordot(mix, vectors, 1)
