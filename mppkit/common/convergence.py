"""Rank-normalised split R-hat and effective sample size of (chain, draw) arrays.

After Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). The values are ArviZ's, without the seconds
that it takes to import, except that a single chain gets the R-hat of its halves and a constant gets NaN.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

FEWEST_DRAWS = 4
# The worst of some twenty variables is judged. At an ESS of 400, chance alone takes it past the usual 1.01.
MOST_R_HAT = 1.05
LEAST_ESS, LEAST_ESS_PER_CHAIN = 100, 25
MOST_UNMIXED = 0.1  # of a catalogue: so many stubborn blends are flagged in their rows, and hold nothing up


class Mixing(NamedTuple):
    """One variable's summary. `ess_tail` is the lesser ESS of its 5% and 95% quantiles."""

    mean: float
    sd: float
    r_hat: float
    ess_bulk: float
    ess_tail: float


class MixingRule(NamedTuple):
    """When a run has mixed.

    Totals over a whole field mix as slowly as its most stubborn blend. So where they fail the limits, its
    sources may stand in for them. Nothing stands in for the parameters and the derived quantities.

    Attributes:
        all_pass: whether every variable passes the limits.
        inferred_pass: whether the parameters and the derived quantities do.
        unmixed: gives the `unmixed_share`. That may be costly, so it is called only if it matters.
    """

    all_pass: bool
    inferred_pass: bool
    unmixed: Callable[[], float]

    @property
    def rests_on_sources(self) -> bool:
        return not self.all_pass and self.unmixed() <= MOST_UNMIXED

    @property
    def is_met(self) -> bool:
        return self.inferred_pass and (self.all_pass or self.rests_on_sources)


def mixing(draws: np.ndarray) -> Mixing:
    mean, sd = float(draws.mean()), float(draws.std(ddof=int(draws.size > 1)))
    if draws.shape[1] < FEWEST_DRAWS or not np.ptp(draws) > 0:
        return Mixing(mean, sd, math.nan, math.nan, math.nan)
    halves = _split(draws)
    scores, folded = _normal_scores(np.array([halves, np.abs(halves - np.median(halves))]))
    low, high = [ess(halves <= end) for end in np.quantile(draws, [0.05, 0.95])]
    worse = float(np.fmax(*_r_hats(np.array([scores, folded]))))
    return Mixing(mean, sd, worse, ess(scores), float(np.fmin(low, high)))


def bulk_mixing(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R-hat and the bulk ESS of many variables at once, from (variable, chain, draw) values."""
    r_hats, sizes = np.full((2, len(draws)), np.nan)
    varies = (draws != draws[:, :1, :1]).any(axis=(1, 2))
    if varies.any():
        scores = _normal_scores(_split(draws[varies]))
        r_hats[varies], sizes[varies] = _r_hats(scores), _effective_sizes(scores)
    return r_hats, sizes


def least_ess(chains: int) -> int:
    return max(LEAST_ESS, LEAST_ESS_PER_CHAIN * chains)


def unmixed_share(rows: Any, chains: int, mean_count: float) -> float:
    """Of the sources in a signal's catalogue, those whose own draws fail the limits.

    It is 1 if there is no such catalogue, or if most objects do not persist as its rows.
    """
    if rows is None or not {"snr", "ess"} <= set(rows) or rows["probability"].sum() <= mean_count / 2:
        return 1.0
    is_mixed = (rows["r_hat"] <= MOST_R_HAT) & (rows["ess"] >= least_ess(chains))
    return float(np.average(~is_mixed, weights=rows["probability"]))


def _split(draws: np.ndarray) -> np.ndarray:
    """Each chain's halves as chains of their own, so that a drift shows as disagreement."""
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=-2)


def _r_hats(chains: np.ndarray) -> np.ndarray:
    """Gelman and Rubin's ratio, of (variable, chain, draw). Infinite if each chain keeps its own value."""
    within = np.where(np.ptp(chains, axis=2).any(axis=1), chains.var(axis=2, ddof=1).mean(axis=1), 0.0)
    between = np.where(np.ptp(chains, axis=(1, 2)) > 0, chains.mean(axis=2).var(axis=1, ddof=1), 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(between / within + 1 - 1 / chains.shape[2])


def ess(chains: np.ndarray) -> float:
    """The draws over their autocorrelation time, summed by Geyer's initial monotone sequence."""
    return float(_effective_sizes(chains[None].astype(float))[0])


def _effective_sizes(chains: np.ndarray) -> np.ndarray:
    """For each of (variable, chain, draw); NaN for a constant."""
    _, count, length = chains.shape
    means = chains.mean(axis=2)
    padded = 1 << (2 * length - 1).bit_length()
    spectra = np.fft.rfft(chains - means[..., None], padded)
    covariances = np.fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=1))[:, :length] / length
    totals = covariances[:, :1] + (means.var(axis=1, ddof=1, keepdims=True) if count > 1 else 0)
    is_constant = np.ptp(chains, axis=(1, 2)) == 0
    totals[is_constant] = 1.0
    correlations = 1 - (covariances[:, :1] * length / (length - 1) - covariances) / totals
    correlations[:, 0] = 1
    pairs = correlations[:, : 2 * max((length - 1) // 2, 1)].reshape(len(chains), -1, 2).sum(axis=2)
    is_summed = np.logical_and.accumulate(pairs > 0, axis=1)
    is_summed[:, -1] = False
    each, ends = np.arange(len(chains)), is_summed.sum(axis=1)
    last = correlations[each, 2 * ends]
    last = np.where(pairs[each, ends] >= 0, last, last.clip(0))
    times = 2 * np.sum(np.minimum.accumulate(pairs, axis=1), axis=1, where=is_summed) - 1 + last
    sizes = count * length / np.maximum(times, 1 / math.log10(count * length))
    return np.where(is_constant, np.nan, sizes)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Of each variable's ranks, from (variable, chain, draw) values. Ties share their mean rank."""
    rows = values.reshape(len(values), -1)
    size, order = rows.shape[1], rows.argsort(axis=1)
    ordered = np.take_along_axis(rows, order, axis=1)
    begins_tie = np.ones(rows.shape, bool)
    begins_tie[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(begins_tie)
    counts = np.diff(firsts, append=rows.size)
    ordered_scores = _score_table(size)[2 * (firsts % size) + counts - 1].repeat(counts)
    scores = np.empty(rows.shape)
    np.put_along_axis(scores, order, ordered_scores.reshape(rows.shape), axis=1)
    return scores.reshape(values.shape)


@lru_cache(maxsize=1)
def _score_table(size: int) -> np.ndarray:
    """Blom's normal score of the ranks 1, 1.5, 2, ..., `size`."""
    shares = (np.arange(2, size + 2) / 2 - 3 / 8) / (size + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float, size)
    return np.concatenate([lower, -lower[-2::-1]])
