"""What must be known of a whole image before any tile is solved, found without holding it in memory."""

import dataclasses
import functools
import hashlib
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mppkit.image import Image, Raster
from mppkit.image.levels import Levels, fill_invalid, mend_hot_pixels
from mppkit.image.stretched import read_region
from mppkit.outputs.picture import Preview, reduced, reduction
from mppkit.scale.mosaic.layout import Box

SURVEY_SHARE = 0.02  # of the progress bar
BLOCK = 1024
"""The side of what is read at a time, and of the typical part."""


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
    def of(cls, raster: Raster, report: Callable[[float], None]) -> "Survey":
        (height, width), factor = raster.shape, reduction(raster.shape)
        side = -(-BLOCK // factor) * factor
        blocks = [
            Box(top, min(top + side, height), left, min(left + side, width))
            for top in range(0, height, side)
            for left in range(0, width, side)
        ]
        digest, ranges, contrasts = hashlib.sha256(repr(raster.shape).encode()), [], []
        for done, block in enumerate(blocks):
            values, valid = raster.read(*block.slices)
            digest.update(values.tobytes() + (b"" if valid is None else valid.tobytes()))
            values = mend_hot_pixels(fill_invalid(values, valid))
            filled = block.area / side**2 * (1 if valid is None else valid.mean())
            contrasts.append(filled * values[::3, ::3].std(axis=(0, 1), dtype=float).max())
            if filled:
                ranges.append(Levels.of(values))
            report(SURVEY_SHARE * done / len(blocks) / 2)
        levels = functools.reduce(operator.or_, ranges) if ranges else Levels.of(values)
        background = np.zeros((-(-height // factor), -(-width // factor), 3), np.uint8)
        for done, block in enumerate(blocks):
            small = reduced(read_region(raster, *block.slices, levels), factor)
            background[block.top // factor :, block.left // factor :][: len(small), : small.shape[1]] = small
            report(SURVEY_SHARE * (1 + done / len(blocks)) / 2)
        box, preview = blocks[_typical(np.array(contrasts))], Preview(raster.shape, raster.path, background)
        return cls(raster, levels, box, read_region(raster, *box.slices, levels), preview, digest.hexdigest())

    def read(self, box: Box) -> Image:
        """Part of the image, on the scale of the whole."""
        if box == self.typical_box:
            return self.typical
        return dataclasses.replace(read_region(self.raster, *box.slices, self.levels), typical=self.typical)


def _typical(contrasts: np.ndarray) -> int:
    """The median block among those with something in them, so not a slide's empty glass."""
    busy = np.flatnonzero(contrasts >= np.percentile(contrasts, 95, method="higher") / 2)
    return int(busy[np.argsort(contrasts[busy], kind="stable")[len(busy) // 2]])
