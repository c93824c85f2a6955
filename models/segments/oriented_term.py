"""A data term that reads evidence by position and orientation."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.models.filters import highest
from mppkit.models.segments.connected import lengths
from mppkit.models.segments.evidence import Evidence, best_direction, mean_evidence, promise
from mppkit.models.segments.geometry import Segment
from mppkit.models.segments.oriented_birth import OrientedBirth
from mppkit.models.specimen import Extent, Specimen, specimen_of
from mppkit.models.suitability import coverage_remark, is_searched

CELLS_TO_A_SEGMENT = 4
PLAIN, SURE = 2.0, 0.45  # evidence that leaves no doubt is so many thresholds high, and has this promise
BESIDE = 3  # the cells across that a segment covers


def inside(a: Segment, left: float, top: float, right: float, bottom: float) -> bool:
    """Whether both ends are on an image with these edges."""
    across = left <= min(a.x0, a.x1) and max(a.x0, a.x1) <= right
    return across and top <= min(a.y0, a.y1) and max(a.y0, a.y1) <= bottom


class OrientedEvidence(mpp.UnaryTerm, abstract=True):
    """Minus the integral, along each segment, of the evidence less `threshold`. Ends stay on the image.

    A subclass defines `measure`, on the image of `specimen_in`. A segment's score is its mean evidence.
    With `fewest`, the solver's effort follows the evidence, and not the area: it allows for the segments
    that the evidence promises, or for that many.
    """

    is_data = True

    threshold: mpp.Finite = 0.0
    specimen: Extent = "all"
    fewest: mpp.Positive | None = None

    knows_crops = True

    def specimen_in(self, image: mpp.Image) -> Specimen:
        """The part of the picture that the evidence covers."""
        return specimen_of(image, self.specimen)

    def measure(self, scene: mpp.SceneView) -> np.ndarray:
        """(rows, columns, K): the evidence for a line through each cell, in the direction k pi / K."""
        raise NotImplementedError

    def cell_size(self, scene: mpp.SceneView) -> float:
        """The side of the evidence's cells in pixels. The first cell's corner is the specimen's."""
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
        cell = self.cell_size(scene)
        left, right, top, bottom = self.specimen_in(scene.require_image()).bounds(scene)
        evidence = Evidence(
            values, 1 / cell, float(cell * self.spacing(scene)), float(self.threshold), left, top
        )
        best = best_direction(values)
        maps = {"best": best, "promise": promise(best, self.threshold)}
        return {"evidence": evidence, **maps, "right": right, "bottom": bottom}

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        if self.fewest is None:
            return count
        return max(float(scene.prepared(self)["promise"].sum()) / CELLS_TO_A_SEGMENT, self.fewest)

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        yield mpp.Remark("scale", f"{self.cell_size(scene):g}")
        yield from self.specimen_in(scene.require_image()).remarks()
        if self.fewest and is_searched(scene):
            yield coverage_remark(_covered(scene, scene.prepared(self), result.outlines), scene, result)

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


def _covered(scene: mpp.SceneView, prepared: dict[str, Any], ends: np.ndarray) -> np.ndarray:
    """For each cell of the window with plain evidence for a long line, whether a segment is near."""
    evidence, best = prepared["evidence"], prepared["best"]
    corner, drawn = np.array([evidence.left, evidence.top]), np.zeros(best.shape, bool)
    places = ends[:, :1] + np.diff(ends, axis=1) * np.linspace(0, 1, 16)[:, None]
    x, y = ((places.reshape(-1, 2) - corner) * evidence.per_pixel).astype(int).T
    drawn[y.clip(0, len(best) - 1), x.clip(0, best.shape[1] - 1)] = True
    y, x = np.nonzero((best > min(PLAIN * evidence.threshold, 0.9)) & (prepared["promise"] > SURE))
    cells = (np.column_stack([x, y]) + 0.5) / evidence.per_pixel + corner
    return highest(drawn, BESIDE)[y, x][mpp.inside(scene, dict(zip("xy", cells.T, strict=True)))]
