"""Evidence by position and orientation, and how compiled code reads it."""

import math
from typing import Any, NamedTuple

import numpy as np

import mppkit as mpp

SURE_GAIN = 30.0  # summed over cells: more than grain gives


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
    """A position on the evidence's grid, far enough inside it to interpolate."""
    rows, columns, _ = evidence.values.shape
    x, y = (x - evidence.left) * evidence.per_pixel - 0.5, (y - evidence.top) * evidence.per_pixel - 0.5
    return min(max(x, 0.0), columns - 1.000001), min(max(y, 0.0), rows - 1.000001)


def mean_evidence(
    evidence: Evidence, x0: float, y0: float, x1: float, y1: float, length: float, angle: float
) -> float:
    """The mean between two points, interpolated in position and in angle."""
    bins = evidence.values.shape[2]
    turned = angle * (bins / math.pi)
    low = min(int(turned), bins - 1)
    high = low + 1 if low + 1 < bins else 0
    (x, y), (last_x, last_y) = in_cells(evidence, x0, y0), in_cells(evidence, x1, y1)
    samples = int(length / evidence.spacing) + 1
    dx, dy = (last_x - x) / samples, (last_y - y) / samples
    x, y = x + dx / 2, y + dy / 2
    at_low = at_high = 0.0
    for _ in range(samples):
        left, top = np.uint32(x), np.uint32(y)  # unsigned indices need no check for wrapping round
        u, v = x - left, y - top
        at_low += _bilinear(evidence.values, top, left, np.uint32(low), u, v)
        at_high += _bilinear(evidence.values, top, left, np.uint32(high), u, v)
        x, y = x + dx, y + dy
    return (at_low + (turned - low) * (at_high - at_low)) / samples


def _bilinear(evidence: np.ndarray, top: Any, left: Any, k: Any, u: float, v: float) -> float:
    right, bottom = left + np.uint32(1), top + np.uint32(1)
    above = evidence[top, left, k] + u * (evidence[top, right, k] - evidence[top, left, k])
    below = evidence[bottom, left, k] + u * (evidence[bottom, right, k] - evidence[bottom, left, k])
    return above + v * (below - above)


def best_direction(values: np.ndarray) -> np.ndarray:
    """Each cell's greatest evidence, several times faster than a maximum along the short last axis."""
    flat, bins = values.reshape(-1), values.shape[2]
    while bins % 2 == 0:
        flat, bins = np.maximum(flat[::2], flat[1::2]), bins // 2
    return flat.reshape(*values.shape[:2], bins).max(axis=2)


def promise(best: np.ndarray, threshold: float) -> np.ndarray:
    """From 0 to 1: how sure each cell is to lie on a line, by the evidence of all that is joined to it."""
    from scipy import ndimage

    patches = ndimage.label(best > 1.25 * threshold, np.ones((3, 3)))[0]
    inside = np.flatnonzero(patches)
    gains = np.bincount(patches.flat[inside], best.flat[inside] - threshold, 1)
    return (-np.expm1(-((gains / SURE_GAIN) ** 2))).astype(np.float32)[patches]


def evidence_of(scene: mpp.SceneView) -> tuple[float, Evidence]:
    """The weight and the evidence of the model's first `OrientedEvidence` term, or 0 and `BLANK`."""
    for term in scene.model.energy:
        if isinstance(evidence := scene.prepared(term).get("evidence"), Evidence):
            return term.weight, evidence
    return 0.0, BLANK
