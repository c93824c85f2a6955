"""The instance label image, written a piece at a time so that it may be larger than memory."""

import itertools
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.image import Calibration, crs
from mppkit.image.calibration import METRES
from mppkit.outputs.rasterise import label_type, numbered
from mppkit.outputs.result import Result
from mppkit.outputs.solids import boxes

TILE = 512
MOST_IN_STRIPS = 2**30
"""ImageJ's own reader opens neither tiles nor BigTIFF, so only an image of more pixels gets them."""


def write_labels(
    result: Result, path: Path, shape: tuple[int, ...], valid: np.ndarray | None, calibration: Calibration
) -> None:
    import tifffile

    dtype, huge = np.dtype(label_type(len(result.objects))), math.prod(shape) > MOST_IN_STRIPS
    tiles = (tile.astype(dtype) for tile in _tiles(result, shape, valid))
    across = math.ceil(shape[-1] / TILE)
    strips = (np.hstack([first, *itertools.islice(tiles, across - 1)]) for first in tiles)
    layout: dict[str, Any] = {"tile": (TILE, TILE)} if huge else {"rowsperstrip": TILE}
    tifffile.imwrite(
        path,
        tiles if huge else (zlib.compress(strip.tobytes(), 1) for strip in strips),
        shape=shape,
        dtype=dtype,
        photometric="minisblack",
        bigtiff=huge,
        compression="zlib",
        compressionargs={"level": 1},
        metadata=None,
        **layout,
        **_tags(calibration, shape),
    )


def _tags(calibration: Calibration, shape: tuple[int, ...]) -> dict[str, Any]:
    """A GeoTIFF's, or else ImageJ's. tifffile writes ImageJ's itself only for up to 16 bits."""
    if calibration.on_a_map:
        tags = calibration.geotags or crs.tags_for(calibration.transform or (), calibration.crs)
        return {"extratags": crs.for_tifffile(tags)}
    calibration = _within_a_tiffs_range(calibration)
    x, y, z = (*calibration.spacing, None, None, None)[:3]
    planes = shape[0] if len(shape) == 3 else None
    unit = {"um": "micron"}.get(calibration.unit, calibration.unit or x and "pixel")
    notes = {"ImageJ": "1.11a", "images": planes, "slices": planes, "unit": unit, "spacing": planes and z}
    return {
        "description": "".join(f"{key}={value}\n" for key, value in notes.items() if value),
        "resolution": (1 / (x or 1), 1 / (y or x or 1)),
        "resolutionunit": "none",
    }


def _within_a_tiffs_range(calibration: Calibration) -> Calibration:
    """Its resolution is a ratio of 32-bit numbers, so atoms in metres need another unit."""
    steps, own = np.array(calibration.spacing), METRES.get(calibration.unit)
    factors = {calibration.unit: 1.0} | {unit: own / metres for unit, metres in METRES.items() if own}
    for unit, factor in factors.items():
        if (np.abs(np.log10(steps * factor)) < 6).all():
            return Calibration(tuple((steps * factor).tolist()), unit)
    return Calibration()


def _tiles(result: Result, shape: tuple[int, ...], valid: np.ndarray | None) -> Iterator[np.ndarray]:
    low, high = boxes(result.geometry, result.outlines)

    def pieces(region: tuple[slice, ...], near: np.ndarray) -> Iterator[tuple[tuple[slice, ...], np.ndarray]]:
        """Each tile in the file's order, with the objects that reach into it."""
        if (axis := len(shape) - len(region) - 1) < 0:
            yield region, near
            return
        size, step = shape[len(region)], 1 if axis == 2 else TILE
        for start in range(0, size, step):
            reaching = near[(high[near, axis] >= start) & (low[near, axis] < start + step)]
            yield from pieces((*region, slice(start, min(start + step, size))), reaching)

    for region, near in pieces((), np.arange(len(low))):
        if result.labels is not None:
            tile = result.labels[region]
        else:
            corner, size = [span.start for span in region], tuple(span.stop - span.start for span in region)
            tile = np.append(0, near + 1)[
                numbered(result.outlines[near] - corner[::-1], result.geometry, size)
            ]
        yield (tile if valid is None else tile * valid[region]).reshape(tile.shape[-2:])
