"""The result drawn over its image, or in its window."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import PIL.ImageDraw

from mppkit.image import Image
from mppkit.outputs.rasterise import edges, stroke
from mppkit.outputs.result import Geometry, Result
from mppkit.parts import Bounds

SMALLEST, LARGEST = 768, 2048
"""An overlay's longer side is brought towards this range, by a whole factor."""

ON_IMAGE = np.array(
    [
        *[(255, 80, 60), (0, 220, 255), (255, 220, 0), (80, 240, 90), (255, 90, 230)],
        *[(255, 150, 20), (110, 150, 255), (0, 245, 190), (195, 130, 255), (200, 255, 70)],
    ],
    np.uint8,
)
ON_PAPER = np.array(
    [
        *[(0, 100, 170), (213, 94, 0), (0, 158, 115), (204, 100, 167), (230, 159, 0)],
        *[(86, 180, 233), (110, 60, 170), (130, 90, 50), (150, 160, 20), (70, 70, 70)],
    ],
    np.uint8,
)
RAMP = np.array([(70, 110, 255), (220, 60, 190), (255, 130, 30), (255, 225, 0)], float)
MARGIN = 44
CHUNK = 100_000  # objects painted at a time, to bound memory


@dataclass(frozen=True, eq=False)
class Preview:
    """Stands for an image that is not in memory. `background` is the image `reduced` by its `reduction`."""

    shape: tuple[int, int]
    path: Path | None
    background: np.ndarray
    valid = None


def overlay(result: Result, image: Image | Preview | None, bounds: Bounds) -> np.ndarray:
    """An (H, W, 3) uint8 picture. Without an image it is a plot of the window, with y upwards."""
    if image is None:
        return _plot(result, bounds)
    factor = reduction(image.shape)
    background = image.background if isinstance(image, Preview) else reduced(image, factor)
    zoom = math.ceil(SMALLEST / max(background.shape[:2]))
    canvas = background.repeat(zoom, axis=1).repeat(zoom, axis=0)
    scale = np.full(2, zoom / factor)
    _draw(canvas, result, scale, scale / 2 - 0.5, ON_IMAGE)
    return canvas


def reduction(shape: tuple[int, int]) -> int:
    """How many pixels of an image, each way, make one of its overlay."""
    return math.ceil(max(shape) / LARGEST)


def reduced(image: Image, factor: int) -> np.ndarray:
    """The image as a smaller RGB background, dimmed so that what is drawn on it stands out."""
    shown = (image.pixels * np.float32(200)).astype(np.uint8)
    if image.valid is not None:
        shown[~image.valid] = 48
    picture = PIL.Image.fromarray(shown[..., 0] if shown.shape[2] == 1 else shown)
    return np.array(picture.reduce(factor).convert("RGB"))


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

    def paint(shapes: list[tuple[np.ndarray, np.ndarray]], geometry: Geometry) -> None:
        pieces = []
        for outlines, inks in shapes:
            starts, ends = edges(outlines * scale + shift, geometry)
            pieces.append((starts, ends, inks.repeat(len(starts) // len(inks), axis=0)))
        starts, ends, inks = map(np.concatenate, zip(*pieces, strict=True))
        stroke(canvas, starts, ends, inks, dot if geometry == "point" else line)

    keys = [feature.properties.get(result.colour_by or "") for feature in result.features]
    colours, feature_colours = _colours(result, keys, palette)
    for start in range(0, len(colours), CHUNK):
        part = slice(start, start + CHUNK)
        paint([(result.outlines[part], colours[part])], result.geometry)
    shapes: dict[Geometry, list[tuple[np.ndarray, np.ndarray]]] = {"polygon": [], "line": [], "point": []}
    for feature, key, colour in zip(result.features, keys, feature_colours, strict=True):
        if key is None:
            colour = palette[0 if feature.geometry == result.geometry else 1]
        shapes[feature.geometry].append((np.reshape(feature.vertices, (1, -1, 2)), colour[None]))
    for geometry, layer in shapes.items():
        if layer:
            paint(layer, geometry)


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
