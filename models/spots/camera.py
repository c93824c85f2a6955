"""What an image shows of its camera: the noise at each brightness, faulty pixels, and where it saturates."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

ORDERS = 2, 4, 6, 8  # of differences along x and y: higher ones leave less of a spot, and fewer samples
LEAK = 1.3
MOST_SAMPLES = 50_000
OUTLIER, FAULTY = 4.0, 5.5  # deviations
SHARPEST = 0.4  # a spot of sigma 0.65 stands out from its neighbours by this share of its height
FINEST = 0.003  # of a spot's height: its shape is known no better, even in an image with no noise
MOST_PHOTONS = 1e4  # at the ground, to stand for noise that does not grow with brightness


class Camera(NamedTuple):
    """Photons = `gain` x (value - `offset`). Read noise counts as photons, and so lowers the offset."""

    gain: float
    offset: float

    def deviation(self, values: np.ndarray | float) -> np.ndarray:
        return np.sqrt(np.maximum(self.gain * (values - self.offset), 1.0)) / self.gain


def saturation_level(values: np.ndarray) -> float:
    """The highest value, if more pixels have it than any of the next few. Otherwise infinity."""
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    return float(levels[-1]) if len(levels) > 16 and counts[-1] > counts[-6:-1].max() else math.inf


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
