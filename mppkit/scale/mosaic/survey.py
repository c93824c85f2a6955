"""What must be known of a whole image before any tile is solved, found without holding it in memory."""

import dataclasses
import functools
import hashlib
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mppkit.image import Image, Raster
from mppkit.image.levels import Levels, fill_invalid, mend_hot_pixels
from mppkit.image.stretched import read_region
from mppkit.outputs.picture import Preview, reduced, reduction
from mppkit.outputs.stretch import Stretch
from mppkit.scale.mosaic.layout import Box, boxes

SURVEY_SHARE = 0.02  # of the progress bar
BLOCK = 1024
"""The side of what is read at a time, and of the typical part, in a plane."""
MOST_VOXELS = 2**23


def block_side(shape: tuple[int, ...], side: int | None = None) -> int:
    """In a volume, the largest side up to this at which a block has no more than `MOST_VOXELS`."""
    side = side or BLOCK
    while len(shape) == 3 and math.prod(min(size, side) for size in shape) > MOST_VOXELS:
        side -= 16
    return side


@dataclass(frozen=True)
class Survey:
    """A large image's intensity scale, a typical part of it, a preview and a hash of its content."""

    raster: Raster
    levels: Levels
    typical_box: Box
    typical: Image
    preview: Preview
    digest: str

    @classmethod
    def of(cls, raster: Raster, report: Callable[[float], None], for_sources: bool = False) -> "Survey":
        """`for_sources` stretches the preview so that faint and bright points both show."""
        shape, factor = raster.shape, reduction(raster.shape)
        side = -(-block_side(shape) // factor) * factor
        blocks = list(boxes([[*range(0, size, side), size] for size in shape]).values())
        digest, ranges, contrasts = hashlib.sha256(repr(raster.shape).encode()), [], []
        for done, block in enumerate(blocks):
            values, valid = raster.as_picture().read(*block.slices)
            digest.update(values.tobytes() + (b"" if valid is None else valid.tobytes()))
            values = mend_hot_pixels(fill_invalid(values, valid))
            filled = block.area / blocks[0].area * (1 if valid is None else valid.mean())
            sample = values[(slice(None, None, 3),) * len(shape)]
            contrasts.append(filled * sample.reshape(-1, values.shape[-1]).std(axis=0, dtype=float).max())
            if filled:
                ranges.append(Levels.of(values))
            report(SURVEY_SHARE * done / len(blocks) / 2)
        levels = functools.reduce(operator.or_, ranges) if ranges else Levels.of(values)
        box = blocks[_typical(np.array(contrasts))]
        typical = read_region(raster, *box.slices, levels=levels)
        stretch = Stretch.of(typical) if for_sources else None
        background = np.zeros((*(-(-size // factor) for size in shape), 3), np.uint8)
        for done, block in enumerate(blocks):
            small = reduced(read_region(raster, *block.slices, levels=levels), factor, stretch)
            first = np.floor_divide(block.start, factor)
            background[Box.of(first, first + small.shape[:-1]).slices] = small
            report(SURVEY_SHARE * (1 + done / len(blocks)) / 2)
        preview = Preview(raster.shape, raster.path, background, raster.calibration)
        return cls(raster, levels, box, typical, preview, digest.hexdigest())

    def read(self, box: Box) -> Image:
        """Part of the image, on the scale of the whole."""
        if box == self.typical_box:
            return self.typical
        return dataclasses.replace(
            read_region(self.raster, *box.slices, levels=self.levels), typical=self.typical
        )


def _typical(contrasts: np.ndarray) -> int:
    """The median block among those with something in them, so not a slide's empty glass."""
    busy = np.flatnonzero(contrasts >= np.percentile(contrasts, 95, method="higher") / 2)
    return int(busy[np.argsort(contrasts[busy], kind="stable")[len(busy) // 2]])
