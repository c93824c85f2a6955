"""Pixels that hold no measurement of light: padding, hot and dead ones, and faulty rows and columns."""

import math

import numpy as np
from scipy import ndimage

from mppkit.image import fill_with_medians, find_hot_pixels
from mppkit.models.spots.camera import Camera

FAULTY = 5.5  # standard errors, by which a faulty line stands out
STRETCH = 31  # pixels, over most of which it must do so


def padding(values: np.ndarray) -> np.ndarray:
    """Mark patches of the lowest value, such as alignment leaves, if noise hardly gives it elsewhere."""
    lowest = np.nanmin(values)
    patches = ndimage.grey_opening(values == lowest, 3, axes=(-2, -1))
    rest = values[~patches & np.isfinite(values)]
    if patches.any() and len(rest):
        low, higher = np.quantile(rest, [0.02, 0.2])
        if low - lowest > higher - low:
            return patches
    return np.zeros_like(patches)


def faults(values: np.ndarray, is_seen: np.ndarray, camera: Camera, background: float) -> np.ndarray:
    """Mark hot and dead pixels and faulty lines, among the pixels that are seen.

    The other pixels hold copies of those, which would pass for faulty lines.
    """

    def noise(level: np.ndarray) -> np.ndarray:
        return camera.deviation(level) + 1 / camera.gain  # one photon more, for the tails of low counts

    is_hot = find_hot_pixels(values, noise, background)
    if is_hot.any():  # one hides its weaker neighbour
        is_hot |= find_hot_pixels(fill_with_medians(values, is_hot), noise, background)
    return is_seen & (is_hot | _faulty_lines(values, is_seen, camera))


def _faulty_lines(values: np.ndarray, is_seen: np.ndarray, camera: Camera) -> np.ndarray:
    """Stretches of rows and columns that stand out from their neighbours more sharply than light can."""
    columns = _faulty_rows(values.mT.copy(), is_seen.mT, camera).mT
    return columns | _faulty_rows(values, is_seen, camera)


def _faulty_rows(values: np.ndarray, is_seen: np.ndarray, camera: Camera) -> np.ndarray:
    ridges = ndimage.correlate1d(values, np.array([1, -4, 6, -4, 1]) / 6, -2, mode="mirror")
    ridges /= camera.deviation(ndimage.uniform_filter1d(values, 5, -2))
    ridges *= is_seen
    lasting = np.abs(_running_median(ridges))
    error = max(1.5 * float(np.median(lasting[is_seen])), 1.75 / math.sqrt(STRETCH))
    faulty = lasting > FAULTY * error
    if faulty.any():
        faulty &= lasting > 0.8 * ndimage.maximum_filter1d(lasting, 5, -2)
    return faulty


def _running_median(lines: np.ndarray) -> np.ndarray:
    """The median along the last axis, with zeros beyond. scipy is ten times as fast on one joined line."""
    length = lines.shape[-1]
    spaced = np.zeros((*lines.shape[:-1], length + STRETCH // 2))
    spaced[..., :length] = lines
    medians = ndimage.median_filter(spaced.ravel(), STRETCH, mode="constant")
    return medians.reshape(spaced.shape)[..., :length]
