"""Border correction: the part of the window that is far enough from its edge."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mppkit.common.ragged import ragged_range
from mppkit.engine.tiles import range_of_influence
from mppkit.errors import InputError
from mppkit.parts.view import area_of, ranges_of, side_of, sides_of
from mppkit.scene import Scene
from mppkit.space.maps import MapGrid, is_placed

EDGE_SAMPLES_PER_BORDER = 30  # distances to the edge are then right to 1 part in 7,000
MOST_EDGE_SAMPLES = 1_000_000


def ranges(scene: Scene) -> list[float]:
    """For each term, how far away an object can be and still change the cost of adding another."""
    return [range_of_influence(term, scene) for term in scene.model.energy]


def finite_range(scene: Scene) -> float:
    return max((reach for reach in ranges(scene) if reach < math.inf), default=0.0)


class Region:
    """Of the positions in the window, those at least `border` from its edge. `bounds` encloses them."""

    def __init__(self, scene: Scene, border: float) -> None:
        if not border >= 0:
            raise InputError(f"the border should be 0 or more, not {border}")
        if 2 * border >= min(sides_of(scene.bounds)):
            raise InputError(f"a border of {border:g} leaves nothing of the window; try a smaller --border")
        self.border, self._window = border, ranges_of(scene.bounds)
        self.bounds = tuple(np.add(scene.bounds, [border, -border] * scene.dimensions).tolist())
        self.area, self._edge = area_of(self.bounds), None
        if border and len(faces := _inner_faces(scene)):
            from scipy.spatial import KDTree

            self._edge = KDTree(_sampled(faces, border / EDGE_SAMPLES_PER_BORDER))

    def holds(self, objects: Any) -> np.ndarray:
        return self.depths(objects) >= self.border

    def depths(self, objects: Any) -> np.ndarray:
        """The distances to the edge. Those beyond `border` may be too large."""
        gaps = [np.minimum(objects[x] - low, high - objects[x]) for x, (low, high) in self._window.items()]
        if self._edge is not None:
            positions = np.column_stack([objects[axis] for axis in self._window])
            gaps.append(self._edge.query(positions, distance_upper_bound=self.border)[0])
        return np.min(gaps, axis=0)


def _inner_faces(scene: Scene) -> np.ndarray:
    """The points, segments or rectangles that bound the window within its box: a corner, then its sides."""
    window, faces = scene.model.window, [np.zeros((0, scene.dimensions, scene.dimensions))]
    if window.polygon is not None:
        edges = window.polygon.edges
        faces.append(np.stack([edges[:, 0], edges[:, 1] - edges[:, 0]], axis=1))
    if window.mask is not None:
        faces += _pixel_faces(window.mask, MapGrid.of(window.mask, scene.bounds, scene.image))
    if scene.image is not None and scene.image.valid is not None:
        faces += _pixel_faces(
            scene.image.valid, MapGrid.of(scene.image.valid, scene.image_bounds or scene.bounds)
        )
    return np.concatenate(faces)


def _pixel_faces(mask: np.ndarray, grid: MapGrid) -> Iterator[np.ndarray]:
    steps, rim = grid.steps, int(is_placed(mask))  # a georeferenced mask may end within the box
    for axis in range(mask.ndim):
        corners = (
            grid.low + (np.argwhere(np.diff(np.pad(mask.T, rim), axis=axis)) - rim) @ steps + steps[axis]
        )
        sides = np.tile(np.delete(steps, axis, 0), (len(corners), 1, 1))
        yield np.concatenate([corners[:, None], sides], axis=1)


def _sampled(faces: np.ndarray, spacing: float) -> np.ndarray:
    """Points on the faces, their rims included."""
    points, owners, lengths = faces[:, 0], np.arange(len(faces)), np.linalg.norm(faces[:, 1:], axis=2)
    for k in range(lengths.shape[1]):
        spacing = max(spacing, side_of(lengths.prod(1).sum() / MOST_EDGE_SAMPLES, lengths.shape[1]))
        counts = (lengths[owners, k] / spacing).astype(int) + 2
        row, rank = ragged_range(counts)
        owners = owners[row]
        points = points[row] + (rank / (counts[row] - 1))[:, None] * faces[owners, 1 + k]
    return points
