"""A large image in tiles. They are annealed, each given its neighbours' objects, or else sampled apart."""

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
    from mppkit.scale.mosaic.annealing import AnnealedMosaic
    from mppkit.scale.mosaic.sampling import SampledMosaic

SAMPLED_SIDES = {2: 256, 3: 96}
"""The default side of a sampled tile, in a plane and in a volume."""
TILED_ABOVE = 2**23
"""The pixels from which tiles are the default: a model's maps of a larger image take gigabytes."""


def plan_for(model: Model, image: Image | Raster, report: Report) -> "AnnealedMosaic | SampledMosaic | None":
    """Lay out the tiles, or return None if this image is to be solved in one piece."""
    if model.tile_size == 0 or len(image.shape) == 1:
        return None
    pixels = math.prod(image.shape)
    side = model.tile_size or SAMPLED_SIDES[len(image.shape)]
    may_be_whole = model.tile_size is None and pixels <= MAX_PIXELS
    if model.tile_size is None and pixels <= TILED_ABOVE:
        return None
    if model.signal and max(image.shape) < 1.5 * side:
        return None
    if may_be_whole and _is_reduced(model, pixels):
        return None
    from mppkit.scale.mosaic.annealing import AnnealedMosaic
    from mppkit.scale.mosaic.overview import Overview
    from mppkit.scale.mosaic.sampling import SampledMosaic

    raster = image.as_raster() if isinstance(image, Image) else image
    try:
        check_tileable(model)
        has_sources = model.signal is not None and model.object.geometry == "point"
        overview = Overview.of(raster, report, has_sources)
        if model.signal:
            return SampledMosaic(model, overview, side)
        return AnnealedMosaic(model, overview)
    except Untileable as reason:
        if may_be_whole:
            return None
        why = "tile_size is set" if model.tile_size else f"{raster.name} is too large to read at once"
        raise ModelError(f"{why}, but {reason}") from None


def _is_reduced(model: Model, pixels: int) -> bool:
    """Whether the model works on a reduced copy of the whole image, which is small enough."""
    is_small = model.scale == "auto" or pixels <= TILED_ABOVE * (model.scale or 1) ** 2
    return is_small and any(prefers_whole(term) for term in model.energy)
