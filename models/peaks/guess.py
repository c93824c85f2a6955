"""A first idea of a curve's scales. It gives the priors their units, and the chains their start."""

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
    """
    Attributes:
        least_samples: the fewest that a peak's width may span. What is narrower is a spike.
        peaks: those that stand out plainly.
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
    """The x and y of those that have a value."""
    seen = np.isfinite(data.values)
    return data.places()[seen, 0], data.values[seen]


def local_noise(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """At each sample, from divided differences that are scaled to have the sd of white noise."""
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
    """Their samples, in the running mean of so many; and that mean."""
    from scipy.ndimage import median_filter, uniform_filter1d
    from scipy.signal import find_peaks

    smoothed = uniform_filter1d(median_filter(y, 3, mode="mirror"), length)
    tops, found = find_peaks(smoothed, prominence=PROMINENCE * noise / math.sqrt(length), width=0)
    is_hump = (found["widths"] > BROAD * len(y)) & (found["prominences"] < np.ptp(smoothed) / 2)
    return tops[~is_hump], smoothed


def _typical(values: np.ndarray, heights: np.ndarray) -> float:
    """Their median by height, so that the bumps of filtered noise count for little."""
    order = np.argsort(values)
    totals = np.cumsum(heights[order])
    return float(values[order][np.searchsorted(totals, totals[-1] / 2)])


def _samples_per_width(y: np.ndarray, noise: np.ndarray) -> float:
    """Of a typical peak, by the least smoothing at which any stands out."""
    from scipy.signal import peak_prominences, peak_widths

    for length in (3**k for k in range(1 + int(math.log(max(len(y) / 24, 1), 3)))):
        tops, smoothed = _plain_peaks(y, noise, length)
        if len(tops):
            return _typical(peak_widths(smoothed, tops)[0], peak_prominences(smoothed, tops)[0])
    return 6.0


def _above_envelope(y: np.ndarray, tops: np.ndarray, count: float) -> tuple[np.ndarray, np.ndarray]:
    """Their heights over the ground around, and where they fall to half of that, or to the next valley.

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
    peaks: dict[str, np.ndarray], x: np.ndarray, y: np.ndarray, grounds: np.ndarray, feet: np.ndarray
) -> None:
    """A peak whose top is missing, as a saturated one's is, becomes the Gaussian that its flanks fit."""
    for k, (ground, start, end) in enumerate(zip(grounds, *feet, strict=True)):
        rows = np.arange(*np.searchsorted(x, [start, end]))
        rows = rows[y[rows] > ground]
        if len(rows) < 4 or np.diff(x[rows]).max() < (end - start) / 3:
            continue
        heights = y[rows] - ground
        bend, slope, level = np.polyfit(
            (x[rows] - peaks["x"][k]) / (end - start), np.log(heights), 2, w=heights
        )
        if bend < -1:
            peaks["height"][k] = math.exp(min(level - slope**2 / (4 * bend), level + 1))
            peaks["width"][k] = 2 * math.sqrt(math.log(2) / -bend) * (end - start)


@lru_cache(maxsize=1)
def guess(data: mpp.Data) -> Guess:
    from scipy.signal import peak_widths

    x, y = samples(data)
    if len(np.unique(x)) < FEWEST_SAMPLES or not np.ptp(y):
        raise mpp.InputError(f"it needs a curve of at least {FEWEST_SAMPLES} samples, not all equal")
    span, noise = float(np.ptp(y)), local_noise(x, y)
    count = _samples_per_width(y, noise)
    tops, smoothed = _plain_peaks(y, noise, round(count / SAMPLES_PER_WIDTH) or 1)
    half, foot, head = (np.array(peak_widths(smoothed, tops, depth)[2:]) for depth in (0.5, 1 - FOOT, FOOT))
    counts = half[1] - half[0]
    least_samples = float(np.clip(count / 4, 0.7, 3))
    # An edge rises within a sample and falls slowly, or the reverse.
    is_peak = np.minimum(tops - half[0], half[1] - tops) > np.minimum(counts / 10, least_samples / 2)
    heights, half = _above_envelope(smoothed, tops[is_peak], count)
    half, foot, head = (
        np.interp(ends, range(len(x)), x) for ends in (half, foot[:, is_peak], head[:, is_peak])
    )
    peaks = {"x": head.mean(axis=0), "height": heights, "width": half[1] - half[0]}
    _restore_tops(peaks, x, y, smoothed[tops[is_peak]] - heights, foot)

    narrowest = least_samples * float(np.quantile(np.diff(np.unique(x)), 0.05))
    widest = max(WIDEST * float(np.ptp(x)), 3 * narrowest, 2 * peaks["width"].max(initial=0))
    width, spread, skew = math.sqrt(narrowest * widest), 0.0, 0.0
    if is_peak.any():
        logs = np.log(peaks["width"].clip(narrowest, widest))
        width = max(math.exp(_typical(logs, peaks["height"])), 1.5 * narrowest)
        spread = float(np.abs(logs - math.log(width)).mean()) / math.log(4)  # that of a logistic law
        skew = skew_for(_typical(lean(*np.stack([foot, head], axis=1)), peaks["height"]))
    return Guess(
        span,
        min(float(np.median(noise)), span / 3),
        least_samples,
        narrowest,
        width,
        spread,
        widest,
        skew,
        peaks,
    )
