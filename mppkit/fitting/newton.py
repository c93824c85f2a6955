"""Maximising the log pseudolikelihood, -w . observed - sum of mass exp(-w . row), which is concave in w."""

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
    observed: np.ndarray
    rows: np.ndarray
    mass: np.ndarray

    def expected(self, weights: np.ndarray) -> np.ndarray:
        """The number of objects that each row accounts for."""
        with np.errstate(over="ignore"):
            return self.mass * np.exp(self.rows @ -weights)

    def value(self, weights: np.ndarray) -> float:
        with np.errstate(over="ignore"):
            return float(-weights @ self.observed - self.expected(weights).sum())

    def information(self, expected: np.ndarray) -> np.ndarray:
        """Minus the Hessian."""
        total = np.zeros((len(self.observed),) * 2)
        for start in range(0, len(expected), CHUNK):
            scaled = self.rows[start : start + CHUNK] * np.sqrt(expected[start : start + CHUNK, None])
            total += scaled.T @ scaled
        return total

    def maximise(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best weights and the inverse of the information there, by Newton's method."""
        weights = start
        for _ in range(MOST_STEPS):
            expected = self.expected(weights)
            information = self.information(expected)
            if flat_direction(information) is not None:
                break
            inverse = np.linalg.inv(information)
            step = inverse @ (expected @ self.rows - self.observed)
            if np.abs(self.rows @ step)[expected > 0].max() < SETTLED:
                return weights + step, inverse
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
    units = np.sqrt(information.diagonal())
    if (degenerate := ~((units > 1e-100) & (units < 1e100))).any():
        return degenerate.astype(float)
    values, vectors = np.linalg.eigh(information / np.outer(units, units))
    return vectors[:, 0] if values[0] < FLAT * values[-1] else None
