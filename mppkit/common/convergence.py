"""R-hat and effective sample size (ESS) from arviz-stats, and the limits by which a run has mixed.

They are the rank-normalised split statistics of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
Unlike in ArviZ, a single chain gets the R-hat of its two halves, and a constant gets an ESS of NaN.

arviz-stats takes half a second to import, so it is imported on first use.
"""

import math
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

FEWEST_DRAWS = 4
# The worst of some twenty variables is judged. At an ESS of 400, chance alone takes it past the usual 1.01.
MOST_R_HAT = 1.05
LEAST_ESS = 100
LEAST_ESS_PER_CHAIN = 25
# This share of a catalogue may fail the limits. Such rows are flagged, and do not prolong the run.
MOST_UNMIXED = 0.1
TAILS = 0.05, 0.95
# How far the start of the draws may lie from their last half: in standard errors, and in standard deviations.
MOST_DRIFT_ERRORS = 5.0
MOST_DRIFT_SDS = 1.5
TOTALS = "n_objects", "energy"  # the variables whose drift is judged

# For an ESS, arviz-stats switches all warnings off and on again. Two threads at once could leave them off.
_ess_lock = threading.Lock()


class Mixing(NamedTuple):
    """One variable's summary. `ess_tail` is the lesser ESS of its 5% and 95% quantiles."""

    mean: float
    sd: float
    r_hat: float
    ess_bulk: float
    ess_tail: float


class Drift(NamedTuple):
    """How far a variable moved from its start, and how far chance could move it, in standard deviations."""

    shift: float
    limit: float

    @property
    def fails(self) -> bool:
        return abs(self.shift) > self.limit


class MixingRule(NamedTuple):
    """Decides whether a run has mixed.

    Totals over a whole image, such as the count, mix as slowly as its hardest blend of sources. So if they
    fail the limits, the sources are judged one by one instead. Parameters and derived quantities must
    always pass.

    Attributes:
        all_pass: whether every variable passes the limits.
        inferred_pass: whether the parameters and the derived quantities pass them.
        unmixed: returns the `unmixed_share`. That may be costly, so it is called only if it matters.
    """

    all_pass: bool
    inferred_pass: bool
    unmixed: Callable[[], float]

    @property
    def rests_on_sources(self) -> bool:
        """Whether the totals fail the limits, but enough of the sources pass them."""
        return not self.all_pass and self.unmixed() <= MOST_UNMIXED

    @property
    def is_met(self) -> bool:
        return self.inferred_pass and (self.all_pass or self.rests_on_sources)


def least_ess(chains: int) -> int:
    """The smallest ESS that passes, for this many chains."""
    return max(LEAST_ESS, LEAST_ESS_PER_CHAIN * chains)


def unmixed_share(rows: "pd.DataFrame | None", chains: int, mean_count: float, spent: float = 1.0) -> float:
    """The share of the sources in a signal's catalogue whose own draws fail the limits.

    It is 1 if there is no such catalogue, or if most objects do not persist as its rows. If only the share
    `spent` of a run is done, it counts the sources whose ESS grows too slowly to pass by the end.
    """
    if rows is None or not {"snr", "ess"} <= set(rows):
        return 1.0
    if rows["probability"].sum() <= mean_count / 2:
        return 1.0
    is_mixed = rows["ess"] >= spent * least_ess(chains)
    if spent == 1:
        is_mixed &= rows["r_hat"] <= MOST_R_HAT
    return float(np.average(~is_mixed, weights=rows["probability"]))


def mixing(draws: np.ndarray) -> Mixing:
    """Summarise the (chain, draw) values of one variable. A constant has NaN for R-hat and ESS."""
    mean = float(draws.mean())
    sd = float(draws.std(ddof=1)) if draws.size > 1 else 0.0
    if draws.shape[1] < FEWEST_DRAWS or not np.ptp(draws) > 0:
        return Mixing(mean, sd, math.nan, math.nan, math.nan)
    even = _even_length(draws)
    folded = np.abs(even - np.median(even))  # which shows chains that differ in spread
    scores = _normal_scores(np.array([even, folded]))
    r_hat = np.fmax.reduce(_split_r_hats(scores))
    tails = [even <= quantile for quantile in np.quantile(draws, TAILS)]
    bulk, lower_tail, upper_tail = _effective_sizes(np.array([scores[0], *tails]), split=True)
    return Mixing(mean, sd, float(r_hat), float(bulk), float(np.fmin(lower_tail, upper_tail)))


def bulk_mixing(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bulk R-hat and the bulk ESS of many variables, from (variable, chain, draw) values."""
    r_hats = np.full(len(draws), np.nan)
    sizes = np.full(len(draws), np.nan)
    varies = _varies(draws)
    if varies.any():
        scores = _normal_scores(_even_length(draws[varies]))
        r_hats[varies] = _split_r_hats(scores)
        sizes[varies] = _effective_sizes(scores, split=True)
    return r_hats, sizes


def ess(chains: np.ndarray) -> float:
    """The ESS of the mean of (chain, draw) values, which are neither ranked nor split."""
    spread = np.ptp(chains.astype(float))
    if not spread > 0:
        return math.nan
    if chains.shape[1] < FEWEST_DRAWS:  # too short to show any autocorrelation: each chain counts once
        return float(len(chains))
    # arviz-stats takes values that differ by less than 1e-15 for a constant.
    return float(_effective_sizes(chains[None] / spread, split=False)[0])


def drift(values: np.ndarray) -> Drift:
    """The drift from the first 2% or the first 10% of the draws to their last half, whichever is worse.

    This is Geweke's comparison, on (chain, draw) values. Ranks would hide a short, steep start.
    """
    if not np.ptp(values) > 0:
        return Drift(0.0, MOST_DRIFT_SDS)
    length = values.shape[1]
    late = values[:, length // 2 :]
    autocorrelation_time = np.fmax(late.size / ess(late), 1)
    drifts = []
    # A drift that lasts passes for autocorrelation, so the longer start also has a fixed limit.
    for share, fixed_limit in (0.02, math.inf), (0.1, MOST_DRIFT_SDS):
        early = values[:, : math.ceil(share * length)]
        shift = (late.mean() - early.mean()) / values.std()
        error = math.sqrt(autocorrelation_time / early.size + autocorrelation_time / late.size)
        drifts.append(Drift(shift, min(MOST_DRIFT_ERRORS * error, fixed_limit)))
    return max(drifts, key=lambda own: abs(own.shift) / own.limit)


def _varies(draws: np.ndarray) -> np.ndarray:
    """Which variables of (variable, chain, draw) values are not constant."""
    return (draws != draws[:, :1, :1]).any(axis=(1, 2))


def _even_length(draws: np.ndarray) -> np.ndarray:
    """Leave out the middle draw of chains of odd length, so that they split into equal halves."""
    length = draws.shape[-1]
    return np.delete(draws, length // 2, axis=-1) if length % 2 else draws


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    """Replace each variable's values by Blom's normal scores of their ranks.

    arviz-stats would rank one variable at a time, once for R-hat and again for the ESS. For the rows of a
    catalogue that takes several times as long as the statistics themselves.
    """
    from scipy.special import ndtri
    from scipy.stats import rankdata

    ranks = rankdata(draws.reshape(len(draws), -1), axis=1)
    return ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4)).reshape(draws.shape)


def _split_r_hats(draws: np.ndarray) -> np.ndarray:
    """The R-hat of each variable's half chains. It is infinite if each half keeps a value of its own."""
    from arviz_stats.base import array_stats

    variables, chains, length = draws.shape
    halves = draws.reshape(variables, 2 * chains, length // 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        if chains == 1:  # arviz-stats will not split a single chain
            r_hats = array_stats.rhat(halves, method="identity")
        else:
            r_hats = array_stats.rhat(draws, method="split")
    moves = np.ptp(halves, axis=2).any(axis=1)
    return np.select([moves, _varies(draws)], [r_hats, np.inf], np.nan)


def _effective_sizes(draws: np.ndarray, split: bool) -> np.ndarray:
    """The ESS of each variable's mean, or NaN for a constant. With `split`, half chains are compared."""
    from arviz_stats.base import array_stats

    with _ess_lock:
        sizes = array_stats.ess(draws, method="mean" if split else "identity")
    return np.where(_varies(draws), sizes, np.nan)
