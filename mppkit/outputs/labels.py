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

Region = tuple[slice, ...]


def write_labels(
    result: Result, path: Path, shape: tuple[int, ...], valid: np.ndarray | None, calibration: Calibration
) -> None:
    """Write labels.tif with the image's calibration. Pixels that are not `valid` are background."""
    import tifffile

    dtype = np.dtype(label_type(len(result.objects)))
    huge = math.prod(shape) > MOST_IN_STRIPS
    tiles = (tile.astype(dtype) for tile in _tiles(result, shape, valid))
    across = math.ceil(shape[-1] / TILE)
    # A strip is one row of tiles.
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
    """The calibration as GeoTIFF's tags, or else ImageJ's, which tifffile writes only for up to 16 bits."""
    if calibration.on_a_map:
        tags = calibration.geotags or crs.tags_for(calibration.transform or (), calibration.crs)
        return {"extratags": crs.for_tifffile(tags)}
    calibration = _within_a_tiffs_range(calibration)
    x, y, z = (*calibration.spacing, None, None, None)[:3]
    unit = "micron" if calibration.unit == "um" else calibration.unit
    if x and not unit:
        unit = "pixel"
    planes = shape[0] if len(shape) == 3 else None
    z_spacing = z if planes else None
    notes = {"ImageJ": "1.11a", "images": planes, "slices": planes, "unit": unit, "spacing": z_spacing}
    return {
        "description": "".join(f"{key}={value}\n" for key, value in notes.items() if value),
        "resolution": (1 / (x or 1), 1 / (y or x or 1)),
        "resolutionunit": "none",
    }


def _within_a_tiffs_range(calibration: Calibration) -> Calibration:
    """Change the unit if need be. A TIFF's resolution is a ratio of 32-bit numbers, too coarse for atoms."""
    steps = np.array(calibration.spacing)
    factors = {calibration.unit: 1.0}
    if calibration.unit in METRES:
        factors |= {unit: METRES[calibration.unit] / metres for unit, metres in METRES.items()}
    for unit, factor in factors.items():
        if (np.abs(np.log10(steps * factor)) < 6).all():
            return Calibration(tuple((steps * factor).tolist()), unit)
    return Calibration()


def _tiles(result: Result, shape: tuple[int, ...], valid: np.ndarray | None) -> Iterator[np.ndarray]:
    """The label image's tiles, in the file's order."""
    low, high = boxes(result.geometry, result.outlines)

    def regions(region: Region, near: np.ndarray) -> Iterator[tuple[Region, np.ndarray]]:
        """Cut a region along each remaining axis. Yields each tile, with the objects that reach into it."""
        if len(region) == len(shape):
            yield region, near
            return
        axis = len(shape) - len(region) - 1  # of x, y and z, whose order is the reverse of the array's
        size = shape[len(region)]
        step = 1 if axis == 2 else TILE
        for start in range(0, size, step):
            reaching = near[(high[near, axis] >= start) & (low[near, axis] < start + step)]
            yield from regions((*region, slice(start, min(start + step, size))), reaching)

    for region, near in regions((), np.arange(len(low))):
        if result.labels is not None:
            tile = result.labels[region]
        else:
            corner = [span.start for span in reversed(region)]
            size = tuple(span.stop - span.start for span in region)
            among_near = numbered(result.outlines[near] - corner, result.geometry, size)
            tile = np.append(0, near + 1)[among_near]
        if valid is not None:
            tile = np.where(valid[region], tile, 0)
        yield tile.reshape(tile.shape[-2:])
