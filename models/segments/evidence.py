"""A data term that reads evidence by position and orientation, and the births that follow it."""

import math
from typing import Any

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.segments.connected import lengths
from mppkit.models.segments.geometry import Segment


def _in_cells(position: float, cell: float, cells: int) -> float:
    """A coordinate on the evidence grid, far enough inside it to interpolate."""
    return min(max((position + 0.5) / cell - 0.5, 0.0), cells - 1.000001)


def mean_evidence(a: Segment, evidence: np.ndarray, cell: float, spacing: float) -> float:
    """The mean along a segment, interpolated in position and in angle."""
    rows, columns, bins = evidence.shape
    turned = a.angle * bins / math.pi
    low = min(int(turned), bins - 1)
    high = low + 1 if low + 1 < bins else 0
    x, y = _in_cells(a.x0, cell, columns), _in_cells(a.y0, cell, rows)
    samples = int(a.length / (cell * spacing)) + 1
    dx, dy = (_in_cells(a.x1, cell, columns) - x) / samples, (_in_cells(a.y1, cell, rows) - y) / samples
    x, y = x + dx / 2, y + dy / 2
    at_low = at_high = 0.0
    for _ in range(samples):
        left, top = np.uint32(x), np.uint32(y)  # unsigned indices need no check for wrapping round
        u, v = x - left, y - top
        at_low += _bilinear(evidence, top, left, np.uint32(low), u, v)
        at_high += _bilinear(evidence, top, left, np.uint32(high), u, v)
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

    def measure(self, scene: mpp.Scene) -> np.ndarray:
        """(rows, columns, K): the evidence for a line through each cell, in the direction k pi / K."""
        raise NotImplementedError

    def cell_size(self, scene: mpp.Scene) -> float:
        """The side of the evidence's cells in pixels. The first cell's corner is the image's."""
        return 1.0

    def spacing(self, scene: mpp.Scene) -> float:
        """The most cells between two samples. Evidence that is smooth along its lines can afford more."""
        return 1.0

    def check(self, scene: mpp.Scene) -> None:
        lengths(scene)
        scene.require_image()

    def prepare(self, scene: mpp.Scene) -> dict[str, Any]:
        evidence = np.ascontiguousarray(self.measure(scene), np.float32)
        if min(evidence.shape[:2]) < 2:
            evidence = np.pad(evidence, [(0, 1), (0, 1), (0, 0)], "edge")
        rows, columns = scene.require_image().shape
        sizes = {"cell": float(self.cell_size(scene)), "spacing": float(self.spacing(scene))}
        return {"evidence": evidence, "right": columns - 0.5, "bottom": rows - 0.5, **sizes}

    def kernels(self, scene: mpp.Scene) -> list[mpp.Kernel]:
        return [OrientedBirth(weight=2)]

    def scores(self, objects: Any, statistics: np.ndarray) -> np.ndarray:
        return self.threshold - statistics[:, 0] / objects["length"]

    @staticmethod
    def statistic(
        a: Segment,
        evidence: np.ndarray,
        threshold: float,
        cell: float,
        spacing: float,
        right: float,
        bottom: float,
    ) -> float:
        if not inside(a, right, bottom):
            return math.inf
        return (threshold - mean_evidence(a, evidence, cell, spacing)) * a.length


def _directions_at(evidence: np.ndarray, cell: float, x: float, y: float) -> np.ndarray:
    rows, columns, _ = evidence.shape
    return evidence[int(_in_cells(y, cell, rows) + 0.5), int(_in_cells(x, cell, columns) + 0.5)]


def _appeal(evidence: float, threshold: float) -> float:
    return max(evidence - threshold, 0.0) ** 2 + 1e-12


class OrientedBirth(mpp.Kernel):
    """A birth where the model's oriented evidence is positive, in the direction that it favours, or a death.

    A share `floor` of the positions, and of the directions, is uniform.
    """

    floor: float = Field(0.05, gt=0, le=1)

    def _source(self, scene: mpp.Scene) -> OrientedEvidence:
        for term in scene.model.energy:
            if isinstance(term, OrientedEvidence):
                return term
        raise mpp.InputError("it needs a term with oriented evidence, such as 'ridges'")

    def check(self, scene: mpp.Scene) -> None:
        self._source(scene)

    def prepare(self, scene: mpp.Scene) -> dict[str, Any]:
        term = self._source(scene)
        evidence, cell = (scene.prepared(term)[name] for name in ("evidence", "cell"))
        rows, columns, bins = evidence.shape
        best = evidence[..., 0].copy()
        for k in range(1, bins):  # several times faster than a maximum along the short last axis
            np.maximum(best, evidence[..., k], out=best)
        bounds = -0.5, columns * cell - 0.5, -0.5, rows * cell - 0.5
        births = mpp.BirthMap.of(np.maximum(best - term.threshold, 0) ** 2, bounds, self.floor)
        return {"births": births, "evidence": evidence, "cell": cell, "threshold": term.threshold}

    @staticmethod
    def propose(
        move: mpp.Move,
        births: mpp.BirthMap,
        evidence: np.ndarray,
        cell: float,
        threshold: float,
        floor: float,
    ) -> float:
        born = move.uniform() < 0.5
        if born:
            a = move.add()
            a.x, a.y = mpp.draw_position(move, births)
            move.draw_marks(a)
        else:
            a = move.pick()
            move.remove(a)
        here = _directions_at(evidence, cell, a.x, a.y)
        bins, total = len(here), 0.0
        for k in range(bins):
            total += _appeal(here[k], threshold)
        if born and move.uniform() >= floor:
            k, left = 0, move.uniform() * total
            while k < bins - 1 and (left := left - _appeal(here[k], threshold)) >= 0:
                k += 1
            a.angle = (k + move.uniform(-0.5, 0.5)) * math.pi / bins
        share = _appeal(here[int(a.angle * bins / math.pi + 0.5) % bins], threshold) / total
        density = mpp.position_density(move, births, a.x, a.y) * (floor + (1 - floor) * share * bins)
        log_ratio = math.log((move.n + born) * density) + move.mark_log_density
        return -log_ratio if born else log_ratio
