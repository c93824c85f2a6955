"""A data term that reads evidence by position and orientation."""

import math
from collections.abc import Iterator

import numpy as np

import mppkit as mpp
from mppkit.models.filters import highest
from mppkit.models.segments.connected import lengths
from mppkit.models.segments.evidence import Evidence, best_direction, mean_evidence, promise
from mppkit.models.segments.oriented_birth import OrientedBirth
from mppkit.models.specimen import Extent, Specimen, specimen_of
from mppkit.models.suitability import coverage_remark, is_searched

CELLS_TO_A_SEGMENT = 4
# Evidence leaves no doubt if it is so many thresholds high, and has this much promise.
CLEAR_THRESHOLDS = 2.0
CLEAR_PROMISE = 0.45
COVERED_CELLS = 3  # across a segment


def _is_inside(a: mpp.ObjectRecord, left: float, top: float, right: float, bottom: float) -> bool:
    """Whether both ends are on an image with these edges."""
    within_columns = left <= min(a.x0, a.x1) and max(a.x0, a.x1) <= right
    return within_columns and top <= min(a.y0, a.y1) and max(a.y0, a.y1) <= bottom


class OrientedEvidence(mpp.UnaryTerm, abstract=True):
    """The base of data terms that reward segments for following a map of evidence by position and direction.

    A segment's statistic is minus the integral along it of the evidence less `threshold`, and its `score` is
    its mean evidence. Both of its ends must lie on the image. A subclass defines `measure`. The kernels
    `OrientedBirth` and `Extend` then follow the same evidence.

    Attributes:
        threshold: The evidence at which a segment neither gains nor loses.
        specimen: `auto` leaves out frames, padding and scale bars, and `all` takes the whole picture.
        fewest: If given, the solver's effort follows the evidence and not the image's area. It allows for
            as many segments as the evidence suggests, and for at least this many.

    Example:
        ```python
        class Brightness(OrientedEvidence):
            def measure(self, scene):
                return scene.image.grey[..., np.newaxis]  # the same in every direction


        energy = mpp.intensity(20) + Brightness(threshold=0.4) + FreeEnds() + Joints() + NoDoubling()
        ```
    """

    is_data = True

    threshold: mpp.Finite = 0.0
    specimen: Extent = "all"
    fewest: mpp.Positive | None = None

    knows_crops = True

    def specimen_in(self, image: mpp.Image) -> Specimen:
        """Give the part of the picture that the evidence covers. Override it to ignore `specimen`."""
        return specimen_of(image, self.specimen)

    def measure(self, scene: mpp.SceneView) -> np.ndarray:
        """Compute the evidence. This is called once for each image, or each tile of a huge one.

        Returns:
            An array of shape (rows, columns, K) that covers `self.specimen_in(scene.image).image`. Plane k
                is the evidence for a line through each cell in the direction k pi / K.
        """
        raise NotImplementedError

    def cell_size(self, scene: mpp.SceneView) -> float:
        """Give the side of the evidence's cells in pixels, if `measure` does not return one for each pixel.

        The first cell's corner is the specimen's.
        """
        return 1.0

    def spacing(self, scene: mpp.SceneView) -> float:
        """Give the greatest distance, in cells, between two readings along a segment.

        Evidence that is smooth along its lines can afford more than 1, which is faster.
        """
        return 1.0

    def check(self, scene: mpp.SceneView) -> None:
        lengths(scene)
        scene.require_image()

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        values = np.ascontiguousarray(self.measure(scene), np.float32)
        if min(values.shape[:2]) < 2:  # interpolation needs two cells each way
            values = np.pad(values, [(0, 1), (0, 1), (0, 0)], "edge")
        cell = self.cell_size(scene)
        spacing = float(cell * self.spacing(scene))
        left, right, top, bottom = self.specimen_in(scene.require_image()).bounds(scene)
        best = best_direction(values)
        return {
            "evidence": Evidence(values, 1 / cell, spacing, float(self.threshold), left, top),
            "best": best,
            "promise": promise(best, self.threshold),
            "right": right,
            "bottom": bottom,
        }

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        if self.fewest is None:
            return count
        cells_on_lines = float(scene.prepared(self)["promise"].sum())
        return max(cells_on_lines / CELLS_TO_A_SEGMENT, self.fewest)

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        yield mpp.Remark("scale", f"{self.cell_size(scene):g}")
        yield from self.specimen_in(scene.require_image()).remarks()
        if self.fewest and is_searched(scene):
            yield coverage_remark(_covered(scene, self, result.outlines), scene, result)

    def kernels(self, scene: mpp.SceneView) -> list[mpp.Kernel]:
        return [OrientedBirth(weight=2)]

    def scores(self, objects: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        return self.threshold - statistics[:, 0] / objects["length"]

    @staticmethod
    def statistic(a: mpp.ObjectRecord, evidence: Evidence, right: float, bottom: float) -> float:
        if not _is_inside(a, evidence.left, evidence.top, right, bottom):
            return math.inf
        mean = mean_evidence(evidence, a.x0, a.y0, a.x1, a.y1, a.length, a.angle)
        return (evidence.threshold - mean) * a.length


def _covered(scene: mpp.SceneView, term: OrientedEvidence, ends: np.ndarray) -> np.ndarray:
    """For each cell of the window with clear evidence for a long line, say whether a segment is near."""
    prepared = scene.prepared(term)
    evidence = prepared["evidence"]
    best = prepared["best"]
    corner = np.array([evidence.left, evidence.top])

    points = ends[:, :1] + np.diff(ends, axis=1) * np.linspace(0, 1, 16)[:, None]
    columns, rows = ((points.reshape(-1, 2) - corner) * evidence.per_pixel).astype(int).T
    is_drawn = np.zeros(best.shape, bool)
    is_drawn[rows.clip(0, best.shape[0] - 1), columns.clip(0, best.shape[1] - 1)] = True

    clear_level = min(CLEAR_THRESHOLDS * evidence.threshold, 0.9)
    is_clear = (best > clear_level) & (prepared["promise"] > CLEAR_PROMISE)
    rows, columns = np.nonzero(is_clear)
    x, y = ((np.column_stack([columns, rows]) + 0.5) / evidence.per_pixel + corner).T
    is_covered = highest(is_drawn, COVERED_CELLS)[rows, columns]
    return is_covered[mpp.inside(scene, {"x": x, "y": y})]
