"""A data term that reads evidence by position and orientation."""

import math
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.models.segments.connected import lengths
from mppkit.models.segments.evidence import Evidence, mean_evidence
from mppkit.models.segments.geometry import Segment
from mppkit.models.segments.oriented_birth import OrientedBirth


def inside(a: Segment, left: float, top: float, right: float, bottom: float) -> bool:
    """Whether both ends are on an image with these edges."""
    across = left <= min(a.x0, a.x1) and max(a.x0, a.x1) <= right
    return across and top <= min(a.y0, a.y1) and max(a.y0, a.y1) <= bottom


class OrientedEvidence(mpp.UnaryTerm, abstract=True):
    """Minus the integral, along each segment, of the evidence less `threshold`. Ends stay on the image.

    A subclass defines `measure`. A segment's score is its mean evidence.
    """

    threshold: mpp.Finite = 0.0

    knows_crops = True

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
        cell, (left, right, top, bottom) = self.cell_size(scene), scene.image_bounds or scene.bounds
        evidence = Evidence(
            values, 1 / cell, float(cell * self.spacing(scene)), float(self.threshold), left, top
        )
        return {"evidence": evidence, "right": right, "bottom": bottom}

    def kernels(self, scene: mpp.SceneView) -> list[mpp.Kernel]:
        return [OrientedBirth(weight=2)]

    def scores(self, objects: Any, statistics: np.ndarray) -> np.ndarray:
        return self.threshold - statistics[:, 0] / objects["length"]

    @staticmethod
    def statistic(a: Segment, evidence: Evidence, right: float, bottom: float) -> float:
        if not inside(a, evidence.left, evidence.top, right, bottom):
            return math.inf
        mean = mean_evidence(evidence, a.x0, a.y0, a.x1, a.y1, a.length, a.angle)
        return (evidence.threshold - mean) * a.length
