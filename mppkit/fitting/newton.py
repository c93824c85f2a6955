"""Newton's method for the log pseudolikelihood.

With weights w, that is -w . observed - sum of mass exp(-w . row), which is concave.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mppkit.fitting.dummies import chunks

MOST_STEPS = 60
SETTLED = 1e-4  # the largest change of an energy in the last step; the error left is about its square
FLAT = 1e-14  # the ratio of eigenvalues below which a matrix counts as singular
LONGEST_STEP = 16  # in Newton steps


class Unbounded(Exception):
    """There is no maximum: the objective keeps rising along `direction`."""

    def __init__(self, direction: np.ndarray) -> None:
        self.direction = direction


@dataclass(frozen=True)
class Objective:
    """The log pseudolikelihood of one pattern.

    Attributes:
        observed: the sum of what each observed object adds to the statistics.
        rows: what each dummy point would add.
        mass: the quadrature's weight for each row.
    """

    observed: np.ndarray
    rows: np.ndarray
    mass: np.ndarray

    def expected(self, weights: np.ndarray) -> np.ndarray:
        """The number of objects that each row accounts for."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.mass * np.exp(self.rows @ -weights)

    def value(self, weights: np.ndarray) -> float:
        with np.errstate(over="ignore"):
            return float(-weights @ self.observed - self.expected(weights).sum())

    def centred(self, expected: np.ndarray) -> np.ndarray:
        """The rows, less any part of them that says nothing about the weights."""
        return self.rows

    def information(self, expected: np.ndarray) -> np.ndarray:
        """Minus the Hessian."""
        return weighted_gram(self.centred(expected), expected)


@dataclass(frozen=True)
class Conditional(Objective):
    """The log pseudolikelihood of one pattern's positions, given their marks.

    Each group of marks has its own intensity, at which it accounts for as many objects as were observed.

    Attributes:
        groups: the group of each row.
        sizes: the number of observed objects in each group.
    """

    groups: np.ndarray
    sizes: np.ndarray

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """Each group's mean factor on the intensity."""
        return np.bincount(self.groups, super().expected(weights))

    def expected(self, weights: np.ndarray) -> np.ndarray:
        factors = super().expected(weights)
        with np.errstate(all="ignore"):
            return factors * (self.sizes / np.bincount(self.groups, factors))[self.groups]

    def value(self, weights: np.ndarray) -> float:
        totals = self.totals(weights)
        if not np.all((totals > 0) & (totals < np.inf)):
            return -np.inf
        return float(-weights @ self.observed - self.sizes @ np.log(totals))

    def means(self, expected: np.ndarray) -> np.ndarray:
        """Each group's mean row."""
        from scipy.sparse import csc_array

        membership = csc_array((expected, self.groups, np.arange(len(expected) + 1)))
        return membership @ self.rows / self.sizes[:, None]

    def centred(self, expected: np.ndarray) -> np.ndarray:
        return self.rows - self.means(expected)[self.groups]


def weighted_gram(rows: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The sum over the rows of mass row row^T."""
    width = rows.shape[1]
    total = np.zeros((width, width))
    for start, stop in chunks(0, len(mass)):
        scaled = rows[start:stop] * np.sqrt(mass[start:stop, None])
        total += scaled.T @ scaled
    return total


@dataclass(frozen=True)
class JointObjective:
    """The sum of the patterns' objectives. Each comes with the indices of its weights among them all."""

    parts: Sequence[tuple[Objective, np.ndarray]]

    def value(self, weights: np.ndarray) -> float:
        return sum(part.value(weights[indices]) for part, indices in self.parts)

    def maximise(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best weights, and the information there."""
        weights = start
        for _ in range(MOST_STEPS):
            expected = [part.expected(weights[indices]) for part, indices in self.parts]
            gradient = np.zeros(len(start))
            information = np.zeros((len(start), len(start)))
            for (part, indices), counts in zip(self.parts, expected, strict=True):
                gradient[indices] += counts @ part.rows - part.observed
                information[np.ix_(indices, indices)] += part.information(counts)
            if flat_direction(information) is not None:
                break
            step = np.linalg.solve(information, gradient)
            if self._is_negligible(step, expected):
                return weights + step, information
            weights = weights + self._step_length(weights, step) * step
        raise Unbounded(weights - start)

    def _is_negligible(self, step: np.ndarray, expected: Sequence[np.ndarray]) -> bool:
        """Whether the step hardly changes the energy of any row that accounts for objects."""
        for (part, indices), counts in zip(self.parts, expected, strict=True):
            changes = np.abs(part.rows @ step[indices])
            if not changes[counts > 0].max() < SETTLED:
                return False
        return True

    def _step_length(self, weights: np.ndarray, step: np.ndarray) -> float:
        """A line search: shorten a step that overshoots, and lengthen one for as long as that pays."""
        length = 1.0
        here = self.value(weights)
        best = self.value(weights + step)
        while not best >= here - 1e-12 * abs(here) and length > 1e-300:
            length /= 4
            best = self.value(weights + length * step)
        while 1 <= length < LONGEST_STEP:
            further = self.value(weights + 2 * length * step)
            if not further > best:
                break
            length *= 2
            best = further
        return length


def flat_direction(information: np.ndarray) -> np.ndarray | None:
    """A direction in which the matrix is singular, with each weight in its natural unit, or None."""
    if not len(information):
        return None
    units = np.sqrt(information.diagonal())
    is_degenerate = ~((units > 1e-100) & (units < 1e100))
    if is_degenerate.any():
        return is_degenerate.astype(float)
    values, vectors = np.linalg.eigh(information / np.outer(units, units))
    return vectors[:, 0] if values[0] < FLAT * values[-1] else None
