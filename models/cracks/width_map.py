"""The width of lines, at half their contrast."""

import numpy as np
from scipy import ndimage

from mppkit.models.filters import gaussian

SAMPLES = 33  # across a line; odd, so that one is on its crest
OFF_CENTRE = 2  # samples
MIN_STRENGTH = 0.45


def log_widths(grey: np.ndarray, strength: np.ndarray, best: np.ndarray, widest: float) -> np.ndarray:
    """(H, W) log of the full width at half maximum of nearby bright lines; NaN far from any.

    `strength` (H, W, K), from 0 to 1, says where the lines are and which way they run. `best` is its maximum.
    """
    y, x = np.nonzero(best > MIN_STRENGTH)
    angle = strength[y, x].argmax(axis=1) * np.pi / strength.shape[2]
    sides = _across(best, x, y, angle, np.array([-1.0, 1.0]), 0.0)
    on_crest = best[y, x] >= sides.max(axis=1)
    x, y, angle = x[on_crest], y[on_crest], angle[on_crest]
    weight, total = np.zeros((2, *best.shape), np.float32)
    weight[y, x] = best[y, x] ** 4
    total[y, x] = weight[y, x] * np.log(widths_at(grey, x, y, angle, widest))
    weight, total = (gaussian(plane, widest / 5) for plane in (weight, total))
    return total / np.where(weight > 0, weight, np.float32("nan"))


def widths_at(grey: np.ndarray, x: np.ndarray, y: np.ndarray, angle: np.ndarray, widest: float) -> np.ndarray:
    """Of the bright lines that pass through these places in these directions."""
    offsets, step = np.linspace(-widest, widest, SAMPLES, retstep=True)
    profiles = np.mean([_across(grey, x, y, angle, offsets, shift * widest / 5) for shift in (-1, 0, 1)], 0)
    return step * np.maximum(_half_maximum_width(profiles), 1)


def _across(
    image: np.ndarray, x: np.ndarray, y: np.ndarray, angle: np.ndarray, offsets: np.ndarray, along: float
) -> np.ndarray:
    """(points, offsets): the image at right angles to each line, `along` pixels further on."""
    cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
    places = [y[:, None] + along * sin + offsets * cos, x[:, None] + along * cos - offsets * sin]
    return ndimage.map_coordinates(image, places, order=1, mode="nearest")


def _half_maximum_width(profiles: np.ndarray) -> np.ndarray:
    """In samples: how far each profile stays above half its height, to both sides of the middle."""
    middle, rim = SAMPLES // 2, SAMPLES // 5
    heights = profiles - np.median(np.hstack([profiles[:, :rim], profiles[:, -rim:]]), axis=1, keepdims=True)
    # The line may pass a little to one side.
    crest = middle - OFF_CENTRE + heights[:, middle - OFF_CENTRE : middle + OFF_CENTRE + 1].argmax(axis=1)
    rows, steps = np.arange(len(heights)), np.arange(middle + 1)
    above, width = heights - heights[rows, crest, None] / 2, np.zeros(len(heights))
    for sign in 1, -1:
        side = np.take_along_axis(above, (crest[:, None] + sign * steps).clip(0, SAMPLES - 1), axis=1)
        inside = np.minimum(np.cumprod(side[:, 1:] > 0, axis=1).sum(axis=1), middle - 1)
        last, beyond = side[rows, inside], side[rows, inside + 1]
        width += inside + (last / np.maximum(last - beyond, 1e-9)).clip(0, 1)
    return width
