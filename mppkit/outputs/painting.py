"""Paints a result's shapes on an image's pixels, and chooses how large shapes are in any picture."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mppkit.outputs.colours import ON_IMAGE, feature_colours, object_colours
from mppkit.outputs.rasterise import edges, stroke
from mppkit.outputs.result import Geometry, Result

RING = np.array([(math.cos(k * math.pi / 10), math.sin(k * math.pi / 10)) for k in range(20)])
CHUNK = 100_000  # objects painted at a time, to bound memory
LOWEST_FIRST: tuple[Geometry, ...] = "polygon", "line", "point"


class Layer(NamedTuple):
    """The features of one geometry: the (k, 2) vertices of each, and their (n, 3) colours."""

    geometry: Geometry
    outlines: list[np.ndarray]
    colours: np.ndarray


def paint_result(pixels: np.ndarray, result: Result, scale: np.ndarray) -> None:
    """Paint a flat result on RGB pixels, of which `scale` make one of the image's along x and y."""
    area = pixels.shape[0] * pixels.shape[1]
    dot_radius, half_width = pen_sizes(area, len(result.objects))
    shift = scale / 2 - 0.5  # the centre of the image's first pixel

    def paint(geometry: Geometry, groups: list[np.ndarray], colours: np.ndarray) -> None:
        """Each group is an (n, k, 2) array of outlines, and each outline has a colour."""
        starts, ends = zip(*(edges(group * scale + shift, geometry) for group in groups), strict=True)
        sizes = [len(group) for group in groups]
        edges_per_outline = [len(own) // size for own, size in zip(starts, sizes, strict=True)]
        edge_colours = colours.repeat(np.repeat(edges_per_outline, sizes), axis=0)
        radius = dot_radius if geometry == "point" else half_width
        stroke(pixels, np.concatenate(starts), np.concatenate(ends), edge_colours, radius)

    colours = object_colours(result, ON_IMAGE)
    radii = ring_radii(result, area)
    for start in range(0, len(colours), CHUNK):
        chunk = slice(start, start + CHUNK)
        if radii is None:
            paint(result.geometry, [result.outlines[chunk]], colours[chunk])
        else:
            rings = result.outlines[chunk] + radii[chunk, None, None] * RING / scale
            paint("polygon", [rings], colours[chunk])
    for layer in feature_layers(result, ON_IMAGE):
        paint(layer.geometry, [outline[None] for outline in layer.outlines], layer.colours)


def feature_layers(result: Result, palette: np.ndarray) -> Iterator[Layer]:
    """A flat result's features by geometry, in the order in which they are drawn."""
    if not result.features:
        return
    colours = feature_colours(result, palette)
    for geometry in LOWEST_FIRST:
        chosen = [k for k, feature in enumerate(result.features) if feature.geometry == geometry]
        if chosen:
            outlines = [np.reshape(result.features[k].vertices, (-1, 2)) for k in chosen]
            yield Layer(geometry, outlines, colours[chosen])


def spacing(area: float, count: int) -> float:
    """The usual distance between this many objects in this area."""
    return math.sqrt(area / max(count, 1))


def pen_sizes(area: float, count: int) -> tuple[float, float]:
    """The radius of a dot and half the width of a line, in pixels. They shrink in a crowded picture."""
    room = spacing(area, count)
    return min(max(room / 8, 0.5), 3.5), min(max(room / 12, 0.4), 1.0)


def sizes_of(result: Result) -> np.ndarray | None:
    """The values that choose the points' sizes, or None unless they have values that differ."""
    if result.geometry != "point" or result.size_by not in result.objects or result.objects.empty:
        return None
    sizes = result.objects[result.size_by].to_numpy(float)
    return sizes if np.isfinite(sizes).all() and np.ptp(sizes) else None


def ring_radii(result: Result, area: float) -> np.ndarray | None:
    """The radii in pixels of the rings that stand for points with sizes, or None if they have none.

    They are in proportion to the sizes or, if some are negative, to their excess over the lowest.
    """
    sizes = sizes_of(result)
    if sizes is None:
        return None
    largest = min(max(spacing(area, len(sizes)) / 3, 1.5), 14)
    excess = sizes - min(sizes.min(), 0)
    return largest * excess / excess.max()
