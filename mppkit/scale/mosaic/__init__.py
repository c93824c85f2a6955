"""Anneals an image that is too large for memory tile by tile, each tile given its neighbours' objects."""

from pathlib import Path
from typing import Any

from mppkit.common.progress import Report, progress_bar
from mppkit.errors import ModelError
from mppkit.image import Image, Raster, open_raster
from mppkit.image.stretched import MAX_PIXELS
from mppkit.runs.run import Run
from mppkit.scene import Model

TILED_ABOVE = 2**23
"""The pixels from which tiles are the default: a model's maps of a larger image take gigabytes."""


def sample_in_tiles(
    model: Model,
    image: Any,
    output: Path | None,
    force: bool,
    threads: int | None,
    client: Any,
    progress: bool | Report,
) -> Run | None:
    """The run, or None if this image is to be solved in one piece."""
    if image is None or model.tile_size == 0:
        return None
    raster = _raster(image)
    pixels = raster.shape[0] * raster.shape[1]
    if model.tile_size is None and pixels <= TILED_ABOVE:
        return None
    from mppkit.scale.mosaic.plan import Untileable
    from mppkit.scale.mosaic.solving import solve_all

    try:
        with progress_bar(progress, "Sampling tiles") as report:
            return solve_all(model, raster, output, force, threads, client, report)
    except Untileable as reason:
        if model.tile_size is None and pixels <= MAX_PIXELS:
            return None
        why = "tile_size is set" if model.tile_size else f"{raster.name} is too large to read at once"
        raise ModelError(f"{why}, but this model cannot be solved in tiles: {reason}") from None


def _raster(image: Any) -> Raster:
    if not isinstance(image, Image):
        return open_raster(image)
    valid = image.valid
    return Raster(
        str(image.path or "the image"),
        image.shape,
        lambda rows, columns: (image.stored[rows, columns], None if valid is None else valid[rows, columns]),
        image.path,
    )
