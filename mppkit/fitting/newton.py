"""Maximising the log pseudolikelihood, -w . observed - sum of mass exp(-w . row), which is concave in w."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mppkit.fitting.dummies import CHUNK

MOST_STEPS = 60
SETTLED = 1e-4  # the largest change of an energy in the last step; the error left is about its square
FLAT = 1e-14


class Unbounded(Exception):
    """There is no maximum: the objective keeps rising along `direction`."""

    def __init__(self, direction: np.ndarray) -> None:
        self.direction = direction


@dataclass(frozen=True)
class Objective:
    """That of one pattern."""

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
        """The rows, less whatever of them says nothing about the weights."""
        return self.rows

    def information(self, expected: np.ndarray) -> np.ndarray:
        """Minus the Hessian."""
        return squares(self.centred(expected), expected)


@dataclass(frozen=True)
class Conditional(Objective):
    """Rows come in `groups`, each with the intensity at which it accounts for as many objects as its size."""

    groups: np.ndarray
    sizes: np.ndarray

    def totals(self, weights: np.ndarray) -> np.ndarray:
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

        return (
            csc_array((expected, self.groups, np.arange(len(expected) + 1))) @ self.rows / self.sizes[:, None]
        )

    def centred(self, expected: np.ndarray) -> np.ndarray:
        return self.rows - self.means(expected)[self.groups]


def squares(rows: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The sum of mass row row^T."""
    total = np.zeros((rows.shape[1],) * 2)
    for start in range(0, len(mass), CHUNK):
        scaled = rows[start : start + CHUNK] * np.sqrt(mass[start : start + CHUNK, None])
        total += scaled.T @ scaled
    return total


@dataclass(frozen=True)
class Sum:
    """Of the patterns' objectives, each with the places of its weights among them all."""

    parts: Sequence[tuple[Objective, np.ndarray]]

    def value(self, weights: np.ndarray) -> float:
        return sum(part.value(weights[at]) for part, at in self.parts)

    def maximise(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best weights and the information there, by Newton's method."""
        weights = start
        for _ in range(MOST_STEPS):
            slope, information = np.zeros(len(start)), np.zeros((len(start),) * 2)
            expected = [part.expected(weights[at]) for part, at in self.parts]
            for (part, at), counts in zip(self.parts, expected, strict=True):
                slope[at] += counts @ part.rows - part.observed
                information[np.ix_(at, at)] += part.information(counts)
            if flat_direction(information) is not None:
                break
            step = np.linalg.solve(information, slope)
            moves = zip(self.parts, expected, strict=True)
            if all(np.abs(part.rows @ step[at])[counts > 0].max() < SETTLED for (part, at), counts in moves):
                return weights + step, information
            weights = weights + self._length(weights, step) * step
        raise Unbounded(weights - start)

    def _length(self, weights: np.ndarray, step: np.ndarray) -> float:
        """How far to go along a step: back if it overshoots, further while that pays."""
        length, here = 1.0, self.value(weights)
        best = self.value(weights + step)
        while not best >= here - 1e-12 * abs(here) and length > 1e-300:
            length /= 4
            best = self.value(weights + length * step)
        while 1 <= length < 16 and (further := self.value(weights + 2 * length * step)) > best:
            length, best = 2 * length, further
        return length


def flat_direction(information: np.ndarray) -> np.ndarray | None:
    """A direction in which the matrix is singular, with each weight in its natural unit, or None."""
    if not len(information):
        return None
    units = np.sqrt(information.diagonal())
    if (degenerate := ~((units > 1e-100) & (units < 1e100))).any():
        return degenerate.astype(float)
    values, vectors = np.linalg.eigh(information / np.outer(units, units))
    return vectors[:, 0] if values[0] < FLAT * values[-1] else None
