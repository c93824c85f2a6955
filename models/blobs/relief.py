"""The image as heights above its uneven ground, and the levels by which those heights are judged.

The relief is drawn on a grid on which a typical blob has the same radius whatever the image, so lengths
here are in typical radii, and the work follows the number of blobs that could fit.
"""

import math
from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.models.blobs.survey import survey
from mppkit.models.filters import box_mean, gaussian, odd, opening, slope
from mppkit.models.grain import pixel_noise, steepness_by_height
from mppkit.models.pixels import resampled

GRID_RADIUS, MOST_ZOOM = 8.0, 2.0
BLUR, MOST_BLUR = 0.16, 0.35
CLEAN = 25.0  # the blur widens until a typical blob stands this many noise deviations high
GROUND_WINDOW = 6.0
BRIGHTEST = 2.0  # times the median blob: however bright a few others are, that is the most that is typical


class Relief(NamedTuple):
    height: np.ndarray
    zoom: float  # cells to a pixel
    radius: float  # the typical one, in cells


class Levels(NamedTuple):
    zero: float  # the usual height between blobs
    noise: float
    typical: float  # a typical blob's height above `zero`
    bright: float  # the same, with the few brightest blobs counted in full


def relief(image: mpp.Image, radius: float, blur: float) -> Relief:
    zoom = min(GRID_RADIUS / radius, MOST_ZOOM)
    grey = image.grey
    # The opening alone takes a slope up to the border for a blob. But in a close-up, the trend is the blob.
    if max(grey.shape) > GROUND_WINDOW * radius:
        grey = grey - _trend(grey, radius)
    smooth = gaussian(resampled(grey, 1 / zoom, cubic=True), blur * radius * zoom, truncate=3)
    side = odd(GROUND_WINDOW * radius * zoom)
    ground = box_mean(opening(smooth, side), side)
    return Relief(smooth - ground, zoom, radius * zoom)


def _trend(grey: np.ndarray, radius: float) -> np.ndarray:
    """A quadratic surface through the darker half of the image."""
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in grey.shape)
    some = np.s_[:: 1 + len(y) // 50, :: 1 + len(x) // 50]
    u, v = (grid.ravel() for grid in np.meshgrid(x[some[1]], y[some[0]]))
    powers = np.column_stack([u**0, u, v, u * u, u * v, v * v])
    # Resources, for among single noisy pixels the darker half would follow the surface's own errors.
    values = box_mean(grey, odd(radius / 2))[some].ravel()
    dark = np.ones(len(values), bool)
    for _ in range(4):
        c = np.linalg.lstsq(powers[dark], values[dark], rcond=1e-4)[0]
        excess = values - powers @ c
        dark = excess <= np.median(excess)
    return c[0] + x * (c[1] + c[3] * x) + (y * (c[2] + c[5] * y))[:, None] + np.outer(c[4] * y, x)


def needed_blur(image: mpp.Image, radius: float) -> float:
    _, noise, typical, _ = image.constant(levels, radius, BLUR)
    return min(BLUR * max(CLEAN * noise / typical, 1), MOST_BLUR)


def levels(image: mpp.Image, radius: float, blur: float) -> Levels:
    from skimage.filters import threshold_otsu

    height, zoom, cells = image.derived(relief, radius, blur)
    sigma, usual = math.hypot(blur * cells, 0.3 * max(zoom, 1)), image.derived(survey).contrast
    white = zoom * image.derived(pixel_noise) / (2 * math.sqrt(math.pi) * sigma)
    noise = _noise(height, sigma, max(white, min(1e-3, usual / 200)))
    sample = height[::2, ::2].ravel()
    roots = np.sqrt(_capped(np.maximum(sample, 0), round(3 * math.pi * cells**2 / 4)))
    high = roots > threshold_otsu(roots)
    if not high.any():
        return Levels(0.0, noise, 1.0, 1.0)
    zero = min(float(np.median(sample[~high])), 3 * noise)
    capped, bright = float(np.quantile(roots[high], 0.8)) ** 2, float(np.quantile(sample[high], 0.8))
    # A few bright blobs are set aside only in favour of dimmer ones, and not of the ground's own swell.
    least = min(0.7 * image.derived(survey).faintest, float(sample.max()))
    return Levels(zero, noise, *(min(max(own, least) - zero, BRIGHTEST * usual) for own in (capped, bright)))


def _capped(values: np.ndarray, few: int) -> np.ndarray:
    """Values with the `few` highest cut down, eightfold at most."""
    rank = max(len(values) - 1 - few, 0)
    return np.minimum(values, max(np.partition(values, rank)[rank], values.max() / 8))


def _noise(height: np.ndarray, sigma: float, from_pixels: float) -> float:
    """The deviation of the noise in heights that a Gaussian of `sigma` cells has smoothed."""
    heights, slopes = height[::2, ::2].ravel(), np.hypot(slope(height, 0), slope(height, 1))[::2, ::2].ravel()
    if len(heights) < 5 or np.ptp(steepness := steepness_by_height(height)) < steepness.min() / 4:
        # With no sign of blobs, leave room for tails that are longer than a Gaussian's.
        return 1.5 * max(from_pixels, float(np.ptp(np.quantile(heights, [0.16, 0.84]))) / 2)
    # Slopes see noise that neighbouring pixels share. They follow Rayleigh's law, whose low end is safe
    # from blobs unless those fill the image.
    from_slopes = float(np.quantile(slopes, 0.2)) * sigma / math.sqrt(-math.log(0.8))
    return min(max(from_slopes, from_pixels), 1.5 * from_pixels)
