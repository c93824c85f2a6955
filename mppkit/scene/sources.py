"""Opening and reading what a model is run on, in the way that the model asks."""

from dataclasses import replace
from typing import Any

import numpy as np

from mppkit.engine.window import inside
from mppkit.errors import ModelError
from mppkit.image import Image, Raster, open_raster, read_image
from mppkit.observations import Data
from mppkit.parts import SceneView
from mppkit.scene.model import Model


def opened(
    model: Model, source: Any, page: int | None = None, channel: int | None = None
) -> Raster | Image | Data | None:
    """An image is not yet read; a table is."""
    if source is None or isinstance(source, Image | Data):
        return source
    if model.signal and model.signal.takes_table(source):
        return model.signal.read(source, model.window, model.dimensions)
    return open_raster(source, page, channel, model.dimensions)


def read(model: Model, source: Any) -> tuple[Data | None, Image | None]:
    """A signal's data, and the image; either may be None."""
    if model.signal is None:
        return None, None if source is None else read_image(source, dimensions=model.dimensions)
    if source is None:
        raise ModelError(f"term '{model.signal.type_name}': it needs an image or a table of data")
    data = model.signal.read(source, model.window, model.dimensions)
    return data, data.image


def within_window(data: Data, scene: SceneView) -> Data:
    """With the values beyond the window left out."""
    if len(data.bounds) != len(scene.bounds):
        raise ModelError(f"the window has {scene.dimensions} axes, but the data {len(data.bounds) // 2}")
    if scene.bounds == data.bounds and scene.model.window.is_box:
        return data
    seen = inside(scene, dict(zip("xyz", data.places().T, strict=False))).reshape(data.values.shape)
    return replace(data, values=np.where(seen, data.values, np.nan), bounds=scene.bounds)
