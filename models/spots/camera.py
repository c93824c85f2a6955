"""What an image shows of its camera: the noise at each brightness, and where it saturates."""

import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import mppkit as mpp

ORDERS = 2, 4, 6, 8  # of differences along x and y: higher ones leave less of a spot, and fewer samples
LEAK = 1.3
MOST_SAMPLES = 50_000
OUTLIER = 4.0  # deviations
FINEST = 0.003  # of a spot's height: its shape is known no better, even in an image with no noise
MOST_PHOTONS = 1e4  # at the ground, to stand for noise that does not grow with brightness


class Camera(NamedTuple):
    """Photons = `gain` x (value - `offset`). Read noise counts as photons, and so lowers the offset."""

    gain: float
    offset: float

    def deviation(self, values: np.ndarray | float) -> np.ndarray:
        return np.sqrt(np.maximum(self.gain * (values - self.offset), 1.0)) / self.gain


def _map(values: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """A plane's serves every plane of a volume."""
    if np.ndim(values) and values.shape not in (shape, shape[-2:]):
        raise mpp.InputError(f"{name}: the map has shape {values.shape}, the image {shape}")
    if name != "offset" and not np.nanmedian(values) > 0:
        raise mpp.InputError(f"{name}: should be greater than 0")
    return np.asarray(values, float)


def flat_fielded(image: mpp.Image, gain: Any, offset: Any) -> tuple[mpp.Image, np.ndarray]:
    """As if each pixel had the median gain and offset, and the factor by which each was multiplied."""
    gain = _map(1.0 if gain is None else gain, "gain", image.shape)
    offset = _map(0.0 if offset is None else offset, "offset", image.shape)
    response = np.where(gain > 0, gain, np.nan) / np.nanmedian(gain)
    if not (gain.ndim or offset.ndim):
        return image, response
    values = (image.raw - offset) * response + np.nanmedian(offset)
    values = np.where(image.raw >= image.saturation, image.raw, values)
    changes: dict[str, Any] = {"numbers": values[..., None], "valid": np.isfinite(values)}
    return replace(image, **changes, stated_saturation=image.saturation), response


def variances(camera: Camera, background: np.ndarray, given: Any, response: np.ndarray) -> np.ndarray:
    """Of each pixel with no spot on it. A `given` map stands for as much of the camera's as it explains."""
    measured = camera.deviation(background) ** 2
    if given is None:
        return measured
    own = _map(given, "variance", background.shape) * response**2
    own = np.where(own > 0, own, np.nan)
    return own + (measured - np.nanmean(np.minimum(own, 10 * np.nanmedian(own)))).clip(0)


def saturation_level(values: np.ndarray) -> float:
    """Where values pile up at the top: the highest itself, or the shoulder of a plate. Otherwise infinity."""
    values = values[np.isfinite(values)]
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= 16:
        return math.inf
    if counts[-1] > counts[-6:-1].max():
        return float(levels[-1])
    # Unless it is cut off, a spot has no more pixels in its top tenth than in any lower one.
    counts, edges = np.histogram(values, 10, (np.median(values), levels[-1]))
    lower = counts[-4:-1].max()
    return float(edges[-2]) if counts[-1] > 1.5 * lower + 4 * math.sqrt(lower + 1) else math.inf


def measure_camera(values: np.ndarray) -> Camera:
    """By the lowest order of differences that spots do not inflate. NaN marks values to leave out."""
    bright, cameras = np.nanquantile(values, 0.99), (_fitted(*_roughness(values, order)) for order in ORDERS)
    for camera, finer in itertools.pairwise(cameras):
        if (camera.deviation(bright) / finer.deviation(bright)) ** 2 < LEAK:
            break
    else:
        camera = finer
    ground = float(np.nanquantile(values, 0.1))
    height = float(bright - ground)
    if camera.deviation(bright) < FINEST * height:
        return Camera(1 / (FINEST**2 * height), ground - height / 10)
    return camera


def _fitted(means: np.ndarray, squares: np.ndarray) -> Camera:
    """The line of variance against mean, by reweighted least squares."""
    ground, typical = float(np.quantile(means, 0.1)), float(np.quantile(squares, 0.9)) / 2.7 or squares.mean()
    if not typical:  # nothing varies
        return Camera(1.0, ground - 1)
    rise, slope, floor = means - ground, 0.0, typical
    for _ in range(12):
        variances = np.maximum(floor + slope * rise, floor / 2)
        # Counts of under a photon have longer tails than the normal law's.
        weights = (squares < OUTLIER**2 * (variances + slope**2)) / variances**2
        middle, level = np.average([rise, squares], 1, weights)
        slope = weights @ ((rise - middle) * squares) / (weights @ (rise - middle) ** 2 + 1 / typical)
        slope = max(slope, math.sqrt(floor / MOST_PHOTONS))
        floor = max(level - slope * middle, floor / 4)
    return Camera(float(1 / slope), float(ground - floor / slope))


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
