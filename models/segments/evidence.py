"""Evidence by position and orientation, and how compiled code reads it."""

import math
from typing import NamedTuple

import numpy as np

import mppkit as mpp

SURE_GAIN = 30.0  # summed over cells: more than noise alone gives


class Evidence(NamedTuple):
    """An `OrientedEvidence` term as compiled code reads it."""

    values: np.ndarray  # (rows, columns, directions)
    per_pixel: float  # cells to a pixel
    spacing: float  # the most pixels between two samples
    threshold: float
    left: float = -0.5  # the first cell's corner
    top: float = -0.5


BLANK = Evidence(np.zeros((2, 2, 1), np.float32), 1.0, math.inf, 0.0)


def in_cells(evidence: Evidence, x: float, y: float) -> tuple[float, float]:
    """Convert a position to the evidence's grid, and keep it far enough inside to interpolate."""
    rows, columns, _ = evidence.values.shape
    column = (x - evidence.left) * evidence.per_pixel - 0.5
    row = (y - evidence.top) * evidence.per_pixel - 0.5
    return min(max(column, 0.0), columns - 1.000001), min(max(row, 0.0), rows - 1.000001)


def mean_evidence(
    evidence: Evidence, x0: float, y0: float, x1: float, y1: float, length: float, angle: float
) -> float:
    """Give the mean evidence along a segment, interpolated in position and in angle."""
    n_directions = evidence.values.shape[2]
    direction = angle * (n_directions / math.pi)
    low = min(int(direction), n_directions - 1)
    high = low + 1 if low + 1 < n_directions else 0
    x, y = in_cells(evidence, x0, y0)
    last_x, last_y = in_cells(evidence, x1, y1)
    samples = int(length / evidence.spacing) + 1
    dx, dy = (last_x - x) / samples, (last_y - y) / samples
    x += dx / 2
    y += dy / 2
    at_low = at_high = 0.0
    for _ in range(samples):
        left, top = np.uint32(x), np.uint32(y)  # unsigned indices need no check for wrapping round
        u, v = x - left, y - top
        at_low += _bilinear(evidence.values, top, left, np.uint32(low), u, v)
        at_high += _bilinear(evidence.values, top, left, np.uint32(high), u, v)
        x += dx
        y += dy
    return (at_low + (direction - low) * (at_high - at_low)) / samples


def _bilinear(values: np.ndarray, top: np.uint32, left: np.uint32, k: np.uint32, u: float, v: float) -> float:
    right = left + np.uint32(1)
    bottom = top + np.uint32(1)
    above = values[top, left, k] + u * (values[top, right, k] - values[top, left, k])
    below = values[bottom, left, k] + u * (values[bottom, right, k] - values[bottom, left, k])
    return above + v * (below - above)


def best_direction(values: np.ndarray) -> np.ndarray:
    """Give each cell's greatest evidence, several times faster than a maximum along the short last axis."""
    rows, columns, n_directions = values.shape
    flat = values.reshape(-1)
    while n_directions % 2 == 0:
        flat = np.maximum(flat[::2], flat[1::2])
        n_directions //= 2
    return flat.reshape(rows, columns, n_directions).max(axis=2)


def promise(best: np.ndarray, threshold: float) -> np.ndarray:
    """Say how sure each cell is to lie on a line, from 0 to 1, by the evidence of its connected patch."""
    from scipy import ndimage

    patches, _ = ndimage.label(best > 1.25 * threshold, np.ones((3, 3)))
    inside = np.flatnonzero(patches)
    gains = np.bincount(patches.flat[inside], best.flat[inside] - threshold, minlength=1)
    of_patches = -np.expm1(-((gains / SURE_GAIN) ** 2))
    return of_patches.astype(np.float32)[patches]


def evidence_of(scene: mpp.SceneView) -> tuple[float, Evidence]:
    """Give the weight and the evidence of the model's first `OrientedEvidence` term, or 0 and `BLANK`."""
    for term in scene.model.energy:
        evidence = scene.prepared(term).get("evidence")
        if isinstance(evidence, Evidence):
            return term.weight, evidence
    return 0.0, BLANK
