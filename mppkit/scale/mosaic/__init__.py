"""A large image in tiles: annealed, each given its neighbours' objects, or sampled as a `Patchwork`."""

import math
from typing import TYPE_CHECKING

from mppkit.common.progress import Report
from mppkit.errors import ModelError
from mppkit.image import Image, Raster
from mppkit.image.raster import MAX_PIXELS
from mppkit.parts.scaling import prefers_whole
from mppkit.scale.mosaic.locality import Untileable, check_tileable
from mppkit.scene import Model

if TYPE_CHECKING:
    from mppkit.scale.mosaic.patchwork import Patchwork
    from mppkit.scale.mosaic.plan import Plan

SAMPLED_SIDES = {2: 256, 3: 96}
TILED_ABOVE = 2**23
"""The pixels from which tiles are the default: a model's maps of a larger image take gigabytes."""


def _is_reduced(model: Model, pixels: int) -> bool:
    is_small = model.scale == "auto" or pixels <= TILED_ABOVE * (model.scale or 1) ** 2
    return is_small and any(prefers_whole(term) for term in model.energy)


def plan_for(model: Model, image: Image | Raster, report: Report) -> "Plan | Patchwork | None":
    """The tiles, or None if this image is to be solved in one piece."""
    pixels = math.prod(image.shape)
    if model.tile_size == 0 or len(image.shape) == 1:
        return None
    side = model.tile_size or SAMPLED_SIDES[len(image.shape)]
    if model.tile_size is None and pixels <= TILED_ABOVE:
        return None
    if model.signal and max(image.shape) < 1.5 * side:
        return None
    if model.tile_size is None and pixels <= MAX_PIXELS and _is_reduced(model, pixels):
        return None
    from mppkit.scale.mosaic.patchwork import Patchwork
    from mppkit.scale.mosaic.plan import Plan
    from mppkit.scale.mosaic.survey import Survey

    raster = image.as_raster() if isinstance(image, Image) else image
    try:
        check_tileable(model)
        survey = Survey.of(raster, report, model.signal is not None and model.object.geometry == "point")
        return Patchwork(model, survey, side) if model.signal else Plan(model, survey)
    except Untileable as reason:
        if model.tile_size is None and pixels <= MAX_PIXELS:
            return None
        why = "tile_size is set" if model.tile_size else f"{raster.name} is too large to read at once"
        raise ModelError(f"{why}, but {reason}") from None
