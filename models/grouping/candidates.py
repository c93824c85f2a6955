"""Closed contours that might be a figure's outline, and the cues by which they are judged.

Each is a ratio contour in which area counts by a weight: first a window, laid in turn all over the
image, and then the likeness of each cell to what the last contour enclosed.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, sparse

import mppkit as mpp
from mppkit.models.closing.mesh import Mesh
from mppkit.models.grouping.appearance import Appearance

CELL = 4  # pixels
WINDOWS = (0.12, 0.25)  # Gaussian widths, as a share of the image's size
ROUNDS = 3  # contours from each window
MIN_CELLS = 20  # inside a contour, and outside it


class Candidate(NamedTuple):
    inside: np.ndarray  # a mask of cells
    cues: dict[str, float]


class Proposer:
    """Finds candidates among edgels (rows of x0, y0, x1, y1) with a boundary probability each."""

    def __init__(self, ends: np.ndarray, strength: np.ndarray, appearance: Appearance) -> None:
        self.mesh = Mesh.of(ends, step=8.0)
        self.appearance = appearance
        self.shape = appearance.colour.shape
        self.length = self.mesh.length
        self.strength = np.append(strength, 0)[self.mesh.owner]  # a gap, whose owner is -1, has none
        self.cost = self.length * (1 - np.minimum(self.strength / 0.7, 0.9))
        self.all_colours = appearance.histogram(np.ones(self.shape))
        self.enclosure = self._enclosure()
        self.edges = self._boundary_in_cells()

    def _boundary_in_cells(self) -> np.ndarray:
        """Give the length of boundary in each cell. Each edge of the mesh is two arcs."""
        middle = (self.mesh.points[self.mesh.tail] + self.mesh.points[self.mesh.head]) / (2 * CELL)
        x, y = middle.round().astype(int).clip(0, np.array(self.shape[::-1]) - 1).T
        edges = np.zeros(self.shape)
        np.add.at(edges, (y, x), self.length * self.strength / 2)
        return edges

    def candidates(self) -> list[Candidate]:
        found: dict[frozenset[int], Candidate] = {}
        for weights in self._windows():
            for _ in range(ROUNDS):
                running_sums = np.pad(weights.cumsum(axis=1), ((0, 0), (1, 0)))
                cycle = self.mesh.best_cycle(self.enclosure @ running_sums.ravel(), self.cost)
                arcs = frozenset(cycle.tolist())
                inside = self._fill(cycle)
                if arcs in found or not MIN_CELLS <= inside.sum() <= inside.size - MIN_CELLS:
                    break
                distance = ndimage.distance_transform_cdt(~inside)
                likeness = self._likeness(inside)
                found[arcs] = Candidate(inside, self._cues(cycle, distance, likeness))
                weights = likeness * np.exp(-distance / np.sqrt(inside.sum())) - 0.4
        return list(found.values())

    def _likeness(self, inside: np.ndarray) -> np.ndarray:
        """Say for each cell, from 0 to 1, how much commoner its colour is inside a contour than outside."""
        within = self.appearance.histogram(inside)
        within = within / within.sum() + 1e-4
        without = self.appearance.histogram(~inside)
        without = without / without.sum() + 1e-4
        return (within / (within + 1.5 * without))[self.appearance.colour]

    def _windows(self) -> Iterator[np.ndarray]:
        """Yield the first weights of the cells: even ones, and then Gaussians all over the image."""
        yield np.ones(self.shape)
        n_rows, n_columns = self.shape
        for width in np.multiply(WINDOWS, np.sqrt(n_rows * n_columns)):
            for down, across in product(_gaussians(n_rows, width), _gaussians(n_columns, width)):
                yield np.outer(down, across) - 0.2

    def _enclosure(self) -> sparse.csr_array:
        """Write Green's theorem as a matrix, from running sums along rows to each arc's share of the area."""
        height, width = self.shape
        counts = np.ceil(self.length / CELL).astype(int)
        arc, rank = mpp.ragged_range(counts)
        along = (rank + 0.5) / counts[arc]
        start = self.mesh.points[self.mesh.tail[arc]]
        step = self.mesh.points[self.mesh.head[arc]] - start
        x, y = (start + step * along[:, None]).T / CELL
        # Each piece of an arc reads the running sums by linear interpolation between two columns.
        column, fraction = np.divmod((x + 0.5).clip(0, width - 1e-6), 1)
        cell = (y.round().clip(0, height - 1) * (width + 1) + column).astype(int)
        rise = step[:, 1] / counts[arc]
        values = np.r_[rise * (1 - fraction), rise * fraction]
        indices = np.r_[arc, arc], np.r_[cell, cell + 1]
        matrix = sparse.csr_array((values, indices), shape=(len(counts), height * (width + 1)))
        # An arc and its reverse must cancel exactly.
        reverse = np.lexsort((self.mesh.tail, self.mesh.head))
        return (matrix - matrix[reverse]) / 2

    def _fill(self, cycle: np.ndarray) -> np.ndarray:
        """Mark the cells that a cycle encloses."""
        mask = Image.new("1", self.shape[::-1])
        corners = self.mesh.points[self.mesh.tail[cycle]] / CELL + 0.5
        ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), fill=1)
        return np.array(mask)

    def _cues(self, cycle: np.ndarray, distance: np.ndarray, likeness: np.ndarray) -> dict[str, float]:
        """Describe a contour, given each cell's distance from it. No cue says where in the image it lies."""
        inside = distance == 0
        # The farthest cells keep the ring from being empty.
        ring = ((distance > 1) & (distance < 8)) | (distance == distance.max())
        within = self.appearance.histogram(inside)
        around = self.appearance.histogram(ring)
        length = self.length[cycle]
        gaps = length[self.mesh.owner[cycle] < 0]
        size = np.log(inside.mean() / 0.15)
        y, x = np.nonzero(inside)
        narrow, wide = np.linalg.eigvalsh(np.cov(x, y)) + 1
        # A figure that goes on beyond the contour has its own colours in some sector of the ring.
        ring_y, ring_x = np.nonzero(ring)
        sector = (np.arctan2(ring_y - y.mean(), ring_x - x.mean()) // (np.pi / 4)).astype(int) % 8
        leaks = np.bincount(sector, likeness[ring], minlength=8) / (np.bincount(sector, minlength=8) + 1)
        return {
            "size": size,
            "size_squared": size**2,
            "long_gaps": gaps @ gaps / length.sum() / 20,
            "elongation": np.log(wide / narrow),
            "contrast": _chi_squared(within, around),
            "leak": np.sort(leaks)[-2:].mean(),
            "own_colours": within @ (within / (self.all_colours + 1e-9)) / within.sum(),
            "edges_outside": self.edges[distance > 1].sum() / self.edges.sum(),
            "edges_beside": self.edges[(distance > 1) & (distance < 5)].sum() / length.sum(),
        }


def _gaussians(size: int, width: float) -> np.ndarray:
    """Give Gaussians that are evenly spaced along one axis, one in each row."""
    count = max(1, round(0.6 * size / width))
    centres = (np.arange(count) + 0.5) * size / count
    return np.exp(-np.square(np.arange(size) - centres[:, None]) / (2 * width**2))


def _chi_squared(first: np.ndarray, second: np.ndarray) -> float:
    first = first / first.sum()
    second = second / second.sum()
    return (np.square(first - second) / (first + second + 1e-9)).sum() / 2
