"""A baseline that is integrated out, so that objects never have to wait for it to give way.

Its terms are orthonormal over the points. Under normal noise each then takes up a fixed share of the
residual's projection on it, and the chain need only keep those projections up to date.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from mppkit.engine.bound import Functions
from mppkit.engine.entries import ACCEPT, CHANGE, RECOMPUTE
from mppkit.errors import InputError
from mppkit.observations.backgrounds import Background
from mppkit.observations.data import Data
from mppkit.observations.noise import NormalNoise
from mppkit.observations.signal_state import SignalState
from mppkit.observations.trial import identity, trial_of
from mppkit.parts import SceneView
from mppkit.parts.fields import Finite, Positive

UNSIGNED_INDICES = True


class Polynomial(Background):
    """`mu` plus a polynomial whose term of degree k has a root mean square of about `sigma` x `decay`^k."""

    mu: Finite = 0.0
    sigma: Positive
    decay: float = Field(1.0, gt=0, le=1)
    degree: int = Field(15, ge=0, le=63)

    def at(self, known: Mapping[str, Any]) -> float:
        return self.mu

    def check_beneath(self, signal: Any, data: Data) -> None:
        is_plain = type(signal.noise) is NormalNoise and signal.noise.jitter is None
        if (
            data.axes != "x"
            or not is_plain
            or data.exposures is not None
            or signal.link_function() is not identity
        ):
            raise InputError(
                "a polynomial background needs data on a line, with `normal` noise and no jitter, link or "
                "exposure; try `smooth`"
            )
        if signal.saturation is not None and (data.values >= signal.saturation).any():
            raise InputError("a polynomial background cannot lie beneath saturated values; try `smooth`")


def _terms(data: Data, degree: int, errors: np.ndarray) -> np.ndarray:
    """(points, terms), in units of the errors, and with zeros at missing values."""
    x, seen = data.places()[:, 0], np.isfinite(data.values)
    x = np.interp(x, [x[seen].min(), x[seen].max()], [-1, 1])
    degree = min(degree, len(np.unique(x[seen])) - 1)
    terms = np.zeros((len(x), degree + 1))
    terms[seen] = np.linalg.qr((np.polynomial.legendre.legvander(x, degree) / errors)[seen])[0]
    return terms


class PolynomialState(SignalState):
    """Its mean leaves the polynomial out. What it keeps are the residual's projections."""

    def __init__(self, scene: SceneView, part: Any, functions: Functions) -> None:
        data = scene.data_of(part)
        self._errors = np.ones(data.values.size) if data.errors is None else data.errors
        errors = self._errors[:, None]
        terms = _terms(data, part.background.degree, errors)
        self._terms, self._count, size = terms * errors, np.isfinite(data.values).sum(), terms.shape[1]
        super().__init__(scene, part, functions, {"kept": size}, terms=terms / errors, trial=np.zeros(size))

    def fields(self, part: Any) -> dict[str, Any]:
        polynomial, precision = part.background, part.noise.sigma**-2
        ratio = float(self._count * polynomial.sigma**2 * precision)
        return super().fields(part) | {"precision": precision, "ratio": ratio, "decay": polynomial.decay}

    def draw_background(self, random: np.random.Generator, given_data: bool) -> None:
        part, noise = self.bundle, self.reading.part.noise
        ratios = part.ratio * part.decay ** (2 * np.arange(len(part.kept)))
        shares = ratios / (1 + ratios)
        centres, variances = (shares * part.kept, shares) if given_data else (0.0, ratios)
        drawn = self._terms @ random.normal(centres, noise.sigma * np.sqrt(variances))
        part.mean[:] += drawn
        self._baseline += drawn
        residuals = (part.observed - part.mean) / self._errors
        part.log_density[:] = np.nan_to_num(noise.log_density(0.0, residuals, noise.sigma))


def _project(part: Any, first: int, length: int, values: np.ndarray, start: int) -> None:
    """Add to `trial` the projections of what a run of values exceeds the mean by, four points at a time."""
    terms, trial, mean = part.terms, part.trial, part.mean
    for j in range(0, length - 3, 4):
        i, at = first + j, start + j
        a, b = _known(values[at] - mean[i]), _known(values[at + 1] - mean[i + 1])
        c, d = _known(values[at + 2] - mean[i + 2]), _known(values[at + 3] - mean[i + 3])
        for k in range(len(trial)):
            trial[k] += a * terms[i, k] + b * terms[i + 1, k] + (c * terms[i + 2, k] + d * terms[i + 3, k])
    for j in range(length & -4, length):
        a = _known(values[start + j] - mean[first + j])
        for k in range(len(trial)):
            trial[k] += a * terms[first + j, k]


def _known(value: float) -> float:
    return value if value == value else 0.0


def integrated(plain: Callable) -> Callable:
    """The entry of a signal on a polynomial, from that of the same signal without."""

    def entry(move: Any, part: Any) -> float:
        cost, kept, trial, ratio = plain(move, part), part.kept, part.trial, part.ratio
        if move.request == ACCEPT:
            for k in range(len(kept)):
                kept[k] -= trial[k]
        if move.request != CHANGE and move.request != RECOMPUTE:
            return cost
        for k in range(len(trial)):
            trial[k] = 0.0
        if move.request == CHANGE:
            tried = trial_of(move, part)
            run = tried.runs[0]
            _project(part, run.first, (run.end - run.first) * tried.n_runs, tried.mean, run.start)
        else:
            _project(part, 0, len(part.mean), part.observed, 0)
        for k in range(len(kept)):
            half_share = 0.5 * part.precision * ratio / (1.0 + ratio)
            if move.request == CHANGE:
                cost += half_share * trial[k] * (2.0 * kept[k] - trial[k])
            else:
                kept[k] = trial[k]
                cost += 0.5 * math.log1p(ratio) - half_share * kept[k] ** 2
            ratio *= part.decay**2
        return cost

    entry.vectorises = True  # type: ignore[attr-defined]
    return entry
