"""What must be known of a whole image before any tile is solved, found without holding it in memory."""

import dataclasses
import functools
import hashlib
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mppkit.common.progress import Report
from mppkit.image import Image, Raster
from mppkit.image.levels import Levels, fill_invalid, mend_hot_pixels
from mppkit.image.raster import region_bytes
from mppkit.image.stretched import read_region
from mppkit.outputs.picture import Preview, reduced, reduction
from mppkit.outputs.stretch import Stretch
from mppkit.scale.mosaic.layout import Box, boxes

OVERVIEW_SHARE = 0.02  # of the progress bar
CHUNK_SIDE = 1024
"""The side of what is read at a time, and of the typical part, in a plane."""
MOST_VOXELS = 2**23


def limited_side(shape: tuple[int, ...], side: int) -> int:
    """The given side or, in a volume, the largest up to it at which a box has at most `MOST_VOXELS`."""
    while len(shape) == 3 and math.prod(min(size, side) for size in shape) > MOST_VOXELS:
        side -= 16
    return side


@dataclass(frozen=True)
class Overview:
    """A large image's intensity scale, a typical part of it, a preview and a hash of its content."""

    raster: Raster
    levels: Levels
    typical_box: Box
    typical: Image
    preview: Preview
    digest: str

    @classmethod
    def of(cls, raster: Raster, report: Report, for_sources: bool = False) -> "Overview":
        """Read the image twice, in chunks. `for_sources` makes the preview show faint and bright points."""
        factor = reduction(raster.shape)
        side = math.ceil(limited_side(raster.shape, CHUNK_SIDE) / factor) * factor
        chunks = list(boxes([[*range(0, size, side), size] for size in raster.shape]).values())
        levels, contrasts, digest = _measure(raster, _one_pass(chunks, report, 0), chunks[0].area)
        typical_box = chunks[_typical(contrasts)]
        typical = read_region(raster, *typical_box.slices, levels=levels)
        stretch = Stretch.of(typical) if for_sources else None
        picture = _reduced_picture(raster, _one_pass(chunks, report, 1), levels, factor, stretch)
        preview = Preview(raster.shape, raster.path, picture, raster.calibration)
        return cls(raster, levels, typical_box, typical, preview, digest)

    def read(self, box: Box) -> Image:
        """Part of the image, on the scale of the whole."""
        if box == self.typical_box:
            return self.typical
        image = read_region(self.raster, *box.slices, levels=self.levels)
        return dataclasses.replace(image, typical=self.typical)


def _one_pass(chunks: Sequence[Box], report: Report, passes_done: int) -> Iterator[Box]:
    """Yield the chunks, and report the progress through the overview's two passes."""
    for done, chunk in enumerate(chunks):
        yield chunk
        report(OVERVIEW_SHARE * (passes_done + done / len(chunks)) / 2)


def _measure(raster: Raster, chunks: Iterable[Box], full_area: int) -> tuple[Levels, np.ndarray, str]:
    """The levels of the whole image, the contrast of each chunk, and a hash of the content."""
    digest = hashlib.sha256(repr(raster.shape).encode())
    levels = []
    contrasts = []
    for chunk in chunks:
        values, valid = raster.as_picture().read(*chunk.slices)
        digest.update(region_bytes(values, valid))
        values = mend_hot_pixels(fill_invalid(values, valid))
        fullness = chunk.area / full_area * (1 if valid is None else valid.mean())
        sample = values[(slice(None, None, 3),) * len(raster.shape)].reshape(-1, values.shape[-1])
        contrasts.append(fullness * sample.std(axis=0, dtype=float).max())
        if fullness:
            levels.append(Levels.of(values))
    whole = functools.reduce(operator.or_, levels) if levels else Levels.of(values)
    return whole, np.array(contrasts), digest.hexdigest()


def _typical(contrasts: np.ndarray) -> int:
    """The number of the median chunk among those with something in them, so not a slide's empty glass."""
    busy = np.flatnonzero(contrasts >= np.percentile(contrasts, 95, method="higher") / 2)
    return int(busy[np.argsort(contrasts[busy], kind="stable")[len(busy) // 2]])


def _reduced_picture(
    raster: Raster, chunks: Iterable[Box], levels: Levels, factor: int, stretch: Stretch | None
) -> np.ndarray:
    """The whole image in 8-bit colour, smaller by `factor`, which divides the side of the chunks."""
    picture = np.zeros((*(math.ceil(size / factor) for size in raster.shape), 3), np.uint8)
    for chunk in chunks:
        small = reduced(read_region(raster, *chunk.slices, levels=levels), factor, stretch)
        first = np.floor_divide(chunk.start, factor)
        picture[Box.of(first, first + small.shape[:-1]).slices] = small
    return picture
