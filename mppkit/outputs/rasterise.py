"""Outlines as pixels. Pixel centres are integers, and a polygon holds the pixels whose centres it holds."""

from __future__ import annotations

import math

import numpy as np

from mppkit.common.ragged import ragged_range
from mppkit.outputs.result import Geometry, Result
from mppkit.outputs.solids import BODIES, voxels

CHUNK = 2**18
"""About how many values are worked on at a time."""
PIECE = 3
"""Lines are painted in pieces of at most this many pixels."""


def label_image(result: Result, shape: tuple[int, ...]) -> np.ndarray:
    """Make the instance label image of a result, as labels.tif holds it.

    A pixel within several objects goes to the one in which it lies deepest.

    Args:
        result: a run's `result`.
        shape: the image's shape, as (y, x) or (z, y, x).

    Returns:
        Integers of that shape: 0 for the background, and i + 1 for the object in row i.

    Example:
        ```python
        labels = mpp.label_image(run.result, image.shape)
        ```
    """
    labels = numbered(result.outlines, result.geometry, shape) if result.labels is None else result.labels
    return np.asarray(labels, label_type(len(result.objects)))


def label_type(count: int) -> type[np.unsignedinteger]:
    """The type of a label image for this many objects."""
    return np.uint16 if count < 2**16 else np.uint32


def coverage(outlines: np.ndarray, geometry: Geometry, shape: tuple[int, ...]) -> np.ndarray:
    """The mask of the pixels that (n, k, axes) outlines cover. Lines are one pixel wide.

    Its mean over a chain's configurations is each pixel's probability of being covered.
    """
    return numbered(outlines, geometry, shape) > 0


def numbered(outlines: np.ndarray, geometry: Geometry, shape: tuple[int, ...]) -> np.ndarray:
    """Label the pixels of outline i with i + 1. One in several polygons goes to the one it is deepest in."""
    outlines = np.asarray(outlines, float)
    if geometry in BODIES:
        return voxels(outlines, geometry, shape)
    if geometry == "polygon" and len(shape) == 2:
        return _numbered_polygons(outlines, shape)
    return _numbered_lines(outlines, geometry, shape)


def _numbered_lines(outlines: np.ndarray, geometry: Geometry, shape: tuple[int, ...]) -> np.ndarray:
    starts, ends = edges(outlines, geometry)
    steps = np.ceil(np.abs(ends - starts).max(axis=1)).astype(int)
    edge, step = ragged_range(steps + 1)
    along = step / np.maximum(steps, 1)[edge]
    points = starts[edge] + (ends - starts)[edge] * along[:, None]
    cells = np.floor(points[:, ::-1] + 0.5).astype(int)
    inside = ((cells >= 0) & (cells < shape)).all(axis=1)
    owner = edge[inside] * len(outlines) // max(len(starts), 1)
    labels = np.zeros(shape, np.uint32)
    labels[*cells[inside].T] = owner + 1
    return labels


def _numbered_polygons(polygons: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    labels = np.zeros(shape, np.uint32)
    owner, y, x = _interiors(polygons, shape)
    labels[y, x] = owner + 1

    # Pixels that lie in several polygons are written again, in order of depth.
    was_overwritten = labels[y, x] != owner + 1
    is_contested = np.zeros(shape, bool)
    is_contested[y[was_overwritten], x[was_overwritten]] = True
    owner, y, x = np.stack([owner, y, x])[:, is_contested[y, x]]
    chunks = np.array_split(np.arange(len(owner)), 1 + len(owner) * polygons.shape[1] // CHUNK)
    depth = np.concatenate([_depth(polygons[owner[chunk]], x[chunk], y[chunk]) for chunk in chunks])
    deepest_last = np.argsort(depth, kind="stable")
    labels[y[deepest_last], x[deepest_last]] = owner[deepest_last] + 1
    return labels


def edges(outlines: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends, (m, axes) each, of the outlines' straight pieces. A point has one of no length."""
    if geometry == "polygon" or outlines.shape[1] == 1:
        outlines = np.concatenate([outlines, outlines[:, :1]], axis=1)
    return outlines[:, :-1].reshape(-1, outlines.shape[2]), outlines[:, 1:].reshape(-1, outlines.shape[2])


def _interiors(polygons: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The polygon, row and column of each covered pixel, by scan lines and the even-odd rule."""
    (x0, y0), (x1, y1) = (ends.T for ends in edges(polygons, "polygon"))
    top, bottom = np.ceil(np.sort([y0, y1], axis=0)).clip(0, shape[0]).astype(int)
    edge, step = ragged_range(bottom - top)
    owner = edge // polygons.shape[1]
    row = top[edge] + step
    crossing = x0[edge] + (x1 - x0)[edge] * (row - y0[edge]) / (y1 - y0)[edge]
    column = np.ceil(crossing).clip(0, shape[1]).astype(int)
    enter, leave = np.lexsort((column, row, owner)).reshape(-1, 2).T
    span, step = ragged_range(column[leave] - column[enter])
    return owner[enter][span], row[enter][span], column[enter][span] + step


def _depth(polygons: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Squared distance to the rim over the area, so that a small object inside a large one keeps pixels."""
    x, y = polygons[..., 0] - x[:, None], polygons[..., 1] - y[:, None]
    dx, dy = np.roll(x, 1, axis=1) - x, np.roll(y, 1, axis=1) - y
    twice_the_area = np.abs((x * dy - y * dx).sum(axis=1))
    return _squared_distance(x, y, dx, dy).min(axis=1) / (twice_the_area + 1e-12)


def _squared_distance(x: np.ndarray, y: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """The squared distance from the origin to the segment from (x, y) to (x + dx, y + dy)."""
    along = np.clip(-(x * dx + y * dy) / (dx * dx + dy * dy + 1e-12), 0, 1)
    return (x + along * dx) ** 2 + (y + along * dy) ** 2


def stroke(
    pixels: np.ndarray, starts: np.ndarray, ends: np.ndarray, colours: np.ndarray, radius: float
) -> None:
    """Paint straight lines on RGB pixels, antialiased and with round ends. `radius` is half their width."""
    height, width = pixels.shape[:2]
    reach = radius + 0.5
    lengths = np.abs(ends - starts).max(axis=1)
    n_pieces = np.ceil(lengths / PIECE).clip(1, 10 * max(height, width)).astype(int)
    spans = (ends - starts) / n_pieces[:, None]
    # Each piece of a line is painted within a small square of pixels.
    side = math.ceil(min(np.abs(spans).max(initial=0), PIECE) + 2 * reach)
    down, across = np.indices((side, side), np.float32).reshape(2, -1)
    # A pixel's ink has its opacity in the top byte, above its colour. So the most opaque is the greatest.
    ink = np.zeros(height * width, np.uint32)
    packed_colours = colours.astype(np.uint32) @ [1, 2**8, 2**16]
    for lines in np.array_split(np.arange(len(n_pieces)), 1 + n_pieces.sum() * side**2 // CHUNK):
        line, piece = ragged_range(n_pieces[lines])
        line = lines[line]
        start = starts[line] + spans[line] * piece[:, None]
        corner = np.ceil(np.minimum(start, start + spans[line]) - reach)
        start_x, start_y = (start - corner).astype(np.float32).T[..., None]
        dx, dy = spans[line].astype(np.float32).T[..., None]
        cover = reach - np.sqrt(_squared_distance(start_x - across, start_y - down, dx, dy))
        which, cell = np.nonzero(cover > 0)
        x = corner[which, 0] + across[cell]
        y = corner[which, 1] + down[cell]
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        opacity = (np.minimum(cover[which, cell], 1) * 255).astype(int)
        new_ink = (opacity << 24) | packed_colours[line[which]]
        np.maximum.at(ink, (y * width + x)[inside].astype(int), new_ink[inside].astype(np.uint32))
    _blend(pixels, ink)


def _blend(pixels: np.ndarray, ink: np.ndarray) -> None:
    """Lay packed RGBA values, one for each pixel, over RGB pixels."""
    inked = np.flatnonzero(ink)
    rgba = ink[inked].astype("<u4").view(np.uint8).reshape(-1, 4).astype(np.float32)
    rgb = pixels.reshape(-1, 3)
    rgb[inked] = rgb[inked] + (rgba[:, :3] - rgb[inked]) * (rgba[:, 3:] / 255) + 0.5
