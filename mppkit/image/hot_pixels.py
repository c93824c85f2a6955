"""Hot and dead pixels: finding them, and replacing them with the median of their neighbourhood."""

import functools
from collections.abc import Callable
from typing import Literal

import numpy as np

Deviation = Callable[[np.ndarray], np.ndarray]
"""Gives the standard deviation of the noise at each brightness."""

Border = Literal["reflect", "edge"]

LEAST_SIDE = 8  # a smaller image has too few pixels to show what its range is
SIGNIFICANCE = 5.5  # standard deviations
SHARPEST = 0.4  # a spot of sigma 0.65 stands out from its neighbours by this share of its height
CURVATURE = np.outer([-0.5, 1, -0.5], [-0.5, 1, -0.5])
WIDEST_SPECK = 6  # pixels
MOST_SPECKS = 20
GLARE = 2.0  # a speck stands this many times as high as all else

_ROW_STEPS, _COLUMN_STEPS = np.indices((3, 3)).reshape(2, 9)
_CENTRE = 4  # the pixel's own place among those nine


def find_hot_pixels(
    planes: np.ndarray, noise: Deviation | None = None, background: float | None = None
) -> np.ndarray:
    """Find the hot and dead pixels of an image.

    Without `noise`, only gross faults count: lone pixels that lie further outside the range of the rest than
    that range is wide. Small objects and thin lines are left alone. With `noise`, the image is taken to be
    blurred by its optics, and any pixel counts that stands out more sharply than a point of light can.

    Args:
        planes: One plane or several, with rows and columns as the last two axes and no missing values.
        noise: A function that gives the standard deviation of the noise at each brightness.
        background: With `noise`, the level far below which a pixel is dead. By default, the 10% quantile.

    Returns:
        A mask with the shape of `planes`.

    Example:
        >>> image = np.random.default_rng(0).normal(100, 5, (32, 32)) + 5 * np.arange(32)
        >>> image[3, 4] += 5000
        >>> image[20, 21] += 60
        >>> np.argwhere(find_hot_pixels(image)).tolist()
        [[3, 4]]
        >>> np.argwhere(find_hot_pixels(image, noise=lambda level: np.full_like(level, 5))).tolist()
        [[3, 4], [20, 21]]
    """
    if noise is None:
        return _far_outside_the_range(planes)
    if background is None:
        background = float(np.quantile(planes, 0.1))
    return _sharper_than_light(planes, noise, background)


def fill_with_medians(planes: np.ndarray, faulty: np.ndarray, border: Border = "reflect") -> np.ndarray:
    """Replace each faulty pixel with the median of the 3 x 3 pixels around it.

    Args:
        planes: One plane or several, with rows and columns as the last two axes.
        faulty: A mask of the same shape, such as `find_hot_pixels` returns.
        border: What lies beyond the image, as for `np.pad`. `reflect` counts no faulty pixel twice, and
            `edge` keeps more of a slope that runs up to the border.

    Returns:
        A mended copy, or `planes` itself if no pixel is faulty.

    Example:
        >>> image = np.array([[1, 2, 1], [2, 99, 2], [1, 2, 1]])
        >>> fill_with_medians(image, image == 99)[1].tolist()
        [2, 2, 2]
    """
    if not faulty.any():
        return planes
    filled = planes.copy(order="K")
    filled[faulty] = np.median(_neighbourhoods(planes, faulty, border), axis=1)
    return filled


def find_specks(plane: np.ndarray, ignored: np.ndarray | None = None) -> np.ndarray:
    """Find saturated specks, which are clumps of hot pixels, glints or dust.

    They count only if they are few, small, flat on top, and twice as high above the background as all else.

    Args:
        plane: A grey image.
        ignored: A mask of pixels to pass over, such as those of a scale bar.

    Returns:
        A mask with the shape of `plane`.

    Example:
        >>> image = np.random.default_rng(0).normal(100, 5, (32, 32))
        >>> image[10:13, 10:13] = 4095
        >>> int(find_specks(image).sum())
        9
    """
    from scipy import ndimage

    background = np.median(plane[::4, ::4])
    highest = plane.max()
    glaring = plane > background + (highest - background) / GLARE
    if ignored is not None:
        glaring &= ~ignored
    if 0 < np.count_nonzero(glaring) <= MOST_SPECKS * WIDEST_SPECK**2:
        boxes = ndimage.find_objects(ndimage.label(glaring, np.ones((3, 3)))[0])
        are_flat = (plane[glaring] == highest).mean() > 0.6
        are_small = all(max(plane[box].shape) <= WIDEST_SPECK for box in boxes)
        if are_flat and are_small and len(boxes) <= MOST_SPECKS:
            return glaring
    return np.zeros(plane.shape, bool)


def _neighbourhoods(planes: np.ndarray, chosen: np.ndarray, border: Border = "reflect") -> np.ndarray:
    """One row for each chosen pixel, with the 3 x 3 values around it."""
    *plane, row, column = (index[:, None] for index in np.nonzero(chosen))
    # Padding the indices spares copying the image.
    rows = np.pad(np.arange(planes.shape[-2]), 1, border)[row + _ROW_STEPS]
    columns = np.pad(np.arange(planes.shape[-1]), 1, border)[column + _COLUMN_STEPS]
    return planes[*plane, rows, columns]


def _far_outside_the_range(planes: np.ndarray) -> np.ndarray:
    faulty = np.zeros(planes.shape, bool)
    height, width = planes.shape[-2:]
    if min(height, width) < LEAST_SIDE:
        return faulty
    few = planes.size // (height * width) * max(8, height * width // 1000)
    lowest = np.float64(planes.min())
    highest = np.float64(planes.max())
    third = (highest - lowest) / 3
    if min(np.count_nonzero(planes <= lowest + third), np.count_nonzero(planes >= highest - third)) > few:
        return faulty  # The rest spans a third of the range or more, so nothing is that far outside it.
    low, high = _inner_range(planes, few)
    span = high - low
    if span == 0 or (lowest >= low - span and highest <= high + span):
        return faulty
    suspect = (planes > np.float64(high + span)) | (planes < np.float64(low - span))
    neighbours = np.sort(np.delete(_neighbourhoods(planes, suspect), _CENTRE, axis=1), axis=1)
    # One neighbour may be faulty too. A small bright object, or a thin line, has more.
    faulty[suspect] = (neighbours[:, -2] <= high + span / 2) & (neighbours[:, 1] >= low - span / 2)
    return faulty


def _inner_range(values: np.ndarray, few: int) -> tuple[float, float]:
    """The range without the `few` lowest and highest values."""
    # NumPy ranks 8-bit numbers many times more slowly than wider ones.
    ranked = values.astype(np.int16 if values.itemsize == 1 else values.dtype).ravel(order="K")
    ranked.partition(few)
    low = float(ranked[few])
    ranked.partition(-1 - few)
    return low, float(ranked[-1 - few])


def _sharper_than_light(planes: np.ndarray, noise: Deviation, background: float) -> np.ndarray:
    planes = np.asarray(planes, float)
    padded = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(1, 1)] * 2, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (-2, -1))
    curvature = np.einsum("...ij,ij", windows, CURVATURE)
    # Medians are costly, so they are taken only where the least possible margin is passed.
    lowest = functools.reduce(np.minimum, (windows[..., i, j] for i, j in np.ndindex(3, 3)))
    suspect = np.maximum(curvature, background - planes) > SIGNIFICANCE * noise(lowest)

    values = planes[suspect]
    curvature = curvature[suspect]
    around = _neighbourhoods(planes, suspect)
    medians = np.median(around, axis=1)
    margins = SIGNIFICANCE * noise(medians)
    is_sharp = curvature > SHARPEST * np.ptp(around, axis=1)
    is_hot = is_sharp & (np.minimum(curvature, values - medians) > margins)
    is_dead = values < np.minimum(medians, background) - margins
    faulty = np.zeros(planes.shape, bool)
    faulty[suspect] = is_hot | is_dead
    return faulty
