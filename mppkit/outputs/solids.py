"""Bodies in a volume: their shadows on a plane, and the voxels that they hold.

The outline of an `ellipsoid` is its centre and the ends of three semi-axes. A `solid` is its vertices' hull.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mppkit.outputs.result import Feature, Geometry, Result

BODIES = "ellipsoid", "solid"
VIEWS = (0, 1), (2, 1), (0, 2)
"""The axes that run across and down each of a volume's three projections."""

ROUNDING = 1e-9

_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])


def projected(result: Result, view: tuple[int, int]) -> Result:
    """A result in a volume as it is seen along the third axis."""
    geometry, outlines = shadows(result.geometry, result.outlines, view)
    features = []
    for feature in result.features:
        flat_geometry, vertices = shadows(feature.geometry, np.reshape(feature.vertices, (1, -1, 3)), view)
        features.append(Feature(flat_geometry, vertices[0], feature.properties))
    window = None if result.window is None else flattened(result.window, view)
    return replace(result, geometry=geometry, outlines=outlines, features=features, window=window)


def flattened(volume: np.ndarray, view: tuple[int, int]) -> np.ndarray:
    """The highest value along each line of sight through a [z, y, x, ...] array."""
    line_of_sight = 3 - sum(view)  # the one of x, y and z that the view lacks
    highest = volume.max(axis=2 - line_of_sight)
    return highest if view[0] < view[1] else highest.swapaxes(0, 1)


def shadows(geometry: Geometry, outlines: np.ndarray, view: tuple[int, int]) -> tuple[Geometry, np.ndarray]:
    """The geometry and the (n, k, 2) vertices of outlines as they are seen in one view."""
    flat = np.asarray(outlines, float)[..., view]
    if geometry == "ellipsoid":
        semiaxes = flat[:, 1:] - flat[:, :1]
        _, lengths, rotation = np.linalg.svd(semiaxes, full_matrices=False)
        return "polygon", flat[:, :1] + CIRCLE @ (lengths[..., None] * rotation)
    if geometry == "solid":  # the outermost vertex in each direction
        directions = np.exp(1j * np.linspace(0.01, 0.01 + 2 * np.pi, 64, endpoint=False))
        outermost = [(flat @ (d.real, d.imag)).argmax(axis=1) for d in directions]
        return "polygon", np.take_along_axis(flat, np.stack(outermost, axis=1)[..., None], axis=1)
    return geometry, flat


def boxes(geometry: Geometry, outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest corner of each outline, in any number of axes."""
    if geometry != "ellipsoid":
        return outlines.min(axis=1), outlines.max(axis=1)
    reach = np.linalg.norm(outlines[:, 1:] - outlines[:, :1], axis=1)
    return outlines[:, 0] - reach, outlines[:, 0] + reach


def voxels(outlines: np.ndarray, geometry: Geometry, shape: tuple[int, ...]) -> np.ndarray:
    """Label with i + 1 the voxels whose centres body i holds. One in several goes where it is deepest."""
    labels = np.zeros(shape, np.uint32)
    nearest = np.full(shape, 1 + ROUNDING)
    low, high = boxes(geometry, outlines)
    first = np.ceil(low - ROUNDING).clip(0, shape[::-1])
    last = np.floor(high + 1 + ROUNDING).clip(0, shape[::-1])
    for i in np.flatnonzero((last > first).all(axis=1)):
        box = tuple(slice(int(start), int(stop)) for start, stop in zip(first[i], last[i], strict=True))[::-1]
        centres = np.moveaxis(np.mgrid[box][::-1], 0, -1)
        distance = _relative_distance(outlines[i], geometry, centres)
        won = distance < nearest[box]
        labels[box][won] = i + 1
        nearest[box][won] = distance[won]
    return labels


def _relative_distance(outline: np.ndarray, geometry: Geometry, points: np.ndarray) -> np.ndarray:
    """How far the points are from a body's centre, with 1 on its surface. Infinite if the body is flat."""
    if geometry == "ellipsoid":
        semiaxes = outline[1:] - outline[0]
        if not np.linalg.det(semiaxes):
            return np.full(points.shape[:-1], np.inf)
        return np.linalg.norm((points - outline[0]) @ np.linalg.inv(semiaxes), axis=-1)
    from scipy.spatial import ConvexHull

    centre = outline.mean(axis=0)
    if np.linalg.matrix_rank(outline - centre) < 3:
        return np.full(points.shape[:-1], np.inf)
    faces = ConvexHull(outline - centre).equations
    return ((points - centre) @ (faces[:, :3] / -faces[:, 3:]).T).max(axis=-1)
