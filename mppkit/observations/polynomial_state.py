"""A polynomial baseline that is integrated out, so that objects never have to wait for it to give way.

Its terms are orthonormal over the data points. Under normal noise each then takes up a fixed share of the
residual's projection on it, and the chain need only keep those projections up to date.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.bound import Functions
from mppkit.engine.entries import ACCEPT, CHANGE, RECOMPUTE
from mppkit.engine.move import Move
from mppkit.observations.data import Data
from mppkit.observations.signal_state import SignalState
from mppkit.observations.trial import trial_of
from mppkit.parts import SceneView

UNSIGNED_INDICES = True


def _orthonormal_terms(data: Data, degree: int, errors: np.ndarray) -> np.ndarray:
    """Return an array (points, terms), in units of the errors, with zeros at missing values."""
    x = data.places()[:, 0]
    has_value = np.isfinite(data.values)
    x = np.interp(x, [x[has_value].min(), x[has_value].max()], [-1, 1])
    degree = min(degree, len(np.unique(x[has_value])) - 1)
    legendre = np.polynomial.legendre.legvander(x, degree) / errors
    terms = np.zeros((len(x), degree + 1))
    terms[has_value] = np.linalg.qr(legendre[has_value])[0]
    return terms


class PolynomialState(SignalState):
    """The running state of a signal on a polynomial. Its mean leaves the polynomial out.

    Its bundle holds the residual's `projections` on the terms, and the `changes` that a move would subtract
    from them. `ratio` is the prior variance of the first term's projection over the noise's variance.
    """

    def __init__(self, scene: SceneView, part: Any, functions: Functions) -> None:
        data = scene.data_of(part)
        self._errors = np.ones(data.values.size) if data.errors is None else data.errors
        errors = self._errors[:, None]
        terms = _orthonormal_terms(data, part.background.degree, errors)
        self._terms = terms * errors
        self._count = np.isfinite(data.values).sum()
        size = terms.shape[1]
        super().__init__(
            scene, part, functions, kept={"projections": size}, terms=terms / errors, changes=np.zeros(size)
        )

    def fields(self, part: Any) -> dict[str, Any]:
        polynomial = part.background
        precision = part.noise.sigma**-2
        ratio = float(self._count * polynomial.sigma**2 * precision)
        return super().fields(part) | {"precision": precision, "ratio": ratio, "decay": polynomial.decay}

    def draw_background(self, random: np.random.Generator, given_data: bool) -> None:
        part = self.bundle
        noise = self.reading.part.noise
        ratios = part.ratio * part.decay ** (2 * np.arange(len(part.projections)))
        if given_data:
            shares = ratios / (1 + ratios)
            coefficients = random.normal(shares * part.projections, noise.sigma * np.sqrt(shares))
        else:
            coefficients = random.normal(0.0, noise.sigma * np.sqrt(ratios))
        baseline = self._terms @ coefficients
        part.mean[:] += baseline
        if self.has_baseline:
            self._baseline += baseline
        residuals = (part.observed - part.mean) / self._errors
        part.log_density[:] = np.nan_to_num(noise.log_density(0.0, residuals, noise.sigma))


def _project(part: Bundle, first: int, length: int, values: np.ndarray, start: int) -> None:
    """Add to `changes` the projections of a run of values minus the mean, four points at a time."""
    terms = part.terms
    changes = part.changes
    mean = part.mean
    for j in range(0, length - 3, 4):
        i = first + j
        at = start + j
        a = _zero_if_nan(values[at] - mean[i])
        b = _zero_if_nan(values[at + 1] - mean[i + 1])
        c = _zero_if_nan(values[at + 2] - mean[i + 2])
        d = _zero_if_nan(values[at + 3] - mean[i + 3])
        for k in range(len(changes)):
            changes[k] += a * terms[i, k] + b * terms[i + 1, k] + (c * terms[i + 2, k] + d * terms[i + 3, k])
    for j in range(length & -4, length):
        a = _zero_if_nan(values[start + j] - mean[first + j])
        for k in range(len(changes)):
            changes[k] += a * terms[first + j, k]


def _zero_if_nan(value: float) -> float:
    return value if value == value else 0.0


def integrated(plain: Callable) -> Callable:
    """Return the entry of a signal on a polynomial, given the entry of the same signal without it."""

    def entry(move: Move, part: Bundle) -> float:
        cost = plain(move, part)
        projections = part.projections
        changes = part.changes
        if move.request == ACCEPT:
            for k in range(len(projections)):
                projections[k] -= changes[k]
        if move.request != CHANGE and move.request != RECOMPUTE:
            return cost
        for k in range(len(changes)):
            changes[k] = 0.0
        if move.request == CHANGE:
            trial = trial_of(move, part)
            run = trial.runs[0]  # on a line there is one run, or none
            _project(part, run.first, (run.end - run.first) * trial.n_runs, trial.mean, run.start)
        else:
            _project(part, 0, len(part.mean), part.observed, 0)
        ratio = part.ratio
        for k in range(len(projections)):
            half_share = 0.5 * part.precision * ratio / (1.0 + ratio)
            if move.request == CHANGE:
                cost += half_share * changes[k] * (2.0 * projections[k] - changes[k])
            else:
                projections[k] = changes[k]
                cost += 0.5 * math.log1p(ratio) - half_share * projections[k] ** 2
            ratio *= part.decay**2
        return cost

    entry.vectorises = True  # type: ignore[attr-defined]
    return entry
