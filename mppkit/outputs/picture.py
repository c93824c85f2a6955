"""The result drawn over its image, or in its window."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
import PIL.Image
import PIL.ImageDraw

from mppkit.image import Calibration, Image
from mppkit.outputs.catalogue import as_drawn, catalogued_points
from mppkit.outputs.fits import Fitted, plot_fits
from mppkit.outputs.markers import mark_rows
from mppkit.outputs.painting import ON_IMAGE, draw
from mppkit.outputs.paper import Plotted, plot_line, plot_pattern
from mppkit.outputs.result import Result
from mppkit.outputs.solids import VIEWS, flattened, projected
from mppkit.outputs.stretch import Stretch
from mppkit.parts import Bounds

SMALLEST, LARGEST = 768, 2048
"""An overlay's longer side is brought towards this range, by a whole factor."""

ZOOM_FOR_RINGS = 4
"""A catalogue's image is enlarged this much if it then fits, so that a spot shows within its ring."""

GAP = 8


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
        """On the grey scale that suits the result."""
        stretch = None if catalogued_points(result) is None else Stretch.of(image)
        return cls(
            image.shape, image.path, reduced(image, reduction(image.shape), stretch), image.calibration
        )

    @classmethod
    def blank(cls, shape: tuple[int, ...], calibration: Calibration | None) -> Preview:
        cells = [math.ceil(size / reduction(shape)) for size in shape]
        return cls(shape, None, np.zeros((*cells, 3), np.uint8), calibration or Calibration())


def overlay(result: Result, image: Image | Preview | Plotted | Fitted | None, bounds: Bounds) -> np.ndarray:
    """An (H, W, 3) uint8 picture. Without an image it is a plot of the window, with y upwards.

    A volume is seen along z, with the view along x to its right and that along y below.
    """
    if isinstance(image, Fitted):
        return plot_fits(result, image.fits)
    if isinstance(image, Image) and len(image.shape) > 1:
        image = Preview.of(image, result)
    if isinstance(image, Preview) and len(image.shape) > 1:
        return _over_pixels(result, image)
    result = as_drawn(result)
    if isinstance(image, Plotted):
        return _plot(result, bounds, image)
    if len(bounds) == 2:
        curve = (np.arange(image.shape[0], dtype=float), image.raw) if isinstance(image, Image) else None
        return plot_line(result, bounds, curve)
    return _plot(result, bounds)


def _over_pixels(result: Result, image: Preview) -> np.ndarray:
    rows, factor = catalogued_points(result), reduction(image.shape)
    if rows is None:
        result = as_drawn(result)
    else:  # its rows take the place of one draw's objects
        result = replace(result, objects=result.objects[:0], outlines=result.outlines[:0])
    background = image.background
    if len(image.shape) == 3:
        return _over_a_volume(result, rows, background, factor, image.calibration.proportions)
    zoom = math.ceil(SMALLEST / max(background.shape[:2]))
    if rows is not None:
        zoom = max(zoom, min(ZOOM_FOR_RINGS, LARGEST // max(background.shape[:2])))
    canvas = background.repeat(zoom, axis=1).repeat(zoom, axis=0)
    scale = np.full(2, zoom / factor)
    draw(canvas, result, scale, scale / 2 - 0.5, ON_IMAGE)
    if rows is not None:
        mark_rows(canvas, rows, (0, 1), scale)
    return canvas


def png(pixels: np.ndarray, effort: int = 1) -> bytes:
    return iio.imwrite("<bytes>", pixels, plugin="pillow", extension=".png", compress_level=effort)


def from_png(content: bytes) -> np.ndarray:
    if not content.startswith(b"\x89PNG"):  # for some other formats, imageio would start a program
        raise OSError("not a PNG file")
    return iio.imread(content, plugin="pillow", index=0, mode="RGB")


def reduction(shape: tuple[int, ...]) -> int:
    """How many pixels of an image, each way, make one of its overlay. A volume's come to 16 million."""
    return max(math.ceil(max(shape) / LARGEST), math.ceil((math.prod(shape) / 2**24) ** (1 / len(shape))))


def reduced(image: Image, factor: int, stretch: Stretch | None = None) -> np.ndarray:
    """The image as a smaller RGB background, dimmed so that what is drawn on it stands out."""
    pixels = image.pixels if stretch is None else stretch.apply(image.pixels)
    shown = (pixels * np.float32(200)).astype(np.uint8)
    if image.valid is not None:
        shown[~image.valid] = 48 * (len(image.shape) == 2)
    if len(image.shape) == 3:
        for axis, size in enumerate(image.shape if factor > 1 else ()):
            shown = np.maximum.reduceat(shown, np.arange(0, size, factor), axis)
        return np.broadcast_to(shown, (*shown.shape[:3], 3))
    picture = PIL.Image.fromarray(shown[..., 0] if shown.shape[2] == 1 else shown)
    return np.array(picture.reduce(factor).convert("RGB"))


def _plot(result: Result, bounds: Bounds, data: Plotted | None = None) -> np.ndarray:
    ends = np.reshape(bounds, (-1, 2))
    side, sides = min(max(SMALLEST, 4 * math.sqrt(len(result.objects))), LARGEST), np.ptp(ends, axis=1)
    if len(ends) == 2:
        return plot_pattern(result, bounds, side / sides.max(), ("x", "y"), data)
    scale = 1.2 * side / (sides[:2].max() + sides[2])
    panels = [
        plot_pattern(projected(result, (i, j)), (*ends[i], *ends[j]), scale, ("xyz"[i], "xyz"[j]), data)
        for i, j in VIEWS
    ]
    return _joined(panels, 0)


def _over_a_volume(
    result: Result,
    rows: pd.DataFrame | None,
    background: np.ndarray,
    factor: int,
    proportions: Sequence[float],
) -> np.ndarray:
    """Three projections of the brightest voxels, in the volume's true proportions."""
    cells = np.array(background.shape[2::-1])
    sides = cells * np.array(proportions)
    longest = sides[:2].max() + sides[2]
    sizes = np.ceil(sides * np.clip(longest, 1.2 * SMALLEST, LARGEST) / longest).astype(int)
    panels = []
    for view in VIEWS:
        size, scale = sizes[[*view]], (sizes / cells / factor)[[*view]]
        panel = PIL.Image.fromarray(flattened(background, view)).resize(tuple(size), PIL.Image.Resampling.BOX)
        PIL.ImageDraw.Draw(panel).text((4, 2), "".join("xyz"[axis] for axis in view), "white", font_size=14)
        panels.append(np.array(panel))
        draw(panels[-1], projected(result, view), scale, scale / 2 - 0.5, ON_IMAGE)
        if rows is not None:
            mark_rows(panels[-1], rows, view, scale)
    return _joined(panels, GAP)


def _joined(panels: Sequence[np.ndarray], gap: int) -> np.ndarray:
    front, side, below = panels
    top, left = front.shape[0] + gap, front.shape[1] + gap
    canvas = np.full((top + below.shape[0], left + side.shape[1], 3), 255, np.uint8)
    canvas[: top - gap, : left - gap], canvas[: top - gap, left:], canvas[top:, : left - gap] = panels
    return canvas
