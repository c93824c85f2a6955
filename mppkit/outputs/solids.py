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

_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])


def projected(result: Result, view: tuple[int, int]) -> Result:
    """A result in a volume as it is seen along the third axis."""
    geometry, outlines = shadows(result.geometry, result.outlines, view)
    flat = [(f, *shadows(f.geometry, np.reshape(f.vertices, (1, -1, 3)), view)) for f in result.features]
    features = [Feature(kind, vertices[0], feature.properties) for feature, kind, vertices in flat]
    window = None if result.window is None else flattened(result.window, view)
    return replace(result, geometry=geometry, outlines=outlines, features=features, window=window)


def flattened(volume: np.ndarray, view: tuple[int, int]) -> np.ndarray:
    """The highest value along each line of sight through a [z, y, x, ...] array."""
    highest = volume.max(axis=sum(view) - 1)
    return highest if view[0] < view[1] else highest.swapaxes(0, 1)


def shadows(geometry: Geometry, outlines: np.ndarray, view: tuple[int, int]) -> tuple[Geometry, np.ndarray]:
    flat = np.asarray(outlines, float)[..., view]
    if geometry == "ellipsoid":
        semiaxes = flat[:, 1:] - flat[:, :1]
        _, lengths, turn = np.linalg.svd(semiaxes, full_matrices=False)
        return "polygon", flat[:, :1] + CIRCLE @ (lengths[..., None] * turn)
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
    """The voxels whose centres body i holds as i + 1. One in several goes to the body it lies deepest in."""
    labels, nearest = np.zeros(shape, np.uint32), np.full(shape, 1 + 1e-9)
    low, high = boxes(geometry, outlines)
    first, last = np.ceil(low - 1e-9).clip(0, shape[::-1]), np.floor(high + 1 + 1e-9).clip(0, shape[::-1])
    for i in np.flatnonzero((last > first).all(axis=1)):
        box = tuple(slice(int(start), int(stop)) for start, stop in zip(first[i], last[i], strict=True))[::-1]
        distance = _gauge(outlines[i], geometry, np.moveaxis(np.mgrid[box][::-1], 0, -1))
        won = distance < nearest[box]
        labels[box][won], nearest[box][won] = i + 1, distance[won]
    return labels


def _gauge(outline: np.ndarray, geometry: Geometry, points: np.ndarray) -> np.ndarray:
    """0 at a body's centre and 1 on its surface."""
    if geometry == "ellipsoid":
        if not np.linalg.det(semiaxes := outline[1:] - outline[0]):
            return np.full(points.shape[:-1], np.inf)
        return np.linalg.norm((points - outline[0]) @ np.linalg.inv(semiaxes), axis=-1)
    from scipy.spatial import ConvexHull

    centre = outline.mean(axis=0)
    if np.linalg.matrix_rank(outline - centre) < 3:
        return np.full(points.shape[:-1], np.inf)
    faces = ConvexHull(outline - centre).equations
    return ((points - centre) @ (faces[:, :3] / -faces[:, 3:]).T).max(axis=-1)
