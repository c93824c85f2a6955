"""What an image shows on either side of an edgel."""

import numpy as np

SQUARE = 6  # the side of the paper's square, in pixels


def side_means(pixels: np.ndarray, ends: np.ndarray, square: int = SQUARE) -> np.ndarray:
    """The mean of (H, W, channels) on each side of each edgel, as (edgels, 2, channels).

    The square is that of the pixels nearest the edgel's midpoint, and the edgel's line cuts it in two.
    Pixels on the line belong to neither side, and the image's rim is repeated outwards.
    """
    height, width, channels = pixels.shape
    means = np.empty((len(ends), 2, channels))
    offset_y, offset_x = np.mgrid[:square, :square].reshape(2, -1)
    for start in range(0, len(ends), 10_000):
        x0, y0, x1, y1 = ends[start : start + 10_000].T[:, :, None]
        x = np.floor((x0 + x1 - square) / 2 + 1).astype(int) + offset_x
        y = np.floor((y0 + y1 - square) / 2 + 1).astype(int) + offset_y
        angle = np.arctan2(y1 - y0, x1 - x0)
        across = (y - y0) * np.cos(angle) - (x - x0) * np.sin(angle)
        sides = np.stack([across > 1e-6, across < -1e-6], axis=1)
        values = pixels[y.clip(0, height - 1), x.clip(0, width - 1)]
        means[start : start + 10_000] = sides / sides.sum(axis=2, keepdims=True) @ values
    return means


def darker_first(means: np.ndarray) -> np.ndarray:
    """Order each edgel's two sides by their first channel."""
    return np.where((means[:, 0, 0] > means[:, 1, 0])[:, None, None], means[:, ::-1], means)


def points_along(ends: np.ndarray, across: float = 0) -> np.ndarray:
    """Five points on each edgel, moved `across` pixels aside: (5, edgels) complex numbers."""
    start, step = ends[:, :2] @ [1, 1j], (ends[:, 2:] - ends[:, :2]) @ [1, 1j]
    return start + np.linspace(0.1, 0.9, 5)[:, None] * step + 1j * across * np.exp(1j * np.angle(step))


def along(plane: np.ndarray, ends: np.ndarray, across: float = 0, cell: int = 1) -> np.ndarray:
    """The mean of a plane along each edgel, moved `across` pixels aside. An element is `cell` pixels."""
    points = points_along(ends, across)
    rows = np.rint(points.imag / cell).astype(int).clip(0, plane.shape[0] - 1)
    columns = np.rint(points.real / cell).astype(int).clip(0, plane.shape[1] - 1)
    return plane[rows, columns].mean(axis=0)


def lengths(ends: np.ndarray) -> np.ndarray:
    return np.hypot(*(ends[:, 2:] - ends[:, :2]).T)
