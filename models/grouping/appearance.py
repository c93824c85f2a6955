"""A photograph's colours and textures as a small palette, on a grid of cells."""

from typing import NamedTuple

import numpy as np

from mppkit.models.photos.filters import blur, gradient

COLOURS = 64
UNITS = np.array([14, 5, 6, 0.6], np.float32)  # differences in L, a, b and log roughness that count alike
BLEED = 0.4  # in those units, how far a colour counts towards its neighbours in the palette


class Appearance(NamedTuple):
    """The look of each cell of a photograph.

    Attributes:
        planes: L, a, b and the log of the roughness.
        colour: Each cell's entry in the palette.
        bleed: How much each entry of the palette counts towards each other one.
    """

    planes: np.ndarray
    colour: np.ndarray
    bleed: np.ndarray

    @classmethod
    def of(cls, lab: np.ndarray) -> "Appearance":
        """Make a cell of every second pixel of every second row."""
        dx, dy = gradient(blur(lab[..., :1], 0.8))
        roughness = np.log(blur(np.hypot(dx, dy), 3.0) + 0.3)
        planes = np.dstack([blur(lab, 1.0), roughness])[::2, ::2]
        cells = (planes / UNITS).reshape(-1, len(UNITS))
        palette = _k_means(cells[:: 1 + len(cells) // 4000])
        bleed = np.exp(-np.square(palette[:, None] - palette).sum(axis=2) / (2 * BLEED**2))
        return cls(planes, _nearest(cells, palette).reshape(planes.shape[:2]), bleed / bleed.sum(axis=0))

    def halved(self) -> "Appearance":
        return Appearance(self.planes[::2, ::2], np.ascontiguousarray(self.colour[::2, ::2]), self.bleed)

    def histogram(self, weights: np.ndarray) -> np.ndarray:
        """Count how much of each colour there is under a mask, or under weights for the cells."""
        return self.bleed @ np.bincount(self.colour.ravel(), weights.ravel(), COLOURS)


def _nearest(cells: np.ndarray, palette: np.ndarray) -> np.ndarray:
    return (np.square(palette).sum(axis=1) / 2 - cells @ palette.T).argmin(axis=1)


def _k_means(cells: np.ndarray) -> np.ndarray:
    """Make the palette. It starts from the farthest points, which keeps rare colours and is not random."""
    chosen = [0]
    distance = np.full(len(cells), np.inf)
    while len(chosen) < COLOURS:
        distance = np.minimum(distance, np.square(cells - cells[chosen[-1]]).sum(axis=1))
        chosen.append(int(distance.argmax()))
    palette = cells[chosen]
    for _ in range(8):
        members = np.eye(COLOURS, dtype=np.float32)[_nearest(cells, palette)]
        palette = (members.T @ cells + palette) / (members.sum(axis=0)[:, None] + 1)
    return palette
