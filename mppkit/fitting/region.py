"""Border correction: the part of the window that is far enough from its edge."""

import math
from typing import Any

import numpy as np

from mppkit.common.ragged import ragged_range
from mppkit.errors import InputError
from mppkit.parts import Bounds
from mppkit.scene import Scene
from mppkit.terms import NeighbourhoodTerm

EDGE_SAMPLES_PER_BORDER = 30  # distances to the edge are then right to 1 part in 7,000
MOST_EDGE_SAMPLES = 1_000_000


def ranges(scene: Scene) -> list[float]:
    """For each term, how far away an object can be and still change the cost of adding another."""
    return [scene.reach_of(term) * (1 + isinstance(term, NeighbourhoodTerm)) for term in scene.model.energy]


def finite_range(scene: Scene) -> float:
    return max((reach for reach in ranges(scene) if reach < math.inf), default=0.0)


class Region:
    """Of the positions in the window, those at least `border` from its edge. `bounds` encloses them."""

    def __init__(self, scene: Scene, border: float) -> None:
        if not border >= 0:
            raise InputError(f"the border should be 0 or more, not {border}")
        xmin, xmax, ymin, ymax = scene.bounds
        if 2 * border >= min(xmax - xmin, ymax - ymin):
            raise InputError(f"a border of {border:g} leaves nothing of the window; try a smaller --border")
        self.border, self._window = border, scene.bounds
        self.bounds = xmin + border, xmax - border, ymin + border, ymax - border
        self.area = (xmax - xmin - 2 * border) * (ymax - ymin - 2 * border)
        self._edge = None
        if border and len(edges := _inner_edges(scene)):
            from scipy.spatial import KDTree

            self._edge = KDTree(_along(edges, border / EDGE_SAMPLES_PER_BORDER))

    def holds(self, objects: Any) -> np.ndarray:
        xmin, xmax, ymin, ymax = self._window
        x, y = objects["x"], objects["y"]
        inside = np.minimum(np.minimum(x - xmin, xmax - x), np.minimum(y - ymin, ymax - y)) >= self.border
        if self._edge is not None:
            inside &= np.isinf(self._edge.query(np.column_stack([x, y]), distance_upper_bound=self.border)[0])
        return inside


def _inner_edges(scene: Scene) -> np.ndarray:
    """(n, 2, 2) segments that bound the window within its rectangle."""
    window, edges = scene.model.window, [np.zeros((0, 2, 2))]
    if window.polygon is not None:
        edges.append(np.stack([window.polygon, np.roll(window.polygon, 1, axis=0)], axis=1))
    if window.mask is not None:
        edges.append(_pixel_edges(window.mask, scene.bounds))
    if scene.image is not None and scene.image.valid is not None:
        edges.append(_pixel_edges(scene.image.valid, scene.image_bounds or scene.bounds))
    return np.concatenate(edges)


def _pixel_edges(mask: np.ndarray, bounds: Bounds) -> np.ndarray:
    upright = np.argwhere(mask[:, 1:] != mask[:, :-1])[:, None, ::-1] + [[1, 0], [1, 1]]
    level = np.argwhere(mask[1:] != mask[:-1])[:, None, ::-1] + [[0, 1], [1, 1]]
    low, high = np.array(bounds[::2]), np.array(bounds[1::2])
    return low + np.concatenate([upright, level]) * (high - low) / mask.shape[::-1]


def _along(edges: np.ndarray, spacing: float) -> np.ndarray:
    """Points on the segments, their ends included."""
    starts, steps = edges[:, 0], edges[:, 1] - edges[:, 0]
    lengths = np.hypot(*steps.T)
    counts = (lengths / max(spacing, lengths.sum() / MOST_EDGE_SAMPLES)).astype(int) + 2
    edge, rank = ragged_range(counts)
    return starts[edge] + (rank / (counts[edge] - 1))[:, None] * steps[edge]
