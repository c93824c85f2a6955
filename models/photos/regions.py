"""A hierarchy of regions. An edge matters if the regions on its two sides stay apart until they are large."""

import numpy as np
from scipy.sparse import csc_array

from mppkit.models.photos.crests import Edgels

CELLS_PER_REGION = 38


def hierarchy_cues(edgels: Edgels, walls: np.ndarray, relief: np.ndarray, histograms: np.ndarray) -> dict:
    """What held when the two sides of each edgel were at last merged. The maps have cells of 2 x 2 pixels.

    Args:
        walls: the probability of a boundary in each cell.
        relief: a surface whose watershed gives the smallest regions.
    """
    from skimage.segmentation import watershed

    labels = watershed(relief, max(relief.size // CELLS_PER_REGION, 1), compactness=0.001).clip(1) - 1
    sides = np.array([labels[edgels.shifted(across).pixels(labels.shape, cell=2)] for across in (-2.5, 2.5)])
    wall, contrast, area = _Regions(labels, walls, histograms).merge_all(sides)
    return {
        "inside_a_region": (sides[0] == sides[1]).astype(np.float32),
        "merged_wall": np.sqrt(wall),
        "merged_contrast": contrast,
        "merged_area": np.log(area + 30),
    }


class _Regions:
    """Regions with their areas and summed histograms, and their borders' lengths and summed walls."""

    def __init__(self, labels: np.ndarray, walls: np.ndarray, histograms: np.ndarray) -> None:
        self.areas = np.ones(labels.size, np.float32)
        self.totals = histograms.reshape(labels.size, -1)
        cells = np.arange(labels.size).reshape(labels.shape)
        self.borders = np.hstack([[grid[:-1].ravel(), grid[1:].ravel()] for grid in (cells, cells.T)])
        self.lengths: np.ndarray = np.ones(self.borders.shape[1])
        self.walls = walls.ravel()[self.borders].max(axis=0)
        self._relabel(labels.ravel())

    def _relabel(self, labels: np.ndarray) -> None:
        members = csc_array((np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)))
        self.areas, self.totals = members @ self.areas, members @ self.totals
        borders = labels[self.borders]
        kept = borders[0] != borders[1]
        self.codes, which = np.unique(self._code(borders[:, kept]), return_inverse=True)
        self.borders = np.array(np.divmod(self.codes, len(self.areas)))
        self.lengths, self.walls = (np.bincount(which, sums[kept]) for sums in (self.lengths, self.walls))

    def _code(self, pairs: np.ndarray) -> np.ndarray:
        return pairs.min(axis=0).astype(np.int64) * len(self.areas) + pairs.max(axis=0)

    def merge_all(self, pairs: np.ndarray) -> np.ndarray:
        """For (2, N) regions: the mean wall, contrast and smaller area at the merge that joins them."""
        facts = np.zeros((3, pairs.shape[1]), np.float32)
        waiting = np.flatnonzero(pairs[0] != pairs[1])
        pairs = pairs[:, waiting]
        while len(self.codes):
            areas = self.areas[self.borders]
            first, second = self.totals[self.borders] / areas[..., None]
            contrast = np.sqrt(((first - second) ** 2 / (first + second + 0.01)).sum(axis=1))
            wall = self.walls / self.lengths
            cost = (wall + 0.02) * (contrast + 0.1) ** 0.7 * (areas.prod(axis=0) / areas.sum(axis=0)) ** 0.25
            labels = self._mutual_choices(cost)
            joined = labels[pairs[0]] == labels[pairs[1]]
            border = np.searchsorted(self.codes, self._code(pairs[:, joined]))
            facts[:, waiting[joined]] = wall[border], contrast[border], areas.min(axis=0)[border]
            waiting, pairs = waiting[~joined], labels[pairs[:, ~joined]]
            self._relabel(labels)
        return facts

    def _mutual_choices(self, cost: np.ndarray) -> np.ndarray:
        """New labels that join every two regions whose border is the cheapest of both."""
        # Ties, as on flat ground, fall in a fixed random order: in their own order, few pairs would agree.
        rank = np.argsort(np.lexsort((np.random.default_rng(0).random(len(cost)), cost)))
        cheapest = np.full(len(self.areas), len(cost))
        for side in self.borders:
            np.minimum.at(cheapest, side, rank)
        first, second = self.borders[:, (cheapest[self.borders] == rank).all(axis=0)]
        labels = np.arange(len(self.areas))
        labels[second] = first
        return np.unique(labels, return_inverse=True)[1]
