"""A first guess at a curve's scales. It gives the priors their units, and the chains their start."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import mppkit as mpp
from mppkit.models.peaks.landmarks import FOOT, lean, skew_for

FINEST_NOISE = 1e-4  # of the values' range
FEWEST_SAMPLES = 12
HALF = 4  # differences reach this far each way: so high an order that peaks hardly show in them
NOISE_WINDOW = 101
SAMPLES_PER_WIDTH = 5
PROMINENCE = 7.0  # times the noise
ENVELOPE = 8  # widths
BROAD = 1 / 6  # of the curve: what is wider is a hump of the baseline, unless it is the main thing there
WIDEST = 0.25  # of the curve, unless a wider peak is plain


class Guess(NamedTuple):
    """A first guess at a curve's scales and peaks.

    Attributes:
        span: the range of the values.
        noise: the typical sd of the noise.
        least_samples: the fewest samples that a peak's width may span. Anything narrower is a spike.
        narrowest: the smallest width that a peak may have.
        width: a typical peak's width.
        width_spread: the scale of the logs of the widths.
        widest: the largest width that a peak may have.
        skew: a typical peak's skew.
        peaks: the `x`, `height` and `width` of the peaks that stand out plainly.
    """

    span: float
    noise: float
    least_samples: float
    narrowest: float
    width: float
    width_spread: float
    widest: float
    skew: float
    peaks: dict[str, np.ndarray]


def samples(data: mpp.Data) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y of the data points that have a value."""
    seen = np.isfinite(data.values)
    return data.places()[seen, 0], data.values[seen]


def local_noise(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the noise's sd at each sample, from divided differences of a high order."""
    from scipy.ndimage import percentile_filter

    steps = np.diff(x, prepend=x[0]) * (len(x) / np.ptp(x))
    places = sliding_window_view(np.maximum(steps, 1e-4).cumsum(), 2 * HALF + 1)
    weights = np.ones(places.shape)
    for k in range(1, 2 * HALF + 1):
        weights /= places - np.roll(places, k, axis=1)
    differences = (weights * sliding_window_view(y - y[0], 2 * HALF + 1)).sum(axis=1)
    sizes = np.abs(differences) / np.linalg.norm(weights, axis=1)
    # Not the median, which is 0 for sparse counts.
    noise = percentile_filter(sizes, 68, NOISE_WINDOW, mode="mirror")
    return np.pad(noise, HALF, "edge").clip(max(np.median(noise) / 2, FINEST_NOISE * np.ptp(y)))


def _plain_peaks(y: np.ndarray, noise: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the plain peaks in a running mean of this length, and that running mean."""
    from scipy.ndimage import median_filter, uniform_filter1d
    from scipy.signal import find_peaks

    smoothed = uniform_filter1d(median_filter(y, 3, mode="mirror"), length)
    tops, found = find_peaks(smoothed, prominence=PROMINENCE * noise / math.sqrt(length), width=0)
    is_broad = found["widths"] > BROAD * len(y)
    is_minor = found["prominences"] < np.ptp(smoothed) / 2
    return tops[~(is_broad & is_minor)], smoothed


def _typical(values: np.ndarray, heights: np.ndarray) -> float:
    """Return the median of some values weighted by height, so that bumps of noise count for little."""
    order = np.argsort(values)
    totals = np.cumsum(heights[order])
    return float(values[order][np.searchsorted(totals, totals[-1] / 2)])


def _samples_per_width(y: np.ndarray, noise: np.ndarray) -> float:
    """Return a typical peak's width in samples, at the least smoothing that shows any peak."""
    from scipy.signal import peak_prominences, peak_widths

    longest = max(len(y) / 24, 1)
    for power in range(1 + int(math.log(longest, 3))):
        tops, smoothed = _plain_peaks(y, noise, 3**power)
        if len(tops):
            return _typical(peak_widths(smoothed, tops)[0], peak_prominences(smoothed, tops)[0])
    return 6.0


def _above_envelope(y: np.ndarray, tops: np.ndarray, count: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the peaks' heights over the baseline, and their ends at half that height or at the next valley.

    Prominence would make far too little of a peak in a blend.
    """
    from scipy.ndimage import grey_opening
    from scipy.signal import peak_prominences, peak_widths

    if not len(tops):
        return np.zeros(0), np.zeros((2, 0))
    envelope = grey_opening(y, round(ENVELOPE * count), mode="nearest")
    heights = np.maximum((y - envelope)[tops], peak_prominences(y, tops)[0])
    valleys = [start + np.argmin(y[start:end]) for start, end in pairwise([0, *tops, len(y)])]
    bases = np.array(valleys[:-1]), np.array(valleys[1:])
    return heights, np.array(peak_widths(y, tops, 0.5, (heights, *bases))[2:])


def _restore_tops(
    peaks: dict[str, np.ndarray], x: np.ndarray, y: np.ndarray, baselines: np.ndarray, feet: np.ndarray
) -> None:
    """Replace each peak whose top is missing, as when it is saturated, by a Gaussian fit to its flanks."""
    for k, (baseline, start, end) in enumerate(zip(baselines, *feet, strict=True)):
        rows = np.arange(*np.searchsorted(x, [start, end]))
        rows = rows[y[rows] > baseline]
        if len(rows) < 4 or np.diff(x[rows]).max() < (end - start) / 3:
            continue
        heights = y[rows] - baseline
        offsets = (x[rows] - peaks["x"][k]) / (end - start)
        bend, slope, level = np.polyfit(offsets, np.log(heights), 2, w=heights)
        if bend < -1:
            peaks["height"][k] = math.exp(min(level - slope**2 / (4 * bend), level + 1))
            peaks["width"][k] = 2 * math.sqrt(math.log(2) / -bend) * (end - start)


def _ends(smoothed: np.ndarray, tops: np.ndarray, depth: float) -> np.ndarray:
    """Return the peaks' left and right ends, in samples, at this share of their prominence below the top."""
    from scipy.signal import peak_widths

    return np.array(peak_widths(smoothed, tops, depth)[2:])


def _without_edges(smoothed: np.ndarray, tops: np.ndarray, least_samples: float) -> np.ndarray:
    """Drop the tops that are edges. An edge rises within a sample and falls slowly, or the reverse."""
    left, right = _ends(smoothed, tops, 0.5)
    shorter_side = np.minimum(tops - left, right - tops)
    return tops[shorter_side > np.minimum((right - left) / 10, least_samples / 2)]


def _measured_peaks(
    x: np.ndarray, y: np.ndarray, smoothed: np.ndarray, tops: np.ndarray, count: float
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the peaks' columns and their leans. `count` is a typical width in samples."""

    def along_x(indices: np.ndarray) -> np.ndarray:
        return np.interp(indices, range(len(x)), x)

    heights, ends_at_half = _above_envelope(smoothed, tops, count)
    left, right = along_x(ends_at_half)
    foot = along_x(_ends(smoothed, tops, 1 - FOOT))
    head = along_x(_ends(smoothed, tops, FOOT))
    peaks = {"x": head.mean(axis=0), "height": heights, "width": right - left}
    _restore_tops(peaks, x, y, smoothed[tops] - heights, foot)
    return peaks, lean(*np.stack([foot, head], axis=1))


@lru_cache(maxsize=1)
def guess(data: mpp.Data) -> Guess:
    """Return a first guess at a curve's scales and peaks."""
    x, y = samples(data)
    if len(np.unique(x)) < FEWEST_SAMPLES or not np.ptp(y):
        raise mpp.InputError(f"it needs a curve of at least {FEWEST_SAMPLES} samples, not all equal")
    span = float(np.ptp(y))
    noise = local_noise(x, y)
    count = _samples_per_width(y, noise)
    least_samples = float(np.clip(count / 4, 0.7, 3))
    tops, smoothed = _plain_peaks(y, noise, round(count / SAMPLES_PER_WIDTH) or 1)
    tops = _without_edges(smoothed, tops, least_samples)
    peaks, leans = _measured_peaks(x, y, smoothed, tops, count)

    narrowest = least_samples * float(np.quantile(np.diff(np.unique(x)), 0.05))
    widest = max(WIDEST * float(np.ptp(x)), 3 * narrowest, 2 * peaks["width"].max(initial=0))
    width = math.sqrt(narrowest * widest)
    width_spread = skew = 0.0
    if len(tops):
        logs = np.log(peaks["width"].clip(narrowest, widest))
        width = max(math.exp(_typical(logs, peaks["height"])), 1.5 * narrowest)
        # The mean deviation of a logistic distribution is log(4) times its scale.
        width_spread = float(np.abs(logs - math.log(width)).mean()) / math.log(4)
        skew = skew_for(_typical(leans, peaks["height"]))
    return Guess(
        span=span,
        noise=min(float(np.median(noise)), span / 3),
        least_samples=least_samples,
        narrowest=narrowest,
        width=width,
        width_spread=width_spread,
        widest=widest,
        skew=skew,
        peaks=peaks,
    )
