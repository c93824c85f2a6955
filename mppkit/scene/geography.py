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
    """The window with its polygon in the scene's coordinates. An empty one is the first map's box."""
    window = model.window
    if image is None and window.dimensions is None and not window.x and (maps := _maps(model)):
        return window.replace(**ranges_of(MapGrid.of(maps[0], ()).extent(maps[0].shape)))
    crs = _system(model) if image is None else ""
    if window.polygon is None:
        return window
    with model_at_fault("window"):
        outline = (
            window.polygon.on_map(crs) if image is None else window.polygon.over_image(image.calibration)
        )
    return window if outline is window.polygon else window.replace(polygon=outline)


def calibration_without_image(model: Model) -> Calibration | None:
    """That of coordinates which are a map's own already, if its system is known."""
    named = model.window.polygon.crs if model.window.polygon else ""
    crs = _system(model) or named * (named != GEOJSON)
    return Calibration(transform=(1, 0, -0.5, 0, 1, -0.5), crs=crs) if crs else None


def _maps(model: Model) -> list[np.ndarray]:
    return [value for spec in (model.window, *model.parts()) for _, value in spec if is_placed(value)]


def _system(model: Model) -> str:
    first, *others = [crs for array in _maps(model) if (crs := calibration_of(array).crs)] or [""]
    for crs in others:
        if not same_system(first, crs):
            raise ModelError(f"one map is in {first:.30} and another in {crs:.30}; reproject one of them")
    return first
