"""The image as heights above its uneven background, and the levels by which those heights are judged.

The relief is drawn on a grid on which a typical blob has the same radius whatever the image, so lengths
here are in typical radii, and the work follows the number of blobs that could fit.
"""

import math
from typing import NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.models.blobs.summary import summarise_blobs
from mppkit.models.filters import box_mean, gaussian, odd, opening, slope
from mppkit.models.grain import pixel_noise, steepness_by_height
from mppkit.models.pixels import resampled

GRID_RADIUS = 8.0  # the typical radius, in cells
MOST_ZOOM = 2.0  # cells to a pixel
BLUR = 0.16
MOST_BLUR = 0.35
CLEAN = 25.0  # the blur widens until a typical blob stands this many noise deviations high
BACKGROUND_WINDOW = 6.0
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
    """Smooth the image on the grid, and subtract its background."""
    zoom = min(GRID_RADIUS / radius, MOST_ZOOM)
    grey = image.grey
    # The opening alone takes a slope up to the border for a blob. But in a close-up, the trend is the blob.
    if max(grey.shape) > BACKGROUND_WINDOW * radius:
        grey = grey - _trend(grey, radius)
    smooth = gaussian(resampled(grey, 1 / zoom, cubic=True), blur * radius * zoom, truncate=3)
    side = odd(BACKGROUND_WINDOW * radius * zoom)
    background = box_mean(opening(smooth, side), side)
    return Relief(smooth - background, zoom, radius * zoom)


def _trend(grey: np.ndarray, radius: float) -> np.ndarray:
    """A quadratic surface through the darker half of the image."""
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in grey.shape)
    some = np.s_[:: 1 + len(y) // 50, :: 1 + len(x) // 50]
    u, v = (grid.ravel() for grid in np.meshgrid(x[some[1]], y[some[0]]))
    powers = np.column_stack([u**0, u, v, u * u, u * v, v * v])
    # Local means, for among single noisy pixels the darker half would follow the surface's own errors.
    values = box_mean(grey, odd(radius / 2))[some].ravel()
    dark = np.ones(len(values), bool)
    for _ in range(4):
        c = np.linalg.lstsq(powers[dark], values[dark], rcond=1e-4)[0]
        excess = values - powers @ c
        dark = excess <= np.median(excess)
    return c[0] + x * (c[1] + c[3] * x) + (y * (c[2] + c[5] * y))[:, None] + np.outer(c[4] * y, x)


def needed_blur(image: mpp.Image, radius: float) -> float:
    """The blur that the image's noise calls for, in typical radii."""
    _, noise, typical, _ = image.constant(levels, radius, BLUR)
    return min(BLUR * max(CLEAN * noise / typical, 1), MOST_BLUR)


def levels(image: mpp.Image, radius: float, blur: float) -> Levels:
    """Measure the relief's zero and noise, and the height of a typical blob in it."""
    from skimage.filters import threshold_otsu

    height, zoom, cells = image.derived(relief, radius, blur)
    blobs = image.derived(summarise_blobs)
    sigma = math.hypot(blur * cells, 0.3 * max(zoom, 1))
    white = zoom * image.derived(pixel_noise) / (2 * math.sqrt(math.pi) * sigma)
    noise = _noise(height, sigma, max(white, min(1e-3, blobs.contrast / 200)))
    sample = height[::2, ::2].ravel()
    roots = np.sqrt(_capped(np.maximum(sample, 0), round(3 * math.pi * cells**2 / 4)))
    high = roots > threshold_otsu(roots)
    if not high.any():
        return Levels(0.0, noise, 1.0, 1.0)
    zero = min(float(np.median(sample[~high])), 3 * noise)
    # A few bright blobs are set aside only in favour of dimmer ones, and not of the background's own swell.
    least = min(0.7 * blobs.faintest, float(sample.max()))
    most = BRIGHTEST * blobs.contrast
    typical = max(float(np.quantile(roots[high], 0.8)) ** 2, least)
    bright = max(float(np.quantile(sample[high], 0.8)), least)
    return Levels(zero, noise, min(typical - zero, most), min(bright - zero, most))


def _capped(values: np.ndarray, few: int) -> np.ndarray:
    """Values with the `few` highest cut down, eightfold at most."""
    rank = max(len(values) - 1 - few, 0)
    return np.minimum(values, max(np.partition(values, rank)[rank], values.max() / 8))


def _noise(height: np.ndarray, sigma: float, from_pixels: float) -> float:
    """The deviation of the noise in heights that a Gaussian of `sigma` cells has smoothed."""
    heights = height[::2, ::2].ravel()
    if len(heights) < 5 or _is_evenly_steep(height):
        # With no sign of blobs, leave room for tails that are longer than a Gaussian's.
        return 1.5 * max(from_pixels, float(np.ptp(np.quantile(heights, [0.16, 0.84]))) / 2)
    # Slopes see noise that neighbouring pixels share. They follow Rayleigh's distribution, whose low end is
    # safe from blobs unless those fill the image.
    slopes = np.hypot(slope(height, 0), slope(height, 1))[::2, ::2].ravel()
    from_slopes = float(np.quantile(slopes, 0.2)) * sigma / math.sqrt(-math.log(0.8))
    return min(max(from_slopes, from_pixels), 1.5 * from_pixels)


def _is_evenly_steep(height: np.ndarray) -> bool:
    """Whether the slopes are alike at all heights, as they are in mere noise."""
    steepness = steepness_by_height(height)
    return bool(np.ptp(steepness) < steepness.min() / 4)
