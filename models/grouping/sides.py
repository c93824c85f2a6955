"""What an image shows on either side of an edgel."""

import numpy as np

from mppkit.models.segments.linking import as_complex

SQUARE = 6  # the side of the paper's square, in pixels
EDGELS_AT_ONCE = 10_000


def side_means(pixels: np.ndarray, ends: np.ndarray, square: int = SQUARE) -> np.ndarray:
    """Average pixels of shape (H, W, channels) on each side of each edgel, giving (edgels, 2, channels).

    The square is that of the pixels nearest the edgel's midpoint, and the edgel's line cuts it in two.
    Pixels on the line belong to neither side, and the image's rim is repeated outwards.
    """
    height, width, channels = pixels.shape
    means = np.empty((len(ends), 2, channels))
    offset_y, offset_x = np.mgrid[:square, :square].reshape(2, -1)
    for start in range(0, len(ends), EDGELS_AT_ONCE):
        batch = slice(start, start + EDGELS_AT_ONCE)
        x0, y0, x1, y1 = ends[batch].T[:, :, None]
        x = np.floor((x0 + x1 - square) / 2 + 1).astype(int) + offset_x
        y = np.floor((y0 + y1 - square) / 2 + 1).astype(int) + offset_y
        angle = np.arctan2(y1 - y0, x1 - x0)
        across = (y - y0) * np.cos(angle) - (x - x0) * np.sin(angle)
        sides = np.stack([across > 1e-6, across < -1e-6], axis=1)
        values = pixels[y.clip(0, height - 1), x.clip(0, width - 1)]
        means[batch] = sides / sides.sum(axis=2, keepdims=True) @ values
    return means


def darker_first(means: np.ndarray) -> np.ndarray:
    """Order each edgel's two sides by their first channel."""
    is_reversed = means[:, 0, 0] > means[:, 1, 0]
    return np.where(is_reversed[:, None, None], means[:, ::-1], means)


def points_along(ends: np.ndarray, across: float = 0) -> np.ndarray:
    """Give five points on each edgel, moved `across` pixels aside, as (5, edgels) complex numbers."""
    start = as_complex(ends[:, :2])
    step = as_complex(ends[:, 2:] - ends[:, :2])
    aside = 1j * across * np.exp(1j * np.angle(step))
    return start + np.linspace(0.1, 0.9, 5)[:, None] * step + aside


def along(plane: np.ndarray, ends: np.ndarray, across: float = 0, cell: int = 1) -> np.ndarray:
    """Average a plane along each edgel, moved `across` pixels aside. An element is `cell` pixels."""
    points = points_along(ends, across)
    rows = np.rint(points.imag / cell).astype(int).clip(0, plane.shape[0] - 1)
    columns = np.rint(points.real / cell).astype(int).clip(0, plane.shape[1] - 1)
    return plane[rows, columns].mean(axis=0)


def lengths(ends: np.ndarray) -> np.ndarray:
    return np.hypot(*(ends[:, 2:] - ends[:, :2]).T)
