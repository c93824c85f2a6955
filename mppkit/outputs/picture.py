"""The result drawn over its image, or in its window."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
import PIL.Image
import PIL.ImageDraw

from mppkit.image import Calibration, Image
from mppkit.outputs.catalogue import as_drawn, catalogued_points
from mppkit.outputs.fit_plots import plot_fits
from mppkit.outputs.fits import Fitted
from mppkit.outputs.markers import mark_rows
from mppkit.outputs.painting import paint_result
from mppkit.outputs.paper import Plotted, plot_line, plot_pattern
from mppkit.outputs.result import Result
from mppkit.outputs.solids import VIEWS, flattened, projected
from mppkit.outputs.stretch import Stretch
from mppkit.parts import Bounds

SMALLEST, LARGEST = 768, 2048
"""An overlay's longer side is brought towards this range, by a whole factor."""

ZOOM_FOR_RINGS = 4
"""A catalogue's image is enlarged this much if it then fits, so that a spot shows within its ring."""

GAP = 8  # pixels between the views of a volume
MOST_VOXELS = 2**24
DIMMED_WHITE = 200  # the image is dimmed, so that what is drawn on it stands out
MISSING_GREY = 48


@dataclass(frozen=True, eq=False)
class Preview:
    """Stands for an image that is not in memory. `background` is the image `reduced` by its `reduction`."""

    shape: tuple[int, ...]
    path: Path | None
    background: np.ndarray
    calibration: Calibration = Calibration()
    valid = None

    @classmethod
    def of(cls, image: Image, result: Result) -> Preview:
        """The preview of an image, on the grey scale that suits the result."""
        stretch = None if catalogued_points(result) is None else Stretch.of(image)
        background = reduced(image, reduction(image.shape), stretch)
        return cls(image.shape, image.path, background, image.calibration)

    @classmethod
    def blank(cls, shape: tuple[int, ...], calibration: Calibration | None) -> Preview:
        """A black preview, for an image of which only the shape is known."""
        cells = [math.ceil(size / reduction(shape)) for size in shape]
        return cls(shape, None, np.zeros((*cells, 3), np.uint8), calibration or Calibration())


Backdrop = Image | Preview | Plotted | Fitted | None
"""What a result is drawn on."""


def overlay(result: Result, image: Backdrop, bounds: Bounds) -> np.ndarray:
    """Draw a result as (height, width, 3) RGB pixels. Without an image it is a plot, with y upwards.

    A volume is seen along z, with the view along x to its right and that along y below.
    """
    if isinstance(image, Fitted):
        return plot_fits(result, image.fits)
    if isinstance(image, Image) and len(image.shape) > 1:
        image = Preview.of(image, result)
    if isinstance(image, Preview) and len(image.shape) > 1:
        return _over_pixels(result, image)
    result = as_drawn(result)
    if len(bounds) > 2:
        return plot_pattern(result, bounds, image if isinstance(image, Plotted) else None)
    curve = (np.arange(image.shape[0], dtype=float), image.raw) if isinstance(image, Image) else None
    return plot_line(result, bounds, curve)


def png(pixels: np.ndarray, effort: int = 1) -> bytes:
    """The content of a PNG file. `effort` is the level of compression, from 0 to 9."""
    return iio.imwrite("<bytes>", pixels, plugin="pillow", extension=".png", compress_level=effort)


def from_png(content: bytes) -> np.ndarray:
    """The RGB pixels in the content of a PNG file."""
    if not content.startswith(b"\x89PNG"):  # for some other formats, imageio would start a program
        raise OSError("not a PNG file")
    return iio.imread(content, plugin="pillow", index=0, mode="RGB")


def reduction(shape: tuple[int, ...]) -> int:
    """How many pixels of an image, each way, make one pixel of its overlay."""
    for_longest_side = max(shape) / LARGEST
    for_volume = (math.prod(shape) / MOST_VOXELS) ** (1 / len(shape))
    return math.ceil(max(for_longest_side, for_volume))


def reduced(image: Image, factor: int, stretch: Stretch | None = None) -> np.ndarray:
    """The image as a dimmed RGB background, smaller by this factor. A volume keeps its brightest voxels."""
    values = image.pixels if stretch is None else stretch.apply(image.pixels)
    pixels = (values * np.float32(DIMMED_WHITE)).astype(np.uint8)
    if image.valid is not None:
        # In a volume, grey would cover whatever is darker along the same line of sight.
        pixels[~image.valid] = MISSING_GREY if len(image.shape) == 2 else 0
    if len(image.shape) == 3:
        if factor > 1:
            for axis, size in enumerate(image.shape):
                pixels = np.maximum.reduceat(pixels, np.arange(0, size, factor), axis)
        return np.broadcast_to(pixels, (*pixels.shape[:3], 3))
    picture = PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return np.array(picture.reduce(factor).convert("RGB"))


def _over_pixels(result: Result, image: Preview) -> np.ndarray:
    rows = catalogued_points(result)
    if rows is None:
        result = as_drawn(result)
    else:  # the catalogue's rows take the place of one draw's objects
        result = replace(result, objects=result.objects[:0], outlines=result.outlines[:0])
    if len(image.shape) == 3:
        return _over_a_volume(result, rows, image)

    longer_side = max(image.background.shape[:2])
    zoom = math.ceil(SMALLEST / longer_side)
    if rows is not None:
        zoom = max(zoom, min(ZOOM_FOR_RINGS, LARGEST // longer_side))
    pixels = image.background.repeat(zoom, axis=1).repeat(zoom, axis=0)
    scale = np.full(2, zoom / reduction(image.shape))
    paint_result(pixels, result, scale)
    if rows is not None:
        mark_rows(pixels, rows, (0, 1), scale)
    return pixels


def _over_a_volume(result: Result, rows: pd.DataFrame | None, image: Preview) -> np.ndarray:
    """Three projections of the brightest voxels, in the volume's true proportions."""
    cells = np.array(image.background.shape[2::-1])
    sides = cells * np.array(image.calibration.proportions)
    longest = sides[:2].max() + sides[2]
    sizes = np.ceil(sides * np.clip(longest, 1.2 * SMALLEST, LARGEST) / longest).astype(int)
    scales = sizes / cells / reduction(image.shape)
    panels = []
    for view in VIEWS:
        picture = PIL.Image.fromarray(flattened(image.background, view))
        picture = picture.resize(tuple(sizes[list(view)]), PIL.Image.Resampling.BOX)
        name = "".join("xyz"[axis] for axis in view)
        PIL.ImageDraw.Draw(picture).text((4, 2), name, "white", font_size=14)
        pixels = np.array(picture)
        scale = scales[list(view)]
        paint_result(pixels, projected(result, view), scale)
        if rows is not None:
            mark_rows(pixels, rows, view, scale)
        panels.append(pixels)
    return _joined(*panels)


def _joined(front: np.ndarray, side: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Lay out the three views of a volume on white."""
    height, width = front.shape[:2]
    pixels = np.full((height + GAP + below.shape[0], width + GAP + side.shape[1], 3), 255, np.uint8)
    pixels[:height, :width] = front
    pixels[:height, width + GAP :] = side
    pixels[height + GAP :, :width] = below
    return pixels
