"""The width of lines, at half their contrast."""

import numpy as np
from scipy import ndimage

from mppkit.models.filters import gaussian

SAMPLES = 33  # across a line; odd, so that one is on its crest
OFF_CENTRE = 2  # samples
MIN_STRENGTH = 0.45


def log_widths(grey: np.ndarray, strength: np.ndarray, best: np.ndarray, widest: float) -> np.ndarray:
    """Map the log of the full width at half maximum of nearby bright lines. It is NaN far from any.

    Args:
        grey: The image, of shape (H, W).
        strength: The evidence from 0 to 1 for a line in each direction, of shape (H, W, K).
        best: The evidence for the best direction.
        widest: The greatest width that is measured.
    """
    y, x = np.nonzero(best > MIN_STRENGTH)
    angle = strength[y, x].argmax(axis=1) * np.pi / strength.shape[2]
    sides = _across(best, x, y, angle, np.array([-1.0, 1.0]), 0.0)
    on_crest = best[y, x] >= sides.max(axis=1)
    x, y = x[on_crest], y[on_crest]
    angle = angle[on_crest]
    weight = np.zeros(best.shape, np.float32)
    total = np.zeros(best.shape, np.float32)
    weight[y, x] = best[y, x] ** 4
    total[y, x] = weight[y, x] * np.log(widths_at(grey, x, y, angle, widest))
    weight = gaussian(weight, widest / 5)
    total = gaussian(total, widest / 5)
    return total / np.where(weight > 0, weight, np.float32("nan"))


def widths_at(grey: np.ndarray, x: np.ndarray, y: np.ndarray, angle: np.ndarray, widest: float) -> np.ndarray:
    """Measure the widths of the bright lines that pass through these places in these directions."""
    offsets, step = np.linspace(-widest, widest, SAMPLES, retstep=True)
    profiles = [_across(grey, x, y, angle, offsets, shift * widest / 5) for shift in (-1, 0, 1)]
    return step * np.maximum(_half_maximum_width(np.mean(profiles, axis=0)), 1)


def _across(
    image: np.ndarray, x: np.ndarray, y: np.ndarray, angle: np.ndarray, offsets: np.ndarray, along: float
) -> np.ndarray:
    """Read the image at right angles to each line, `along` pixels further on, with a row for each line."""
    cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
    places = [y[:, None] + along * sin + offsets * cos, x[:, None] + along * cos - offsets * sin]
    return ndimage.map_coordinates(image, places, order=1, mode="nearest")


def _half_maximum_width(profiles: np.ndarray) -> np.ndarray:
    """Measure in samples how far each profile stays above half its height, to both sides of its crest."""
    middle = SAMPLES // 2
    rim = SAMPLES // 5
    rows = np.arange(len(profiles))
    background = np.median(np.hstack([profiles[:, :rim], profiles[:, -rim:]]), axis=1, keepdims=True)
    heights = profiles - background
    # The line may pass a little to one side.
    crest = middle - OFF_CENTRE + heights[:, middle - OFF_CENTRE : middle + OFF_CENTRE + 1].argmax(axis=1)
    above_half = heights - heights[rows, crest, None] / 2
    width = np.zeros(len(profiles))
    for direction in 1, -1:
        samples = (crest[:, None] + direction * np.arange(middle + 1)).clip(0, SAMPLES - 1)
        side = np.take_along_axis(above_half, samples, axis=1)
        n_above = np.minimum(np.cumprod(side[:, 1:] > 0, axis=1).sum(axis=1), middle - 1)
        last = side[rows, n_above]
        beyond = side[rows, n_above + 1]
        width += n_above + (last / np.maximum(last - beyond, 1e-9)).clip(0, 1)
    return width
