"""A first idea of a curve's scales. It gives the priors their units, and the chains their start."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.models.peaks.noise import HALF, roughness, samples

FINEST_NOISE = 2e-4  # of the values' range: the profile is no more exact
NARROWEST, WIDEST = 1.5, 0.25  # in samples, and as a share of the curve
FEWEST_SAMPLES, PROMINENCE = 12, 10.0
FEWEST_LEANING, PLAIN_LEAN = 3, 0.04  # peaks; widths, over the root of their number
FIRST_SKEW = 0.4


class Guess(NamedTuple):
    span: float
    noise: float
    narrowest: float
    width: float
    widest: float
    lean: int
    peaks: dict[str, np.ndarray]


@lru_cache(maxsize=1)
def guess(data: mpp.Data) -> Guess:
    """The noise is from neighbours' differences, and the width from the peaks that stand out plainly."""
    from scipy.ndimage import uniform_filter1d
    from scipy.signal import find_peaks

    seen, x, y = samples(data)
    errors = np.ones(len(y)) if data.errors is None else data.errors[seen]
    if len(np.unique(x)) < FEWEST_SAMPLES or not np.ptp(y):
        raise mpp.InputError(f"it needs a curve of at least {FEWEST_SAMPLES} samples, not all equal")
    span, gaps = float(np.ptp(y)), np.sort(np.abs(roughness(x, y)) / errors[HALF:-HALF])
    # A trimmed mean, since the median is 0 for sparse counts.
    noise = float(np.clip(gaps[: int(0.9 * len(gaps))].mean() / 0.657, FINEST_NOISE * span, span / 3))
    narrowest = NARROWEST * float(np.median(np.diff(np.unique(x))))
    widest = max(WIDEST * float(np.ptp(x)), 3 * narrowest)
    for length in 3 ** np.arange(1 + max(int(math.log(len(y) / 24, 3)), 0)):
        smoothed, least = uniform_filter1d(y, length), PROMINENCE * noise / math.sqrt(length)
        places, found = find_peaks(smoothed, prominence=least * errors, width=0)
        if len(places):
            break
    widths = np.ptp(np.interp([found["left_ips"], found["right_ips"]], range(len(x)), x), axis=0)
    width = float(np.median(widths)) if len(places) else math.sqrt(narrowest * widest)
    width = float(np.clip(width, 1.5 * narrowest, widest))
    peaks = {"x": x[places], "height": found["prominences"], "width": widths.clip(width / 1.5, width * 1.5)}
    return Guess(span, noise, narrowest, width, widest, _lean(x, y, errors * noise), peaks)


def _lean(x: np.ndarray, y: np.ndarray, noise: np.ndarray) -> int:
    """The side to which four in five of the plain peaks tail, or 0. Shoulders lie on either side."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks, peak_widths

    widths = find_peaks(y, prominence=PROMINENCE * noise, width=0)[1]["widths"]
    if len(widths) < FEWEST_LEANING:
        return 0
    y = gaussian_filter1d(y, np.median(widths) / 10)
    places = find_peaks(y, prominence=0.6 * PROMINENCE * noise)[0]
    top, foot = (np.interp(peak_widths(y, places, depth)[2:], range(len(x)), x) for depth in (0.1, 0.6))
    leans = (foot.mean(0) - top.mean(0)) / np.ptp(foot, axis=0)
    least, most = np.quantile(leans, [0.2, 0.8]) * math.sqrt(len(leans)) if len(leans) else (0, 0)
    return int(least > PLAIN_LEAN) - int(most < -PLAIN_LEAN)
