"""The exact area in which a scene's objects may lie, or its length or volume."""

from functools import reduce

import numpy as np

from mppkit.parts import Bounds, SceneView
from mppkit.parts.view import area_of
from mppkit.space.maps import is_placed
from mppkit.space.polygons import Outline


def exact_area(scene: SceneView) -> float | None:
    """The area of the scene's region, or None if it is not known exactly.

    It is unknown for a georeferenced mask, a mask with a polygon, or a window that missing pixels cut.
    """
    mask = scene.window.mask
    polygon = scene.window.polygon
    if scene.image and not scene.data and scene.image.valid is not None:
        return None
    if mask is None:
        return _of_polygon(polygon, scene.region) if polygon else area_of(scene.region)
    if polygon or is_placed(mask, scene.image):
        return None
    return _of_mask(mask, scene.bounds, scene.region)


def _of_polygon(polygon: Outline, region: Bounds) -> float:
    import shapely

    rings = shapely.make_valid([shapely.Polygon(ring) for ring in polygon.rings])
    inside = reduce(shapely.symmetric_difference, rings)
    return float(inside.intersection(shapely.box(*region[::2], *region[1::2])).area)


def _of_mask(mask: np.ndarray, bounds: Bounds, region: Bounds) -> float:
    """The area of a mask that is stretched over `bounds`. A cell counts as far as it lies in `region`."""
    total = np.asarray(mask)
    for (low, high), limits in zip(np.reshape(bounds, (-1, 2)), np.reshape(region, (-1, 2)), strict=True):
        edges = np.linspace(low, high, total.shape[-1] + 1).clip(*limits)
        total = np.einsum("...k,k", total, np.diff(edges))
    return float(total)
