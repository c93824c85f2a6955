"""A level of noise that varies from place to place, and its exact update."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LEVEL_SIGMA = 0.6  # the prior sd of each coefficient
GAP_UNIT = 3.0  # so that the same prior suits the coefficient of a missing past


def _hats(count: int, spacing: float) -> "csr_array":
    """Return the matrix (points, knots) that interpolates between knots at most `spacing` points apart."""
    from scipy.sparse import csr_array

    if count <= spacing:
        return csr_array(np.ones((count, 1)))
    gaps = math.ceil(count / spacing)
    distances = np.abs(np.linspace(0, gaps, count)[:, None] - np.arange(gaps + 1))
    return csr_array((1 - distances).clip(0))


def _along_axes(matrices: list["csr_array"], values: np.ndarray) -> np.ndarray:
    """Apply one matrix along each axis. They are sparse, since dense ones would start idle threads."""
    for matrix in matrices:  # each turns the first axis into the last
        product = matrix @ values.reshape(len(values), -1)
        values = product.T.reshape(*values.shape[1:], -1)
    return values


class Levels:
    """The level of the noise. Its log is linear between knots, and rises where a point's past is missing.

    The coefficients are that rise, and then the values at the knots. With no `spacing` there are no knots.
    """

    def __init__(self, shape: tuple[int, ...], spacing: float | None, missing_past: np.ndarray) -> None:
        self._shape = shape
        self._missing_past = GAP_UNIT * missing_past
        self._hats = [_hats(side, spacing) for side in shape] if spacing else []
        self._knots = tuple(hats.shape[1] for hats in self._hats) or (0,)
        self._touched = [(hats > 0).T.astype(float) for hats in self._hats]
        self.size = 1 + math.prod(self._knots)
        self._turns = [*self._steps_by_turn()]

    def _steps_by_turn(self) -> Iterator[np.ndarray]:
        """Yield step sizes for groups of coefficients that can be updated at once.

        The rise goes alone. Then come alternate knots along each axis, since those share no point.
        """
        steps = np.zeros(self.size)
        steps[0] = 1 / math.sqrt(1 + np.vdot(self._missing_past, self._missing_past))
        yield steps
        if not self._hats:
            return
        errors = 1 / np.sqrt(1 + 2 * _along_axes([hats.T**2 for hats in self._hats], np.ones(self._shape)))
        for firsts in itertools.product(*(range(min(count, 2)) for count in self._knots)):
            steps = np.zeros(self.size)
            chosen = tuple(np.s_[first::2] for first in firsts)
            steps[1:].reshape(self._knots)[chosen] = errors[chosen]
            yield steps

    def _logs(self, coefficients: np.ndarray) -> np.ndarray:
        logs = coefficients[0] * self._missing_past
        if self._hats:
            logs = logs + _along_axes(self._hats, coefficients[1:].reshape(self._knots))
        return logs

    def squares(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the squared level at each point."""
        return np.exp(2 * self._logs(coefficients))

    def rescale(self, coefficients: np.ndarray, excesses: np.ndarray) -> None:
        """Step towards the likeliest knots. `excesses` are the points' squared scores, minus 1."""
        if self._hats:
            sides = [hats.T for hats in self._hats]
            counts = _along_axes(sides, np.ones(self._shape)) + LEVEL_SIGMA**-2
            coefficients[1:] += np.log1p(_along_axes(sides, excesses) / counts).ravel() / 2

    def update(
        self, coefficients: np.ndarray, log_densities: Callable[[], np.ndarray], random: np.random.Generator
    ) -> None:
        """Make a Metropolis step for each coefficient.

        `log_densities()` must give the points' log densities at the present coefficients.
        """
        present = log_densities()
        for steps in self._turns:
            old = coefficients.copy()
            coefficients += steps * random.standard_normal(self.size) * random.uniform(1, 3, self.size)
            gains = log_densities() - present
            log_ratios = (old**2 - coefficients**2) / (2 * LEVEL_SIGMA**2)
            log_ratios[0] += gains.sum()
            if self._hats:
                log_ratios[1:] += _along_axes(self._touched, gains).ravel()
            is_accepted = np.log(random.random(self.size)) < log_ratios
            coefficients[:] = np.where(is_accepted, coefficients, old)
            has_changed = self._logs(coefficients != old) > 0
            present = np.where(has_changed, present + gains, present)
