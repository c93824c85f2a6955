"""Pixels that hold no measurement of light: padding, hot and dead ones, and faulty rows and columns."""

import functools
import math
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from mppkit.models.spots.camera import Camera

FAULTY = 5.5  # deviations
SHARPEST = 0.4  # a spot of sigma 0.65 stands out from its neighbours by this share of its height
CURVATURE = np.outer([-0.5, 1, -0.5], [-0.5, 1, -0.5])
STRETCH = 31  # pixels, over most of which a faulty line must stand out


def padding(values: np.ndarray) -> np.ndarray:
    """Patches of the lowest value, such as alignment leaves, if noise hardly gives it anywhere else."""
    lowest = np.nanmin(values)
    patches = ndimage.grey_opening(values == lowest, 3, axes=(-2, -1))
    rest = values[~patches & np.isfinite(values)]
    if patches.any() and len(rest):
        low, higher = np.quantile(rest, [0.02, 0.2])
        if low - lowest > higher - low:
            return patches
    return np.zeros_like(patches)


def mended(values: np.ndarray, faulty: np.ndarray) -> np.ndarray:
    """With the median of its neighbourhood in place of each faulty pixel."""
    values = values.copy()
    values[faulty] = np.median(_neighbourhoods(values, "edge")[faulty].reshape(-1, 9), axis=1)
    return values


def _neighbourhoods(values: np.ndarray, beyond: Literal["edge", "reflect"]) -> np.ndarray:
    """A view with two more axes, for the 3 x 3 pixels around each in its plane."""
    margins = [(0, 0)] * (values.ndim - 2) + [(1, 1)] * 2
    return sliding_window_view(np.pad(values, margins, beyond), (3, 3), (-2, -1))


def faults(values: np.ndarray, is_seen: np.ndarray, camera: Camera, ground: float) -> np.ndarray:
    """Among the pixels that are seen. The others hold copies of those, which would pass for faulty lines."""
    cleaned = _without_hot_or_dead(values, camera, ground)
    if (cleaned != values).any():  # one hides its weaker neighbour
        cleaned = _without_hot_or_dead(cleaned, camera, ground)
    return is_seen & ((cleaned != values) | _faulty_lines(values, is_seen, camera))


def _without_hot_or_dead(values: np.ndarray, camera: Camera, ground: float) -> np.ndarray:
    """Hot pixels stand out more sharply than light can, and dead ones lie far below even the ground."""

    def margin(level: np.ndarray) -> np.ndarray:
        return FAULTY * (camera.deviation(level) + 1 / camera.gain)

    around = _neighbourhoods(values, "reflect")
    curved = np.einsum("...ij,ij", around, CURVATURE)
    # Medians are costly, so they are taken only where the least possible margin is passed.
    lowest = functools.reduce(np.minimum, (around[..., i, j] for i, j in np.ndindex(3, 3)))
    suspect = np.maximum(curved, ground - values) > margin(lowest)
    own, around, curved = values[suspect], around[suspect].reshape(-1, 9), curved[suspect]
    usual = np.median(around, axis=1)
    is_sharp = curved > SHARPEST * np.ptp(around, axis=1)
    is_hot = is_sharp & (np.minimum(curved, own - usual) > margin(usual))
    is_dead = own < np.minimum(usual, ground) - margin(usual)
    cleaned = values.copy()
    cleaned[suspect] = np.where(is_hot | is_dead, usual, own)
    return cleaned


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
    """Along the last axis, with zeros beyond. They are joined, since scipy is ten times as fast on one."""
    length = lines.shape[-1]
    spaced = np.zeros((*lines.shape[:-1], length + STRETCH // 2))
    spaced[..., :length] = lines
    medians = ndimage.median_filter(spaced.ravel(), STRETCH, mode="constant")
    return medians.reshape(spaced.shape)[..., :length]
