"""What an image shows of its camera: the noise at each brightness, faulty pixels, and where it saturates."""

import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

import mppkit as mpp

ORDERS = 2, 4, 6, 8  # of differences along x and y: higher ones leave less of a spot, and fewer samples
LEAK = 1.3
MOST_SAMPLES = 50_000
OUTLIER, FAULTY = 4.0, 5.5  # deviations
SHARPEST = 0.4  # a spot of sigma 0.65 stands out from its neighbours by this share of its height
FINEST = 0.003  # of a spot's height: its shape is known no better, even in an image with no noise
STRETCH = 31  # pixels, over most of which a faulty line must stand out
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


def padding(values: np.ndarray) -> np.ndarray:
    """Patches of the lowest value, such as alignment leaves, if noise hardly gives it anywhere else."""
    lowest = values == np.nanmin(values)
    patches = ndimage.grey_opening(lowest, 3, axes=(-2, -1))
    rest = values[~patches & np.isfinite(values)]
    is_apart = len(rest) and np.quantile(rest, 0.02) - np.nanmin(values) > np.ptp(
        np.quantile(rest, [0.02, 0.2])
    )
    return patches & bool(is_apart)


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


def faulty_pixels(values: np.ndarray, camera: Camera, ground: float, rounds: int = 2) -> np.ndarray:
    """Hot pixels, which stand out more sharply than light can, and dead ones, far below even the ground."""
    plane, curved = {"axes": (-2, -1), "mode": "mirror"}, values
    for axis in -1, -2:
        curved = ndimage.correlate1d(curved, [-0.5, 1, -0.5], axis, mode="mirror")
    usual = ndimage.median_filter(values, 3, **plane)
    margin = FAULTY * (camera.deviation(usual) + 1 / camera.gain)
    sharp = curved > SHARPEST * ndimage.morphological_gradient(values, 3, **plane)
    hot = sharp & (np.minimum(curved, values - usual) > margin)
    faulty = hot | (values < np.minimum(usual, ground) - margin)
    if rounds > 1 and faulty.any():  # one hides its weaker neighbour
        faulty |= faulty_pixels(np.where(faulty, usual, values), camera, ground, rounds - 1)
    return faulty


def faulty_lines(values: np.ndarray, camera: Camera) -> np.ndarray:
    """Stretches of rows and columns that stand out from their neighbours more sharply than light can."""
    faulty = np.zeros(values.shape, bool)
    for along, across in (-1, -2), (-2, -1):
        ridges = ndimage.correlate1d(values, np.array([1, -4, 6, -4, 1]) / 6, across, mode="mirror")
        ridges /= camera.deviation(ndimage.uniform_filter1d(values, 5, across))
        lasting = np.abs(ndimage.median_filter(ridges, STRETCH, mode="constant", axes=[along]))
        error = max(1.5 * float(np.median(lasting)), 1.75 / math.sqrt(STRETCH))
        is_sharpest = lasting > 0.8 * ndimage.maximum_filter1d(lasting, 5, across)
        faulty |= is_sharpest & (lasting > FAULTY * error)
    return faulty
