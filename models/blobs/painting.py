"""From fitted shapes to a label image that follows the real edges."""

import math

import numpy as np
from scipy import ndimage

import mppkit as mpp
from mppkit.loops import filling_loop
from mppkit.models.blobs.blob import Blob
from mppkit.models.blobs.relief import needed_blur
from mppkit.models.filters import gaussian

# Distances from a blob's centre, with its outline at 1.
CORE = 0.75  # always the blob's own
MARGIN = 1.3  # never beyond this and one more pixel
SURROUND = 1.6  # the background is measured up to this and two more pixels


def paint(blobs: np.recarray, kind: Blob, image: mpp.Image, level: float) -> np.ndarray:
    """The label image of these blobs, in which blob i is i + 1."""
    sigma = kind.typical_radius * needed_blur(image, kind.typical_radius) / 2
    smooth = gaussian(image.grey, sigma, truncate=2.5)
    reach = SURROUND * blobs.extent + 2
    ends = np.column_stack([blobs.y - reach, blobs.y + reach + 1, blobs.x - reach, blobs.x + reach + 1])
    boxes = np.clip(ends, 0, np.repeat(image.shape, 2)).astype(np.int64)
    axes = np.column_stack([blobs[name] for name in ("x", "y", "ux", "uy", "vx", "vy", "extent")])
    owners = np.zeros(image.shape, np.int32)
    distances = np.full(image.shape, np.inf, np.float32)
    _mark_nearest(owners, distances, axes, boxes, kind.cornered)
    labels = _trim(owners, distances, smooth, boxes, MARGIN + 1 / np.asarray(blobs.radius), level)
    if image.valid is not None:
        labels[~image.valid] = 0
    return labels


@filling_loop
def _mark_nearest(
    owners: np.ndarray, distances: np.ndarray, axes: np.ndarray, boxes: np.ndarray, cornered: bool
) -> None:
    """For each pixel near a blob, the label of the nearest and the distance in that blob's own axes."""
    for i in range(len(axes)):
        x0, y0, ux, uy, vx, vy, extent = axes[i]
        scale = 1 / (ux * vy - uy * vx)
        farthest = SURROUND + 2 / extent
        for y in range(boxes[i, 0], boxes[i, 1]):
            for x in range(boxes[i, 2], boxes[i, 3]):
                s = ((x - x0) * vy - (y - y0) * vx) * scale
                t = ((y - y0) * ux - (x - x0) * uy) * scale
                distance = max(abs(s), abs(t)) if cornered else math.sqrt(s * s + t * t)
                if distance < min(distances[y, x], farthest):
                    owners[y, x] = i + 1
                    distances[y, x] = distance


def _trim(
    owners: np.ndarray,
    distances: np.ndarray,
    smooth: np.ndarray,
    boxes: np.ndarray,
    margins: np.ndarray,
    level: float,
) -> np.ndarray:
    """Cut each blob at `level` of the way from its own background up to its own brightness."""
    labels = np.zeros_like(owners)
    for i, (top, bottom, left, right) in enumerate(boxes):
        label = i + 1
        box = np.s_[top:bottom, left:right]
        own = owners[box] == label
        distance = distances[box]
        grey = smooth[box]
        core = own & (distance < CORE)
        background = grey[own & (distance > 1)]
        if core.any() and len(background):
            cut = (1 - level) * _quantile(background, 0.35) + level * _quantile(grey[core], 0.5)
            bright = own & (distance < margins[i]) & (grey > cut)
            labels[box][own & _one_piece(core, bright)] = label
        else:
            labels[box][own & (distance <= 1)] = label
    return labels


def _quantile(values: np.ndarray, share: float) -> float:
    """A quantile without interpolation, at a tenth of `np.quantile`'s overhead."""
    rank = int(share * len(values))
    return np.partition(values, rank)[rank]


def _one_piece(core: np.ndarray, bright: np.ndarray) -> np.ndarray:
    """The core, the bright pixels that are joined to it, and the holes that they enclose."""
    return ndimage.binary_fill_holes(ndimage.binary_propagation(core, mask=bright))
