"""A photograph's colours and textures as a small palette, on a grid of cells."""

from typing import NamedTuple

import numpy as np

from mppkit.models.photos.filters import blur, gradient

COLOURS = 64
UNITS = np.array([14, 5, 6, 0.6], np.float32)  # differences in L, a, b and log roughness that count alike
BLEED = 0.4  # in those units, how far a colour counts towards its neighbours in the palette


class Appearance(NamedTuple):
    """`planes` are L, a, b and log roughness; `colour` is each cell's entry in the palette."""

    planes: np.ndarray
    colour: np.ndarray
    bleed: np.ndarray

    @classmethod
    def of(cls, lab: np.ndarray) -> "Appearance":
        """One cell for every second pixel of every second row."""
        roughness = np.log(blur(np.hypot(*gradient(blur(lab[..., :1], 0.8))), 3.0) + 0.3)
        planes = np.dstack([blur(lab, 1.0), roughness])[::2, ::2]
        cells = (planes / UNITS).reshape(-1, len(UNITS))
        palette = _k_means(cells[:: 1 + len(cells) // 4000])
        bleed = np.exp(-np.square(palette[:, None] - palette).sum(axis=2) / (2 * BLEED**2))
        return cls(planes, _nearest(cells, palette).reshape(planes.shape[:2]), bleed / bleed.sum(axis=0))

    def halved(self) -> "Appearance":
        return Appearance(self.planes[::2, ::2], np.ascontiguousarray(self.colour[::2, ::2]), self.bleed)

    def histogram(self, weights: np.ndarray) -> np.ndarray:
        """How much of each colour there is under a mask, or under weights for the cells."""
        return self.bleed @ np.bincount(self.colour.ravel(), weights.ravel(), COLOURS)


def _nearest(cells: np.ndarray, palette: np.ndarray) -> np.ndarray:
    return (np.square(palette).sum(axis=1) / 2 - cells @ palette.T).argmin(axis=1)


def _k_means(cells: np.ndarray) -> np.ndarray:
    """Started from the farthest points, so that rare colours have their entries and nothing is random."""
    chosen, distance = [0], np.full(len(cells), np.inf)
    while len(chosen) < COLOURS:
        distance = np.minimum(distance, np.square(cells - cells[chosen[-1]]).sum(axis=1))
        chosen.append(int(distance.argmax()))
    palette = cells[chosen]
    for _ in range(8):
        members = np.eye(COLOURS, dtype=np.float32)[_nearest(cells, palette)]
        palette = (members.T @ cells + palette) / (members.sum(axis=0)[:, None] + 1)
    return palette
