"""Edgels: points on the crests of a map, each with a direction."""

from typing import NamedTuple

import numpy as np

from mppkit.models.photos.filters import sample


class Edgels(NamedTuple):
    """Boundary points placed between pixels, about one to a pixel of length. `angle` is the tangent's."""

    x: np.ndarray
    y: np.ndarray
    angle: np.ndarray
    probability: np.ndarray

    def where(self, keep: np.ndarray) -> "Edgels":
        """Pick some of the edgels, by a mask or by their indices."""
        return Edgels(*(column[keep] for column in self))

    def shifted(self, across: float | np.ndarray, along: float = 0) -> "Edgels":
        """Move each edgel by so many pixels across its own direction, and along it."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return self._replace(x=self.x + along * cos - across * sin, y=self.y + along * sin + across * cos)

    def pixels(self, shape: tuple[int, ...], cell: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """Give the row and the column under each edgel, in an array with `cell` pixels to an element."""
        rows = ((self.y + 0.5) / cell).astype(int)
        columns = ((self.x + 0.5) / cell).astype(int)
        return rows.clip(0, shape[0] - 1), columns.clip(0, shape[1] - 1)

    def mask(self, shape: tuple[int, ...], threshold: float) -> np.ndarray:
        """Mark the pixels of the edgels whose probability is above a threshold."""
        mask = np.zeros(shape[:2], bool)
        mask[self.where(self.probability > threshold).pixels(shape)] = True
        return mask

    def read(self, planes: np.ndarray, across: float = 0, along: float = 0, cell: int = 1) -> np.ndarray:
        """Read the planes at an offset in pixels from each edgel, giving an array of (edgels, channels)."""
        moved = self.shifted(across, along)
        return sample(planes, moved.x, moved.y, cell)

    def parallel_part(self, tensors: np.ndarray) -> np.ndarray:
        """Say how much of each (xx, xy, yy) gradient tensor comes from edges parallel to its edgel."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return tensors[:, 0] * sin * sin - 2 * tensors[:, 1] * sin * cos + tensors[:, 2] * cos * cos


def crest_points(height: np.ndarray, tensor: np.ndarray, floor: float) -> Edgels:
    """Find the points above `floor` where `height` peaks along the main axis of an (xx, xy, yy) tensor.

    Their `probability` is the height there.
    """
    from skimage.morphology import thin

    rows, columns = np.nonzero(height > floor)
    xx, xy, yy = tensor[rows, columns].T
    angle = (0.5 * np.arctan2(2 * xy, xx - yy) + np.pi / 2) % np.pi
    points = Edgels(columns, rows, angle, height[rows, columns])
    before = points.read(height[..., None], across=-1)[:, 0] - points.probability
    after = points.read(height[..., None], across=1)[:, 0] - points.probability
    peaks = np.zeros(height.shape, bool)
    peaks[rows, columns] = (before <= 0) & (after <= 0) & (before + after < 0)
    keep = thin(peaks, 1)[rows, columns]
    shift = 0.5 * (before - after)[keep] / (before + after)[keep]  # the vertex of a parabola
    return points.where(keep).shifted(shift)
