"""A hierarchy of regions. An edge matters if the regions on its two sides stay apart until they are large."""

import numpy as np
from scipy.sparse import csc_array

from mppkit.models.photos.crests import Edgels

CELLS_PER_REGION = 38


def hierarchy_cues(
    edgels: Edgels, walls: np.ndarray, relief: np.ndarray, histograms: np.ndarray
) -> dict[str, np.ndarray]:
    """Describe the merge that at last joins the two sides of each edgel. The maps have cells of 2 x 2 pixels.

    Args:
        edgels: The candidate edgels.
        walls: The probability of a boundary in each cell.
        relief: A surface whose watershed gives the smallest regions.
        histograms: Each cell's histograms of colour and texture.
    """
    from skimage.segmentation import watershed

    n_regions = max(relief.size // CELLS_PER_REGION, 1)
    labels = watershed(relief, n_regions, compactness=0.001).clip(1) - 1
    sides = np.array([labels[edgels.shifted(across).pixels(labels.shape, cell=2)] for across in (-2.5, 2.5)])
    wall, contrast, area = _Regions(labels, walls, histograms).merge_all(sides)
    return {
        "inside_a_region": (sides[0] == sides[1]).astype(np.float32),
        "merged_wall": np.sqrt(wall),
        "merged_contrast": contrast,
        "merged_area": np.log(area + 30),
    }


class _Regions:
    """Regions and the borders between them.

    Attributes:
        areas: Each region's number of cells.
        totals: Each region's summed histograms.
        borders: The two regions of each border, as an array of shape (2, borders).
        codes: One number for each border, in ascending order.
        lengths: Each border's length.
        walls: The probability of a boundary, summed along each border.
    """

    def __init__(self, labels: np.ndarray, walls: np.ndarray, histograms: np.ndarray) -> None:
        # Each cell begins as a region of its own.
        self.areas = np.ones(labels.size, np.float32)
        self.totals = histograms.reshape(labels.size, -1)
        cells = np.arange(labels.size).reshape(labels.shape)
        self.borders = np.hstack([[grid[:-1].ravel(), grid[1:].ravel()] for grid in (cells, cells.T)])
        self.lengths: np.ndarray = np.ones(self.borders.shape[1])
        self.walls = walls.ravel()[self.borders].max(axis=0)
        self._relabel(labels.ravel())

    def _relabel(self, labels: np.ndarray) -> None:
        """Merge the regions that are given the same label."""
        members = csc_array((np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)))
        self.areas = members @ self.areas
        self.totals = members @ self.totals
        borders = labels[self.borders]
        remains = borders[0] != borders[1]
        self.codes, new_border = np.unique(self._code(borders[:, remains]), return_inverse=True)
        self.borders = np.array(np.divmod(self.codes, len(self.areas)))
        self.lengths = np.bincount(new_border, self.lengths[remains])
        self.walls = np.bincount(new_border, self.walls[remains])

    def _code(self, pairs: np.ndarray) -> np.ndarray:
        return pairs.min(axis=0).astype(np.int64) * len(self.areas) + pairs.max(axis=0)

    def merge_all(self, pairs: np.ndarray) -> np.ndarray:
        """Merge until one region is left.

        Args:
            pairs: Pairs of regions, as an array of shape (2, N).

        Returns:
            Three rows: the mean wall, the contrast and the smaller area at the merge that joins each pair.
        """
        at_merge = np.zeros((3, pairs.shape[1]), np.float32)
        waiting = np.flatnonzero(pairs[0] != pairs[1])
        pairs = pairs[:, waiting]
        while len(self.codes):
            areas = self.areas[self.borders]
            first, second = self.totals[self.borders] / areas[..., None]
            contrast = np.sqrt(((first - second) ** 2 / (first + second + 0.01)).sum(axis=1))
            wall = self.walls / self.lengths
            size = areas.prod(axis=0) / areas.sum(axis=0)
            labels = self._mutual_choices(cost=(wall + 0.02) * (contrast + 0.1) ** 0.7 * size**0.25)
            is_joined = labels[pairs[0]] == labels[pairs[1]]
            border = np.searchsorted(self.codes, self._code(pairs[:, is_joined]))
            at_merge[:, waiting[is_joined]] = [wall[border], contrast[border], areas.min(axis=0)[border]]
            waiting = waiting[~is_joined]
            pairs = labels[pairs[:, ~is_joined]]
            self._relabel(labels)
        return at_merge

    def _mutual_choices(self, cost: np.ndarray) -> np.ndarray:
        """Give new labels that join every two regions whose border is the cheapest of both."""
        # Ties, as in a flat area, fall in a fixed random order: in their own order, few pairs would agree.
        tie_breaker = np.random.default_rng(0).random(len(cost))
        rank = np.argsort(np.lexsort((tie_breaker, cost)))
        cheapest = np.full(len(self.areas), len(cost))
        for side in self.borders:
            np.minimum.at(cheapest, side, rank)
        is_mutual = (cheapest[self.borders] == rank).all(axis=0)
        first, second = self.borders[:, is_mutual]
        labels = np.arange(len(self.areas))
        labels[second] = first
        return np.unique(labels, return_inverse=True)[1]
