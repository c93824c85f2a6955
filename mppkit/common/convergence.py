"""Rank-normalised split R-hat and effective sample size of (chain, draw) arrays.

After Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). The values are ArviZ's, without the seconds
that it takes to import, except that a single chain gets the R-hat of its halves and a constant gets NaN.
"""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

FEWEST_DRAWS = 4
# The worst of some twenty variables is judged. At an ESS of 400, chance alone takes it past the usual 1.01.
MOST_R_HAT = 1.05
LEAST_ESS, LEAST_ESS_PER_CHAIN = 100, 25


class Mixing(NamedTuple):
    """One variable's summary. `ess_tail` is the lesser ESS of its 5% and 95% quantiles."""

    mean: float
    sd: float
    r_hat: float
    ess_bulk: float
    ess_tail: float


def mixing(draws: np.ndarray) -> Mixing:
    mean, sd = float(draws.mean()), float(draws.std(ddof=int(draws.size > 1)))
    if draws.shape[1] < FEWEST_DRAWS or not np.ptp(draws) > 0:
        return Mixing(mean, sd, math.nan, math.nan, math.nan)
    halves = _split(draws)
    scores = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(halves)))
    low, high = [ess(halves <= end) for end in np.quantile(draws, [0.05, 0.95])]
    worse = float(np.fmax(_r_hat(scores), _r_hat(folded)))
    return Mixing(mean, sd, worse, ess(scores), float(np.fmin(low, high)))


def _split(draws: np.ndarray) -> np.ndarray:
    """Each chain's halves as chains of their own, so that a drift shows as disagreement."""
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 1, with ties sharing their mean."""
    _, which, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[which].reshape(values.shape)


def _r_hat(chains: np.ndarray) -> float:
    """Gelman and Rubin's ratio: infinite for chains that each keep a value of their own."""
    if not np.ptp(chains, axis=1).any():
        return math.inf if np.ptp(chains) else math.nan
    within, between = chains.var(axis=1, ddof=1).mean(), chains.mean(axis=1).var(ddof=1)
    return math.sqrt(between / within + 1 - 1 / chains.shape[1])


def ess(chains: np.ndarray) -> float:
    """The draws over their autocorrelation time, summed by Geyer's initial monotone sequence."""
    if chains.min() == chains.max():
        return math.nan
    count, length = chains.shape
    means = chains.mean(axis=1)
    padded = 1 << (2 * length - 1).bit_length()
    spectra = np.fft.rfft(chains - means[:, None], padded)
    covariances = np.fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=0))[:length] / length
    total = covariances[0] + (means.var(ddof=1) if count > 1 else 0)
    correlations = 1 - (covariances[0] * length / (length - 1) - covariances) / total
    correlations[0] = 1
    pairs = correlations[: 2 * max((length - 1) // 2, 1)].reshape(-1, 2).sum(axis=1)
    end = int(np.argmax(np.append(pairs[:-1] <= 0, True)))
    last = correlations[2 * end] if pairs[end] >= 0 else max(correlations[2 * end], 0)
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + last
    return float(chains.size / max(time, 1 / math.log10(chains.size)))


def _normal_scores(values: np.ndarray) -> np.ndarray:
    return _score_table(values.size)[(2 * _ranks(values)).astype(int) - 2]


@lru_cache(maxsize=1)
def _score_table(size: int) -> np.ndarray:
    """Blom's normal score of the ranks 1, 1.5, 2, ..., `size`."""
    shares = (np.arange(2, size + 2) / 2 - 3 / 8) / (size + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float, size)
    return np.concatenate([lower, -lower[-2::-1]])
