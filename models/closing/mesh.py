"""Segments and the links that may fill their gaps, as a graph in which no two edges cross."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import Delaunay

import mppkit as mpp
from mppkit.models.closing.cycles import best_cycle
from mppkit.models.segments.linking import as_complex

REFINEMENTS = 2  # a piece that the triangulation still misses after so many halvings is a tiny gap
MAX_PIECES = 64  # of one segment


@dataclass(frozen=True)
class Mesh:
    """A Delaunay triangulation of points along the segments. Every cycle in it is a simple polygon.

    Each edge is two arcs. `owner` is the segment that an arc lies on, or -1 for a link over a gap.
    """

    points: np.ndarray
    tail: np.ndarray
    head: np.ndarray
    owner: np.ndarray

    @classmethod
    def of(cls, ends: np.ndarray, step: float) -> "Mesh":
        """Triangulate segments, given as rows of x0, y0, x1, y1. A link may leave one about every `step`."""
        lengths = np.hypot(*(ends[:, 2:] - ends[:, :2]).T)
        pieces, segment = _cut(ends, np.ceil(lengths / step))
        for refinement in range(REFINEMENTS + 1):
            # Ends that differ by rounding alone are one point.
            keys = as_complex(np.round(pieces.reshape(-1, 2) / step * 1e5))
            _, first, node = np.unique(keys, return_index=True, return_inverse=True)
            points = pieces.reshape(-1, 2)[first]
            arcs = _triangulate(points)
            forwards = node[::2] * len(points) + node[1::2]
            backwards = node[1::2] * len(points) + node[::2]
            is_edge = np.isin(forwards, arcs)
            if is_edge.all() or refinement == REFINEMENTS:
                break
            pieces, parent = _cut(pieces, np.where(is_edge, 1, 2))
            segment = segment[parent]
        owner = np.full(len(arcs), -1)
        owner[np.searchsorted(arcs, forwards[is_edge])] = segment[is_edge]
        owner[np.searchsorted(arcs, backwards[is_edge])] = segment[is_edge]
        tail, head = np.divmod(arcs, len(points))
        return cls(points, tail, head, owner)

    @property
    def length(self) -> np.ndarray:
        return np.hypot(*(self.points[self.head] - self.points[self.tail]).T)

    @property
    def area(self) -> np.ndarray:
        """Each arc's share of the area that a cycle encloses, by Green's theorem."""
        centred = self.points - self.points.mean(axis=0)
        x0, y0 = centred[self.tail].T
        x1, y1 = centred[self.head].T
        return (x0 + x1) / 2 * (y1 - y0)

    def best_cycle(self, gain: np.ndarray, cost: np.ndarray) -> np.ndarray:
        """Give the arcs, in order, of the cycle with the most gain per cost."""
        return best_cycle(self.tail, self.head, gain, cost)


def _cut(ends: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut each segment into so many equal pieces. Give the pieces, and the segment that each is from."""
    counts = counts.clip(1, MAX_PIECES).astype(int)
    parent, rank = mpp.ragged_range(counts)
    along = np.stack([rank, rank, rank + 1, rank + 1], axis=1) / counts[parent, None]
    pieces = np.tile(ends[parent, :2], 2) * (1 - along) + np.tile(ends[parent, 2:], 2) * along
    return pieces, parent


def _triangulate(points: np.ndarray) -> np.ndarray:
    """Give the arcs of the Delaunay triangulation, as the sorted numbers tail * len(points) + head."""
    scaled = (points - points.mean(axis=0)) / np.ptp(points, axis=0).max()
    corners = 20.0 * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])  # so that points on one line will do
    starts, heads = Delaunay(np.vstack([scaled, corners])).vertex_neighbor_vertices
    tails = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    avoids_corners = np.maximum(tails, heads) < len(points)
    return np.sort((tails * len(points) + heads)[avoids_corners])
