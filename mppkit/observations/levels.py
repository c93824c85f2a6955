"""A level of noise that varies from place to place, and its exact update."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

LEVEL_SIGMA = 0.6  # of each coefficient, a priori
GAP_UNIT = 3.0  # so that the same prior suits the coefficient of a missing past


def _hats(count: int, spacing: float) -> Any:
    """(points, knots): straight lines between knots that are at most `spacing` points apart."""
    from scipy.sparse import csr_array

    if count <= spacing:
        return csr_array(np.ones((count, 1)))
    gaps = math.ceil(count / spacing)
    return csr_array((1 - np.abs(np.linspace(0, gaps, count)[:, None] - np.arange(gaps + 1))).clip(0))


def _along_axes(matrices: list[Any], values: np.ndarray) -> np.ndarray:
    """By sparse matrices: dense ones would be mostly zeros, and their threads would only wait."""
    for matrix in matrices:  # each turns the first axis into the last
        values = (matrix @ values.reshape(len(values), -1)).T.reshape(*values.shape[1:], -1)
    return values


class Levels:
    """The log of the level runs straight between knots, and rises where a point's past is missing.

    The coefficients are that rise, and then the knots' values. With no `spacing` there are no knots.
    """

    def __init__(self, shape: tuple[int, ...], spacing: float | None, missing_past: np.ndarray) -> None:
        self._shape, self._missing_past = shape, GAP_UNIT * missing_past
        self._hats = [_hats(side, spacing) for side in shape] if spacing else []
        self._knots = tuple(hats.shape[1] for hats in self._hats) or (0,)
        self._touched = [(hats > 0).T.astype(float) for hats in self._hats]
        self.size = 1 + math.prod(self._knots)
        self._turns = [*self._steps_by_turn()]

    def _steps_by_turn(self) -> Iterator[np.ndarray]:
        """The rise alone, and then every other knot along each axis, since those share no point."""
        steps = np.zeros(self.size)
        steps[0] = 1 / math.sqrt(1 + np.vdot(self._missing_past, self._missing_past))
        yield steps
        if not self._hats:
            return
        errors = 1 / np.sqrt(1 + 2 * _along_axes([hats.T**2 for hats in self._hats], np.ones(self._shape)))
        for firsts in itertools.product(*(range(min(count, 2)) for count in self._knots)):
            steps, chosen = np.zeros(self.size), tuple(np.s_[first::2] for first in firsts)
            steps[1:].reshape(self._knots)[chosen] = errors[chosen]
            yield steps

    def _logs(self, coefficients: np.ndarray) -> np.ndarray:
        logs = coefficients[0] * self._missing_past
        if self._hats:
            logs = logs + _along_axes(self._hats, coefficients[1:].reshape(self._knots))
        return logs

    def squares(self, coefficients: np.ndarray) -> np.ndarray:
        return np.exp(2 * self._logs(coefficients))

    def rescale(self, coefficients: np.ndarray, excesses: np.ndarray) -> None:
        """A step towards the likeliest knots, given by how much each point's squared score exceeds 1."""
        if self._hats:
            sides = [hats.T for hats in self._hats]
            counts = _along_axes(sides, np.ones(self._shape)) + LEVEL_SIGMA**-2
            coefficients[1:] += np.log1p(_along_axes(sides, excesses) / counts).ravel() / 2

    def update(
        self, coefficients: np.ndarray, log_densities: Callable[[], np.ndarray], random: np.random.Generator
    ) -> None:
        """A Metropolis step for each. `log_densities` gives the points' at the coefficients as they are."""
        present = log_densities()
        for steps in self._turns:
            old = coefficients.copy()
            coefficients += steps * random.standard_normal(self.size) * random.uniform(1, 3, self.size)
            gains = log_densities() - present
            odds = (old**2 - coefficients**2) / (2 * LEVEL_SIGMA**2)
            odds += np.r_[gains.sum(), _along_axes(self._touched, gains).ravel() if self._hats else []]
            coefficients[:] = np.where(np.log(random.random(self.size)) < odds, coefficients, old)
            present = np.where(self._logs(coefficients != old) > 0, present + gains, present)
