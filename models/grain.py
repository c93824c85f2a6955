"""An image's own grain: the noise and artefacts that it shows by chance where there is nothing."""

import math
from statistics import NormalDist

import numpy as np

import mppkit as mpp
from mppkit.models.filters import gaussian, slope
from mppkit.models.pixels import resampled

SHARP = 0.49  # the second difference at a lag over that at twice the lag, from which detail is resolved
CHANCE = 5.8  # deviations: what Gaussian grain may reach in a large image
ARTEFACT = 9.0  # counts: the most that compression makes of flat background, once smoothed


def pixel_noise(image: mpp.Image) -> float:
    """The standard deviation of white noise, by Immerkaer's mask."""
    if min(image.shape) < 3:
        return 1.0
    rough = np.abs(np.diff(np.diff(image.grey, 2, 0), 2, 1)) / 6
    if (rough < 1e-6).mean() > 0.5:  # rare counts on a flat background, whose long tails need more room
        return 1.4 * float(np.sqrt(np.square(rough).mean()))
    return float(rough.mean() * math.sqrt(math.pi / 2))


def smallest_step(image: mpp.Image) -> float:
    """One count of the file, on the scale of `grey`. 0 for floats, and for a mask of zeros and ones."""
    stored = image.stored
    if stored.dtype.kind == "f" or stored.max() <= 1:
        return 0.0
    counts = max(float(band.max()) - float(band.min()) for band in np.moveaxis(stored, -1, 0))
    return float(np.ptp(image.grey)) / max(counts, 1)


def coarseness(image: mpp.Image, most: float) -> float:
    """The size of its finest detail in pixels, up to `most`: about 3 if it was enlarged three times."""
    rows = image.grey[:: 1 + image.shape[0] // 200]

    def bend(lag: int) -> float:
        return float(np.abs(rows[:, 2 * lag :] + rows[:, : -2 * lag] - 2 * rows[:, lag:-lag]).mean())

    # Over a smooth stretch, the bend grows fourfold with a doubled lag. In grain it does not grow.
    for lag in range(1, math.ceil(min(most, image.shape[1] / 8)) + 1):
        if bend(lag) >= SHARP * bend(2 * lag):
            return float(lag)
    return float(most)


def steepness_by_height(height: np.ndarray) -> np.ndarray:
    """The mean slope in each fifth of the heights. Gaussian grain, however coarse, has the same in all."""
    slopes = np.hypot(slope(height, 0)[::2, ::2], slope(height, 1)[::2, ::2]).ravel()
    parts = np.array_split(slopes[np.argsort(height[::2, ::2].ravel())], min(5, len(slopes)))
    return np.array([part.mean() for part in parts])


def has_plateaus(grey: np.ndarray, radius: float) -> bool:
    """Whether slopes ease above some height, as on things with a rim. In grain they hold or grow."""
    smooth = gaussian(grey, 0.16 * radius)
    steepness = steepness_by_height(smooth - gaussian(smooth, 2 * radius, truncate=2))
    return bool((steepness < 0.91 * np.maximum.accumulate(steepness)).any())


def is_clipped_grain(image: mpp.Image) -> bool:
    """Whether much of the image lies at its lowest value, and the rest is just a Gaussian's upper tail."""
    grey = image.grey - image.grey.min()
    values = grey[:: 1 + image.shape[0] // 256, :: 1 + image.shape[1] // 256]
    above = values[values > 0]
    share = len(above) / values.size
    if not 0.03 < share < 0.9 or len(above) < 100:
        return False
    # Fit the quantiles of the values above the clip to those of a normal distribution's tail.
    z_score = NormalDist().inv_cdf
    clipped_at = z_score(1 - share)
    ranks = np.array([0.25, 0.5, 0.75, 0.9, 0.97])
    expected = np.array([z_score(1 - share * (1 - rank)) - clipped_at for rank in ranks])
    found = np.quantile(above, ranks)
    sigma = found @ expected / (expected @ expected)
    slack = 0.6 * image.derived(smallest_step) + 0.04 * found[-1] + 0.08 * found
    if (np.abs(found - sigma * expected) > slack).any() or grey.max() > sigma * (CHANCE - clipped_at):
        return False
    # Smoothing brings out a faint object, and flattens grain.
    return _largest_z_score(gaussian(grey, 3.0)) < 1.25 * _largest_z_score(grey)


def is_compression(image: mpp.Image) -> bool:
    """Whether all that it shows, but for shading, is a few counts high and a few pixels wide."""
    step = image.derived(smallest_step)
    if not step:
        return False
    fine = image.derived(_detail_of, 1.0, 1)
    return bool(np.abs(fine).max() < ARTEFACT * step and _detail_of(image, 4.0, 2).std() < fine.std() / 3)


def is_gaussian_grain(image: mpp.Image) -> bool:
    """Whether its detail, fine and coarse, is as symmetric and as free of outliers as a Gaussian field's."""
    for sigma in 1.0, 3.0:
        margin = round(4 * sigma)
        detail = image.derived(_detail_of, sigma, 2)[margin:-margin, margin:-margin]
        if detail.size < 1000 or not detail.std():
            return False
        scores = (detail - detail.mean()) / detail.std()
        squares = scores * scores
        skewness = (squares * scores).mean()
        excess_kurtosis = (squares**2).mean() - 3
        slack = 0.15 + 15 * sigma / math.sqrt(detail.size)
        if _largest_z_score(detail) > CHANCE or max(abs(skewness), abs(excess_kurtosis)) > slack:
            return False
    return True


def is_shading(image: mpp.Image) -> bool:
    """Whether it is so smooth that it has not even grain."""
    detail = image.derived(_detail_of, 1.0, 2)[12:-12, 12:-12]
    return bool(detail.size and np.abs(detail).max() < 1e-4 * np.ptp(image.grey))


def is_empty(image: mpp.Image, scale: float) -> bool:
    """Whether a photograph, reduced by `scale`, shows nothing but grain and shading."""
    own = mpp.Image(resampled(image.grey, scale)[..., None], image.stored)
    return any(test(own) for test in (is_shading, is_compression, is_clipped_grain, is_gaussian_grain))


def _detail_of(image: mpp.Image, sigma: float, times: int) -> np.ndarray:
    """What a band-pass filter lets through. Twice over, it leaves nothing of curved shading."""
    values = image.grey if times == 1 else image.derived(_detail_of, sigma, times - 1)
    smooth = gaussian(values, sigma, truncate=3)
    return smooth - gaussian(smooth, 2 * sigma, truncate=3)


def _largest_z_score(values: np.ndarray) -> float:
    """How far the farthest value is from the mean, in standard deviations."""
    return float(np.abs(values - values.mean()).max() / (values.std() + 1e-30))
