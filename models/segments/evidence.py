"""A data term that reads evidence by position and orientation."""

import math
from typing import Any, NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.models.segments.connected import lengths
from mppkit.models.segments.geometry import Segment


class Evidence(NamedTuple):
    """An `OrientedEvidence` term as compiled code reads it."""

    values: np.ndarray  # (rows, columns, directions)
    per_pixel: float  # cells to a pixel
    spacing: float  # the most pixels between two samples
    threshold: float


def in_cells(evidence: Evidence, x: float, y: float) -> tuple[float, float]:
    """A position on the evidence's grid, far enough inside it to interpolate."""
    rows, columns, _ = evidence.values.shape
    x, y = (x + 0.5) * evidence.per_pixel - 0.5, (y + 0.5) * evidence.per_pixel - 0.5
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


def inside(a: Segment, right: float, bottom: float) -> bool:
    """Whether both ends are on an image that reaches to `right` and `bottom`."""
    return min(a.x0, a.y0, a.x1, a.y1) >= -0.5 and max(a.x0, a.x1) <= right and max(a.y0, a.y1) <= bottom


class OrientedEvidence(mpp.UnaryTerm, abstract=True):
    """Minus the integral, along each segment, of the evidence less `threshold`. Ends stay on the image.

    A subclass defines `measure`. A segment's score is its mean evidence.
    """

    threshold: mpp.Finite = 0.0

    def measure(self, scene: mpp.SceneView) -> np.ndarray:
        """(rows, columns, K): the evidence for a line through each cell, in the direction k pi / K."""
        raise NotImplementedError

    def cell_size(self, scene: mpp.SceneView) -> float:
        """The side of the evidence's cells in pixels. The first cell's corner is the image's."""
        return 1.0

    def spacing(self, scene: mpp.SceneView) -> float:
        """The most cells between two samples. Evidence that is smooth along its lines can afford more."""
        return 1.0

    def check(self, scene: mpp.SceneView) -> None:
        lengths(scene)
        scene.require_image()

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        values = np.ascontiguousarray(self.measure(scene), np.float32)
        if min(values.shape[:2]) < 2:
            values = np.pad(values, [(0, 1), (0, 1), (0, 0)], "edge")
        cell, (rows, columns) = self.cell_size(scene), scene.require_image().shape
        evidence = Evidence(values, 1 / cell, float(cell * self.spacing(scene)), float(self.threshold))
        return {"evidence": evidence, "right": columns - 0.5, "bottom": rows - 0.5}

    def kernels(self, scene: mpp.SceneView) -> list[mpp.Kernel]:
        from mppkit.models.segments.oriented_birth import OrientedBirth

        return [OrientedBirth(weight=2)]

    def scores(self, objects: Any, statistics: np.ndarray) -> np.ndarray:
        return self.threshold - statistics[:, 0] / objects["length"]

    @staticmethod
    def statistic(a: Segment, evidence: Evidence, right: float, bottom: float) -> float:
        if not inside(a, right, bottom):
            return math.inf
        mean = mean_evidence(evidence, a.x0, a.y0, a.x1, a.y1, a.length, a.angle)
        return (evidence.threshold - mean) * a.length


def evidence_of(scene: mpp.SceneView) -> tuple[float, Evidence]:
    """The weight and the evidence of the model's first `OrientedEvidence` term, or 0 and a blank."""
    for term in scene.model.energy:
        if isinstance(term, OrientedEvidence):
            return term.weight, scene.prepared(term)["evidence"]
    return 0.0, Evidence(np.zeros((2, 2, 1), np.float32), 1.0, math.inf, 0.0)
