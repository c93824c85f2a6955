"""What an image shows of its camera: the gain and offset, and so the noise at each brightness."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import mppkit as mpp

ORDERS = 2, 4, 6, 8  # of differences along x and y: higher ones leave less of a spot, and fewer samples
LEAK = 1.3  # spots inflate an order's variance if it is this many times the next order's
MOST_SAMPLES = 50_000
OUTLIER = 4.0  # standard deviations
FINEST = 0.003  # of a spot's height: its shape is known no better, even in an image with no noise
MOST_PHOTONS = 1e4  # in the background, to stand for noise that does not grow with brightness

Setting = float | np.ndarray | None
"""One number for the whole camera, a map with one for each pixel, or None if it is not given."""


class Camera(NamedTuple):
    """Photons = `gain` x (value - `offset`). Read noise counts as photons, and so lowers the offset."""

    gain: float
    offset: float

    def deviation(self, values: np.ndarray | float) -> np.ndarray:
        """The standard deviation of the noise at these values. It is never less than one photon's."""
        return np.sqrt(np.maximum(self.gain * (values - self.offset), 1.0)) / self.gain


def _checked(given: float | np.ndarray, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """A number or a map as an array. The map of one plane serves every plane of a volume."""
    values = np.asarray(given, float)
    if values.ndim and values.shape not in (shape, shape[-2:]):
        raise mpp.InputError(f"{name}: the map has shape {values.shape}, the image {shape}")
    if name != "offset" and not np.nanmedian(values) > 0:
        raise mpp.InputError(f"{name}: should be greater than 0")
    return values


def flat_fielded(image: mpp.Image, gain: Setting, offset: Setting) -> tuple[mpp.Image, np.ndarray]:
    """The image as if each pixel had the median gain and offset, and the factor that each was given."""
    gains = _checked(1.0 if gain is None else gain, "gain", image.shape)
    offsets = _checked(0.0 if offset is None else offset, "offset", image.shape)
    response = np.where(gains > 0, gains, np.nan) / np.nanmedian(gains)
    if not (gains.ndim or offsets.ndim):
        return image, response
    values = (image.raw - offsets) * response + np.nanmedian(offsets)
    values = np.where(image.raw >= image.saturation, image.raw, values)
    flat = replace(
        image, numbers=values[..., None], valid=np.isfinite(values), stated_saturation=image.saturation
    )
    return flat, response


def variances(camera: Camera, background: np.ndarray, given: Setting, response: np.ndarray) -> np.ndarray:
    """The variance of each pixel with no spot on it.

    A `given` map replaces as much of the measured variance as it explains.
    """
    measured = camera.deviation(background) ** 2
    if given is None:
        return measured
    own = _checked(given, "variance", background.shape) * response**2
    own = np.where(own > 0, own, np.nan)
    return own + (measured - np.nanmean(np.minimum(own, 10 * np.nanmedian(own)))).clip(0)


def measure_camera(values: np.ndarray) -> Camera:
    """Fit a camera by the lowest order of differences that spots do not inflate. NaN values are left out."""
    bright = np.nanquantile(values, 0.99)
    cameras = (_fitted(*_roughness(values, order)) for order in ORDERS)
    for camera, finer in itertools.pairwise(cameras):
        if (camera.deviation(bright) / finer.deviation(bright)) ** 2 < LEAK:
            break
    else:
        camera = finer
    background = float(np.nanquantile(values, 0.1))
    height = float(bright - background)
    if camera.deviation(bright) < FINEST * height:
        return Camera(1 / (FINEST**2 * height), background - height / 10)
    return camera


def _fitted(means: np.ndarray, squares: np.ndarray) -> Camera:
    """Fit the line of variance against mean, by reweighted least squares."""
    background = float(np.quantile(means, 0.1))
    # A squared standard normal has its 90% quantile at 2.7.
    typical = float(np.quantile(squares, 0.9)) / 2.7 or squares.mean()
    if not typical:  # nothing varies
        return Camera(1.0, background - 1)
    rise = means - background
    slope = 0.0
    floor = typical  # the variance at the background
    for _ in range(12):
        variances = np.maximum(floor + slope * rise, floor / 2)
        # Counts of under a photon have longer tails than the normal distribution's.
        is_inlier = squares < OUTLIER**2 * (variances + slope**2)
        weights = np.where(is_inlier, 1 / variances**2, 0.0)
        middle, level = np.average([rise, squares], 1, weights)
        slope = weights @ ((rise - middle) * squares) / (weights @ (rise - middle) ** 2 + 1 / typical)
        slope = max(slope, math.sqrt(floor / MOST_PHOTONS))
        floor = max(level - slope * middle, floor / 4)
    return Camera(float(1 / slope), float(background - floor / slope))


def _roughness(values: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Local means, and squared differences whose expectation is the noise's variance at those means."""
    means = rough = values
    for axis in -1, -2:
        order = min(most, (values.shape[axis] - 1) // 2)
        weights = np.array([math.comb(order, k) ** 2 for k in range(order + 1)], float)
        rough = np.diff(rough, order, axis) / math.sqrt(weights.sum())
        means = np.lib.stride_tricks.sliding_window_view(means, order + 1, axis) @ (weights / weights.sum())
    known = np.isfinite(rough)
    if not known.any():
        return values[np.isfinite(values)], np.zeros(np.isfinite(values).sum())
    step = math.ceil(known.sum() / MOST_SAMPLES)
    return means[known][::step], rough[known][::step] ** 2
