"""The result drawn over its image, or in its window."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
import PIL.Image
import PIL.ImageDraw

from mppkit.export.rasterise import stroke
from mppkit.image import Image
from mppkit.result import Geometry, Result

Bounds = tuple[float, float, float, float]
"""xmin, xmax, ymin, ymax."""

SMALLEST, LARGEST = 768, 2048
"""An overlay's longer side is brought towards this range, by a whole factor."""

ON_IMAGE = np.array(
    [
        *[(255, 80, 60), (0, 220, 255), (255, 220, 0), (80, 240, 90), (255, 90, 230)],
        *[(255, 150, 20), (110, 150, 255), (0, 245, 190), (195, 130, 255), (200, 255, 70)],
    ],
    float,
)
ON_PAPER = np.array(
    [
        *[(0, 100, 170), (213, 94, 0), (0, 158, 115), (204, 100, 167), (230, 159, 0)],
        *[(86, 180, 233), (110, 60, 170), (130, 90, 50), (150, 160, 20), (70, 70, 70)],
    ],
    float,
)
RAMP = np.array([(70, 110, 255), (220, 60, 190), (255, 130, 30), (255, 225, 0)], float)
MARGIN = 44


def overlay(result: Result, image: Image | None, bounds: Bounds) -> np.ndarray:
    """An (H, W, 3) uint8 picture. Without an image it is a plot of the window, with y upwards."""
    if image is None:
        return _plot(result, bounds)
    return overlay_on(result, preview(image, reduction(image.shape)), reduction(image.shape))


def reduction(shape: tuple[int, int]) -> int:
    """How many pixels of an image, each way, make one of its preview."""
    return math.ceil(max(shape) / LARGEST)


def preview(image: Image, factor: int) -> np.ndarray:
    """The image as a reduced RGB background, dimmed so that what is drawn on it stands out."""
    shown = (image.pixels * np.float32(200)).astype(np.uint8)
    if image.valid is not None:
        shown[~image.valid] = 48
    picture = PIL.Image.fromarray(shown[..., 0] if shown.shape[2] == 1 else shown)
    return np.array(picture.reduce(factor).convert("RGB"))


def overlay_on(result: Result, background: np.ndarray, factor: int) -> np.ndarray:
    """Draw on a preview that is `factor` times smaller than the image."""
    zoom = math.ceil(SMALLEST / max(background.shape[:2]))
    canvas = background.repeat(zoom, axis=1).repeat(zoom, axis=0)
    scale = np.full(2, zoom / factor)
    _draw(canvas, result, scale, scale / 2 - 0.5, ON_IMAGE)
    return canvas


def _plot(result: Result, bounds: Bounds) -> np.ndarray:
    xmin, xmax, ymin, ymax = bounds
    side = min(max(SMALLEST, 4 * math.sqrt(len(result.objects))), LARGEST)
    scale = side / max(xmax - xmin, ymax - ymin)
    left, top = 2 * MARGIN, MARGIN
    right, bottom = left + round((xmax - xmin) * scale), top + round((ymax - ymin) * scale)
    paper = PIL.Image.new("RGB", (right + MARGIN, bottom + MARGIN), "white")
    pen = PIL.ImageDraw.Draw(paper)
    pen.rectangle((left, top, right, bottom), outline="grey")
    for value, at, anchor in [
        (xmin, (left, bottom + 8), "lt"),
        (xmax, (right, bottom + 8), "rt"),
        (ymin, (left - 8, bottom), "rb"),
        (ymax, (left - 8, top), "rt"),
    ]:
        pen.text(at, f"{value:.7g}", "dimgrey", anchor=anchor, font_size=14)
    canvas = np.array(paper)
    _draw(
        canvas,
        result,
        np.array([scale, -scale]),
        np.array([left - xmin * scale, top + ymax * scale]),
        ON_PAPER,
    )
    return canvas


def _draw(
    canvas: np.ndarray, result: Result, scale: np.ndarray, shift: np.ndarray, palette: np.ndarray
) -> None:
    spacing = math.sqrt(canvas.shape[0] * canvas.shape[1] / max(len(result.objects), 1))
    dot, line = min(max(spacing / 8, 0.5), 3.5), min(max(spacing / 12, 0.4), 1.0)

    def paint(outlines: np.ndarray, geometry: Geometry, colours: np.ndarray) -> None:
        if geometry == "polygon":
            outlines = np.concatenate([outlines, outlines[:, :1]], axis=1)
        placed = np.ascontiguousarray(outlines * scale + shift)
        stroke(canvas, placed, np.ascontiguousarray(colours), dot if geometry == "point" else line)

    keys = [feature.properties.get(result.colour_by or "") for feature in result.features]
    colours, feature_colours = _colours(result, keys, palette)
    paint(result.outlines, result.geometry, colours)
    for feature, key, colour in zip(result.features, keys, feature_colours, strict=True):
        if key is None:
            colour = palette[0 if feature.geometry == result.geometry else 1]
        paint(np.reshape(feature.vertices, (1, -1, 2)), feature.geometry, colour[None])


def _colours(result: Result, keys: list[object], palette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the objects, and for features with these values: a ramp for real numbers, else one each."""
    n = len(result.objects)
    column = result.objects[result.colour_by] if result.colour_by and n else pd.Series(np.zeros(n, int))
    if column.dtype.kind == "f" and (column % 1 > 0).any():
        values = np.concatenate([column, np.array(keys, float)])
        stops = np.linspace(column.min(), column.max(), len(RAMP))
        colours = np.stack([np.interp(np.nan_to_num(values), stops, band) for band in RAMP.T], axis=1)
    else:
        codes, kinds = pd.factorize(column, sort=True)
        colours = palette[np.concatenate([codes, kinds.get_indexer(pd.Index(keys, object))]) % len(palette)]
    return colours[:n], colours[n:]
