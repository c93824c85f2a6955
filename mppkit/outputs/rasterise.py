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
    """0 for the background, and i + 1 for the object in row i."""
    labels = numbered(result.outlines, result.geometry, shape) if result.labels is None else result.labels
    return np.asarray(labels, label_type(len(result.objects)))


def label_type(count: int) -> type[np.unsignedinteger]:
    return np.uint16 if count < 2**16 else np.uint32


def coverage(outlines: np.ndarray, geometry: Geometry, shape: tuple[int, ...]) -> np.ndarray:
    """The mask of the pixels that (n, k, axes) outlines cover. Lines are one pixel wide.

    Its mean over a chain's configurations is each pixel's probability of being covered.
    """
    return numbered(outlines, geometry, shape) > 0


def numbered(outlines: np.ndarray, geometry: Geometry, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels of outline i as i + 1. A pixel in several polygons goes to the one it lies deepest in."""
    labels, outlines = np.zeros(shape, np.uint32), np.asarray(outlines, float)
    if geometry in BODIES:
        return voxels(outlines, geometry, shape)
    if geometry != "polygon" or len(shape) != 2:
        starts, ends = edges(outlines, geometry)
        steps = np.ceil(np.abs(ends - starts).max(axis=1)).astype(int)
        edge, step = ragged_range(steps + 1)
        points = starts[edge] + (ends - starts)[edge] * (step / np.maximum(steps, 1)[edge])[:, None]
        cells = np.floor(points[:, ::-1] + 0.5).astype(int)
        inside = ((cells >= 0) & (cells < shape)).all(axis=1)
        labels[*cells[inside].T] = edge[inside] * len(outlines) // max(len(starts), 1) + 1
        return labels
    owner, y, x = _interiors(outlines, shape)
    labels[y, x] = owner + 1
    contested = np.zeros(shape, bool)
    lost = labels[y, x] != owner + 1
    contested[y[lost], x[lost]] = True
    owner, y, x = np.stack([owner, y, x])[:, contested[y, x]]
    parts = np.array_split(np.arange(len(owner)), 1 + len(owner) * outlines.shape[1] // CHUNK)
    depth = np.concatenate([_depth(outlines[owner[part]], x[part], y[part]) for part in parts])
    order = np.argsort(depth, kind="stable")
    labels[y[order], x[order]] = owner[order] + 1  # the last to be written, the deepest, stays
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
    owner, row = edge // polygons.shape[1], top[edge] + step
    crossing = x0[edge] + (x1 - x0)[edge] * (row - y0[edge]) / (y1 - y0)[edge]
    column = np.ceil(crossing).clip(0, shape[1]).astype(int)
    enter, leave = np.lexsort((column, row, owner)).reshape(-1, 2).T
    span, step = ragged_range(column[leave] - column[enter])
    return owner[enter][span], row[enter][span], column[enter][span] + step


def _depth(polygons: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Squared distance to the rim over the area, so that a small object inside a large one keeps pixels."""
    x, y = polygons[..., 0] - x[:, None], polygons[..., 1] - y[:, None]
    dx, dy = np.roll(x, 1, axis=1) - x, np.roll(y, 1, axis=1) - y
    return _squared_distance(x, y, dx, dy).min(axis=1) / (np.abs((x * dy - y * dx).sum(axis=1)) + 1e-12)


def _squared_distance(x: np.ndarray, y: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """From the origin to the segment from (x, y) to (x + dx, y + dy)."""
    along = np.clip(-(x * dx + y * dy) / (dx * dx + dy * dy + 1e-12), 0, 1)
    return (x + along * dx) ** 2 + (y + along * dy) ** 2


def stroke(
    canvas: np.ndarray, starts: np.ndarray, ends: np.ndarray, colours: np.ndarray, radius: float
) -> None:
    """Paint straight lines, antialiased and with round ends, on an RGB canvas."""
    (height, width), reach = canvas.shape[:2], radius + 0.5
    counts = np.ceil(np.abs(ends - starts).max(axis=1) / PIECE).clip(1, 10 * max(height, width)).astype(int)
    spans = (ends - starts) / counts[:, None]
    side = math.ceil(min(np.abs(spans).max(initial=0), PIECE) + 2 * reach)
    down, across = np.indices((side, side), np.float32).reshape(2, -1)
    # Cover in the top byte, then the colour: so the line that covers a pixel most gets it.
    ink, packed = np.zeros(height * width, np.uint32), colours.astype(np.uint32) @ [1, 2**8, 2**16]
    for lines in np.array_split(np.arange(len(counts)), 1 + counts.sum() * side**2 // CHUNK):
        line, piece = ragged_range(counts[lines])
        line = lines[line]
        start = starts[line] + spans[line] * piece[:, None]
        corner = np.ceil(np.minimum(start, start + spans[line]) - reach)
        (x, y), (dx, dy) = np.array([start - corner, spans[line]], np.float32).transpose(0, 2, 1)[..., None]
        cover = reach - np.sqrt(_squared_distance(x - across, y - down, dx, dy))
        which, cell = np.nonzero(cover > 0)
        x, y = corner[which, 0] + across[cell], corner[which, 1] + down[cell]
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        marks = (np.minimum(cover[which, cell], 1) * 255).astype(int) << 24 | packed[line[which]]
        np.maximum.at(ink, (y * width + x)[inside].astype(int), marks[inside].astype(np.uint32))
    inked = np.flatnonzero(ink)
    rgba = ink[inked].astype("<u4").view(np.uint8).reshape(-1, 4).astype(np.float32)
    rgb = canvas.reshape(-1, 3)
    rgb[inked] = rgb[inked] + (rgba[:, :3] - rgb[inked]) * (rgba[:, 3:] / 255) + 0.5
