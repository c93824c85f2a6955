"""From edgels to the oriented evidence that segments integrate."""

import math

import numpy as np

from mppkit.loops import fast_loop
from mppkit.models.photos.crests import Edgels, crest_points
from mppkit.models.photos.filters import blur, gradient
from mppkit.models.pixels import resampled

ORIENTATIONS = 8
FAINTEST = 0.02


def ridge_edgels(probability: np.ndarray, scale: float) -> Edgels:
    """Find the centre lines of a probability image, thin or broad, in cells of `scale` pixels."""
    cells = resampled(probability[..., None], scale)
    height = blur(cells, 1.0) + blur(cells, 2.5)
    dx, dy = gradient(height)
    xx, xy = gradient(dx)
    _, yy = gradient(dy)
    points = crest_points(height[..., 0], -np.dstack([xx, xy, yy]), FAINTEST / scale)
    # Read the image's own pixels, since resampling or interpolation would dim a line that is one pixel wide.
    steps = np.linspace(-0.7, 0.7, 2 * math.ceil(scale) + 1)
    values = [probability[points.shifted(step).pixels(probability.shape, 1 / scale)] for step in steps]
    return points._replace(probability=np.max(values, axis=0))


def away_from_holes(edgels: Edgels, valid: np.ndarray | None, scale: float) -> Edgels:
    """Keep the edgels that have image data on both sides."""
    if valid is None:
        return edgels
    sides = [valid[edgels.shifted(across).pixels(valid.shape, 1 / scale)] for across in (-2, 0, 2)]
    return edgels.where(np.logical_and.reduce(sides))


def oriented_map(edgels: Edgels, shape: tuple[int, int], width: float, turn: float) -> np.ndarray:
    """Map each edgel's probability by place and direction, fading over `width` pixels and `turn` radians.

    The fading is the same for every edge, so a broad or bold one does not pay for a second chain beside it.
    """
    kept = edgels.where(edgels.probability > FAINTEST)
    x, y, angle, probability = (column.astype(float) for column in kept)
    directions = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    deviation = (angle[:, None] - directions + np.pi / 2) % np.pi - np.pi / 2
    values = (probability[:, None] * np.exp(-((deviation / turn) ** 4))).astype(np.float32)
    planes = np.zeros((*shape, ORIENTATIONS), np.float32)
    _paint(planes, x, y, angle, values, width)
    return planes


@fast_loop
def _paint(
    planes: np.ndarray, x: np.ndarray, y: np.ndarray, angle: np.ndarray, values: np.ndarray, width: float
) -> None:
    reach = int(1.6 * width + 1)
    for index in range(len(x)):
        cos, sin = np.cos(angle[index]), np.sin(angle[index])
        own_row = round(y[index])
        own_column = round(x[index])
        for row in range(max(own_row - reach, 0), min(own_row + reach + 1, planes.shape[0])):
            for column in range(max(own_column - reach, 0), min(own_column + reach + 1, planes.shape[1])):
                dx, dy = column - x[index], row - y[index]
                beyond = max(abs(dx * cos + dy * sin) - 0.7, 0.0)
                across = (dy * cos - dx * sin) / width
                fade = np.float32(np.exp(-(across**2) - beyond**2))
                for k in range(planes.shape[2]):
                    planes[row, column, k] = max(planes[row, column, k], fade * values[index, k])
