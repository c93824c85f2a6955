"""Paints a result's shapes on a canvas."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from mppkit.outputs.rasterise import edges, stroke
from mppkit.outputs.result import Geometry, Result

if TYPE_CHECKING:
    import pandas as pd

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
RING = np.array([(math.cos(k * math.pi / 10), math.sin(k * math.pi / 10)) for k in range(20)])
CHUNK = 100_000  # objects painted at a time, to bound memory


def draw(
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
    colours, feature_colours = colours_of(result, keys, palette)
    radii = _radii(result, largest_ring(canvas.shape, len(colours)))
    for start in range(0, len(colours), CHUNK):
        part = slice(start, start + CHUNK)
        if radii is None:
            paint([(result.outlines[part], colours[part])], result.geometry)
        else:
            rings = result.outlines[part] + radii[part, None, None] * RING / scale
            paint([(rings, colours[part])], "polygon")
    shapes: dict[Geometry, list[tuple[np.ndarray, np.ndarray]]] = {"polygon": [], "line": [], "point": []}
    for feature, key, colour in zip(result.features, keys, feature_colours, strict=True):
        if key is None:
            colour = palette[0 if feature.geometry == result.geometry else 1]
        shapes[feature.geometry].append((np.reshape(feature.vertices, (1, -1, 2)), colour[None]))
    for geometry, layer in shapes.items():
        if layer:
            paint(layer, geometry)


def largest_ring(shape: tuple[int, ...], count: int) -> float:
    """The radius in pixels that stands for the largest size."""
    return min(max(math.sqrt(shape[0] * shape[1] / max(count, 1)) / 3, 1.5), 14)


def sizes_of(result: Result) -> np.ndarray | None:
    """The sizes that points are drawn at, if they have any that differ."""
    if result.geometry != "point" or result.size_by not in result.objects or result.objects.empty:
        return None
    sizes = result.objects[result.size_by].to_numpy(float)
    return sizes if np.isfinite(sizes).all() and np.ptp(sizes) else None


def _radii(result: Result, largest: float) -> np.ndarray | None:
    """In proportion to the sizes, or to their excess over the lowest if some are negative."""
    if (sizes := sizes_of(result)) is None:
        return None
    excess = sizes - min(sizes.min(), 0)
    return largest * excess / excess.max()


def is_ramp(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column % 1 > 0).any())


def colours_of(result: Result, keys: list[object], palette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the objects, and for features with these values: a ramp for real numbers, else one each."""
    import pandas as pd

    n = len(result.objects)
    column = result.objects[result.colour_by] if result.colour_by and n else pd.Series(np.zeros(n, int))
    if is_ramp(column):
        values = np.concatenate([column, np.array(keys, float)])
        stops = np.linspace(column.min(), column.max(), len(RAMP))
        colours = np.stack([np.interp(np.nan_to_num(values), stops, band) for band in RAMP.T], axis=1)
    else:
        codes, kinds = pd.factorize(column, sort=True)
        colours = palette[np.concatenate([codes, kinds.get_indexer(pd.Index(keys, object))]) % len(palette)]
    return colours[:n], colours[n:]
