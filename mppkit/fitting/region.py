"""The part of a window that lies inside a border, by exact distances to the window's edge."""

from collections.abc import Iterator, Mapping

import numpy as np

from mppkit.common.ragged import ragged_range
from mppkit.inference.border import inner_bounds
from mppkit.parts.view import area_of, ranges_of, side_of
from mppkit.scene import Scene
from mppkit.space.maps import MapGrid, is_placed

Columns = np.ndarray | Mapping[str, np.ndarray]
"""Objects as records, or as one array for each coordinate and mark."""

EDGE_SAMPLES_PER_BORDER = 30  # distances to the edge are then right to 1 part in 7,000
MOST_EDGE_SAMPLES = 1_000_000


class Region:
    """The positions in a window that are at least `border` from its edge.

    Attributes:
        bounds: the box that encloses the region.
        area: the length, area or volume of that box.
    """

    def __init__(self, scene: Scene, border: float) -> None:
        self.border = border
        self.bounds = inner_bounds(scene, border)
        self.area = area_of(self.bounds)
        self._box = ranges_of(scene.bounds)
        self._edge_tree = None
        if border:
            faces = _inner_faces(scene)
            if len(faces):
                from scipy.spatial import KDTree

                self._edge_tree = KDTree(_points_on(faces, border / EDGE_SAMPLES_PER_BORDER))

    def holds(self, objects: Columns) -> np.ndarray:
        """Which of the objects lie in the region."""
        return self.depths(objects) >= self.border

    def depths(self, objects: Columns) -> np.ndarray:
        """Each object's distance to the window's edge. A distance beyond `border` may be overstated."""
        distances = [
            np.minimum(objects[axis] - low, high - objects[axis]) for axis, (low, high) in self._box.items()
        ]
        if self._edge_tree is not None:
            positions = np.column_stack([objects[axis] for axis in self._box])
            to_inner_edge, _ = self._edge_tree.query(positions, distance_upper_bound=self.border)
            distances.append(to_inner_edge)
        return np.min(distances, axis=0)


def _inner_faces(scene: Scene) -> np.ndarray:
    """The points, segments or rectangles that bound the window within its box.

    Each face is a corner, followed by a vector along each of its sides.
    """
    window = scene.model.window
    faces = [np.zeros((0, scene.dimensions, scene.dimensions))]
    if window.polygon is not None:
        edges = window.polygon.edges
        faces.append(np.stack([edges[:, 0], edges[:, 1] - edges[:, 0]], axis=1))
    if window.mask is not None:
        faces += _pixel_faces(window.mask, MapGrid.of(window.mask, scene.bounds, scene.image))
    if scene.image is not None and scene.image.valid is not None:
        valid = scene.image.valid
        faces += _pixel_faces(valid, MapGrid.of(valid, scene.image_bounds or scene.bounds))
    return np.concatenate(faces)


def _pixel_faces(mask: np.ndarray, grid: MapGrid) -> Iterator[np.ndarray]:
    """For each axis, the faces between a pixel that is in the mask and one that is not."""
    steps = grid.steps
    padding = 1 if is_placed(mask) else 0  # a georeferenced mask may end within the box
    padded = np.pad(mask.T, padding)
    for axis in range(mask.ndim):
        before_a_change = np.argwhere(np.diff(padded, axis=axis)) - padding
        corners = grid.low + before_a_change @ steps + steps[axis]
        sides = np.tile(np.delete(steps, axis, 0), (len(corners), 1, 1))
        yield np.concatenate([corners[:, None], sides], axis=1)


def _points_on(faces: np.ndarray, spacing: float) -> np.ndarray:
    """A grid of points on each face, its rim included."""
    points = faces[:, 0]
    face_of_point = np.arange(len(faces))
    lengths = np.linalg.norm(faces[:, 1:], axis=2)
    n_sides = lengths.shape[1]
    for side in range(n_sides):
        spacing = max(spacing, side_of(lengths.prod(1).sum() / MOST_EDGE_SAMPLES, n_sides))
        counts = (lengths[face_of_point, side] / spacing).astype(int) + 2
        source, rank = ragged_range(counts)
        face_of_point = face_of_point[source]
        shares = rank / (counts[source] - 1)
        points = points[source] + shares[:, None] * faces[face_of_point, 1 + side]
    return points
