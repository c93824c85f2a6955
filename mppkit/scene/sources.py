"""Opening what a model is run on, in the way that the model asks."""

from typing import Any

from mppkit.image import Image, Raster, open_raster
from mppkit.observations import Data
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
