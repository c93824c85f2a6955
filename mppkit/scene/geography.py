"""What a model's maps say of the coordinates in which it is run."""

from typing import Any

import numpy as np

from mppkit.errors import ModelError, model_at_fault
from mppkit.image import Calibration
from mppkit.image.crs import same_system
from mppkit.image.maps import calibration_of
from mppkit.parts.view import ranges_of
from mppkit.scene.model import Model
from mppkit.space import Window
from mppkit.space.maps import MapGrid, is_placed
from mppkit.space.polygons import GEOJSON


def settled_window(model: Model, image: Any) -> Window:
    """Return the window with its polygon in the scene's coordinates.

    Without an image, a window that was left empty becomes the box of the model's first map. `image` may be
    anything that has a `calibration`.
    """
    window = model.window
    crs = ""
    if image is None:
        maps = _maps(model)
        if maps and window.dimensions is None and not window.x:
            extent = MapGrid.of(maps[0], ()).extent(maps[0].shape)
            return window.replace(**ranges_of(extent))
        crs = _system(model)
    if window.polygon is None:
        return window
    with model_at_fault("window"):
        if image is None:
            outline = window.polygon.on_map(crs)
        else:
            outline = window.polygon.over_image(image.calibration)
    return window if outline is window.polygon else window.replace(polygon=outline)


def calibration_without_image(model: Model) -> Calibration | None:
    """Return the calibration of coordinates that are a map's own already, if their system is known."""
    crs = _system(model)
    polygon = model.window.polygon
    if not crs and polygon and polygon.crs != GEOJSON:
        crs = polygon.crs
    return Calibration(transform=(1, 0, -0.5, 0, 1, -0.5), crs=crs) if crs else None


def _maps(model: Model) -> list[np.ndarray]:
    """Return the georeferenced arrays in the fields of the window and the parts."""
    return [value for spec in (model.window, *model.parts()) for _, value in spec if is_placed(value)]


def _system(model: Model) -> str:
    """Return the coordinate system that the model's maps share, or "" if they name none."""
    systems = [calibration_of(array).crs for array in _maps(model)]
    named = [crs for crs in systems if crs]
    if not named:
        return ""
    first, *others = named
    for crs in others:
        if not same_system(first, crs):
            raise ModelError(f"one map is in {first:.30} and another in {crs:.30}; reproject one of them")
    return first
