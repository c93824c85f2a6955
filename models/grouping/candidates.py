"""Closed contours that might be a figure's outline, and the cues by which they are judged.

Each is a ratio contour in which area counts by a weight: first a window, laid in turn all over the
image, and then the likeness of each cell to what the last contour enclosed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, sparse

import mppkit as mpp
from mppkit.models.closing.mesh import Mesh
from mppkit.models.grouping.appearance import Appearance

CELL = 4  # pixels
WINDOWS = (0.12, 0.25)  # Gaussian widths, as a share of the image's size
ROUNDS = 3
MIN_CELLS = 20


class Candidate(NamedTuple):
    inside: np.ndarray  # a mask of cells
    cues: dict[str, float]


class Proposer:
    """Finds candidates among edgels (rows of x0, y0, x1, y1) with a boundary probability each."""

    def __init__(self, ends: np.ndarray, strength: np.ndarray, look: Appearance) -> None:
        self.mesh, self.look, self.shape = Mesh.of(ends, step=8.0), look, look.colour.shape
        self.length = self.mesh.length
        self.strength = np.append(strength, 0)[self.mesh.owner]
        self.cost = self.length * (1 - np.minimum(self.strength / 0.7, 0.9))
        self.everything = look.histogram(np.ones(self.shape))
        self.enclosure = self._enclosure()
        middle = (self.mesh.points[self.mesh.tail] + self.mesh.points[self.mesh.head]) / (2 * CELL)
        self.edges = np.zeros(self.shape)  # the boundary length in each cell
        x, y = middle.round().astype(int).clip(0, np.array(self.shape[::-1]) - 1).T
        np.add.at(self.edges, (y, x), self.length * self.strength / 2)

    def candidates(self) -> list[Candidate]:
        found: dict[frozenset[int], Candidate] = {}
        for weights in self._windows():
            for _ in range(ROUNDS):
                gain = self.enclosure @ np.pad(weights.cumsum(axis=1), ((0, 0), (1, 0))).ravel()
                cycle = self.mesh.best_cycle(gain, self.cost)
                key, inside = frozenset(cycle.tolist()), self._fill(cycle)
                if key in found or not MIN_CELLS <= inside.sum() <= inside.size - MIN_CELLS:
                    break
                distance = ndimage.distance_transform_cdt(~inside)
                within, without = self.look.histogram(inside), self.look.histogram(~inside)
                within, without = within / within.sum() + 1e-4, without / without.sum() + 1e-4
                likeness = (within / (within + 1.5 * without))[self.look.colour]
                found[key] = Candidate(inside, self._cues(cycle, distance, likeness))
                weights = likeness * np.exp(-distance / np.sqrt(inside.sum())) - 0.4
        return list(found.values())

    def _windows(self) -> Iterator[np.ndarray]:
        yield np.ones(self.shape)
        for width in np.multiply(WINDOWS, np.sqrt(np.prod(self.shape))):
            rows, columns = (_bells(size, width) for size in self.shape)
            yield from (np.outer(row, column) - 0.2 for row in rows for column in columns)

    def _enclosure(self) -> sparse.csr_array:
        """Green's theorem as a matrix: from running sums along rows, to each arc's share of their total."""
        height, width = self.shape
        counts = np.ceil(self.length / CELL).astype(int)
        arc, rank = mpp.ragged_range(counts)
        along = (rank + 0.5) / counts[arc]
        start, end = self.mesh.points[self.mesh.tail[arc]], self.mesh.points[self.mesh.head[arc]]
        x, y = (start + (end - start) * along[:, None]).T / CELL
        column, right = np.divmod((x + 0.5).clip(0, width - 1e-6), 1)
        cell = (y.round().clip(0, height - 1) * (width + 1) + column).astype(int)
        rise = (end - start)[:, 1] / counts[arc]
        entries = np.r_[rise * (1 - right), rise * right], (np.r_[arc, arc], np.r_[cell, cell + 1])
        matrix = sparse.csr_array(entries, shape=(len(counts), height * (width + 1)))
        return (
            matrix - matrix[np.lexsort((self.mesh.tail, self.mesh.head))]
        ) / 2  # there and back is nothing

    def _fill(self, cycle: np.ndarray) -> np.ndarray:
        canvas = Image.new("1", self.shape[::-1])
        corners = self.mesh.points[self.mesh.tail[cycle]] / CELL + 0.5
        ImageDraw.Draw(canvas).polygon(corners.ravel().tolist(), fill=1)
        return np.array(canvas)

    def _cues(self, cycle: np.ndarray, distance: np.ndarray, likeness: np.ndarray) -> dict[str, float]:
        """None of them knows where in the image the contour lies."""
        inside, ring = distance == 0, (distance > 1) & (distance < 8) | (distance == distance.max())
        within, around = self.look.histogram(inside), self.look.histogram(ring)
        length, gaps = self.length[cycle], self.length[cycle][self.mesh.owner[cycle] < 0]
        size = np.log(inside.mean() / 0.15)
        y, x = np.nonzero(inside)
        ring_y, ring_x = np.nonzero(ring)
        sector = (np.arctan2(ring_y - y.mean(), ring_x - x.mean()) // (np.pi / 4)).astype(int) % 8
        leaks = np.bincount(sector, likeness[ring], 8) / (np.bincount(sector, minlength=8) + 1)
        narrow, wide = np.linalg.eigvalsh(np.cov(x, y)) + 1
        return {
            "size": size,
            "size_squared": size**2,
            "long_gaps": gaps @ gaps / length.sum() / 20,
            "elongation": np.log(wide / narrow),
            "contrast": _chi_squared(within, around),
            "leak": np.sort(leaks)[-2:].mean(),
            "own_colours": within @ (within / (self.everything + 1e-9)) / within.sum(),
            "edges_outside": self.edges[distance > 1].sum() / self.edges.sum(),
            "edges_beside": self.edges[(distance > 1) & (distance < 5)].sum() / length.sum(),
        }


def _bells(size: int, width: float) -> np.ndarray:
    count = max(1, round(0.6 * size / width))
    centres = (np.arange(count) + 0.5) * size / count
    return np.exp(-np.square(np.arange(size) - centres[:, None]) / (2 * width**2))


def _chi_squared(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first / first.sum(), second / second.sum()
    return (np.square(first - second) / (first + second + 1e-9)).sum() / 2
