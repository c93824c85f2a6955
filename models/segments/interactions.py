"""How segments hold together: the interaction energy of Huang, Sang and Tang, and what makes it stable."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from pydantic import Field

import mppkit as mpp
from mppkit.models.segments.bridge import Bridge
from mppkit.models.segments.connected import ConnectedTerm, epsilon_for, lengths
from mppkit.models.segments.extend import Extend
from mppkit.models.segments.geometry import Segment, disc_overlap, end_point, nearest_end, run_together
from mppkit.models.segments.joint_moves import MoveEnd, MoveJoint, SplitSegment
from mppkit.models.segments.link import Link


class Costs(ConnectedTerm, abstract=True):
    """A term whose fields named in `costs` are the energies of its statistics, in that order."""

    costs: ClassVar[tuple[str, ...]]

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {name: getattr(self, name) for name in self.costs}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(weight=1.0, **dict(zip(self.costs, weights, strict=True)))

    def kernels(self, scene: mpp.SceneView) -> list[mpp.Kernel]:
        return [Extend(weight=4), Bridge(), MoveEnd(weight=2), MoveJoint(weight=2), SplitSegment()]

    def outputs(self, scene: mpp.SceneView) -> list[mpp.Output]:
        return [Link()]


class FreeEnds(Costs, mpp.NeighbourhoodTerm):
    """Costs for each `free` segment, connected at neither end, and each `single` one, connected at one."""

    free: mpp.Finite = 2.0
    single: mpp.Finite = 1.0

    costs = "free", "single"
    totals = 2

    @staticmethod
    def contribution(a: Segment, b: Segment, epsilon: float) -> tuple[bool, bool]:
        return nearest_end(b, a.x0, a.y0)[1] < epsilon**2, nearest_end(b, a.x1, a.y1)[1] < epsilon**2

    @staticmethod
    def statistic(a: Segment, total: Any) -> tuple[bool, bool]:
        return total[0] + total[1] == 0, (total[0] == 0) != (total[1] == 0)


def _closest_ends(a: Segment, b: Segment) -> tuple[bool, float]:
    """Whether the closest ends of two segments have the same number, and their squared distance."""
    (end0, gap0), (end1, gap1) = nearest_end(b, a.x0, a.y0), nearest_end(b, a.x1, a.y1)
    first = gap0 < gap1
    return first & (end0 == 0) | (not first) & (end1 == 1), min(gap0, gap1)


class DiscOverlaps(Costs, mpp.PairTerm):
    """The `attraction` (equation 4) and `repulsion` (equation 5) of each connected pair of segments.

    Attraction is the overlap of discs round the ends, a quarter of the length in radius, and wants a negative
    energy. Repulsion is that of the discs that have the segments as diameters.
    """

    attraction: mpp.Finite = -1.0
    repulsion: mpp.Finite = 1.0

    costs = "attraction", "repulsion"

    @staticmethod
    def statistic(a: Segment, b: Segment, epsilon: float) -> tuple[float, float]:
        if _closest_ends(a, b)[1] >= epsilon**2:
            return 0.0, 0.0
        attraction = 0.0
        for pair in range(4):
            (ax, ay), (bx, by) = end_point(a, pair // 2), end_point(b, pair % 2)
            attraction += disc_overlap(math.sqrt((ax - bx) ** 2 + (ay - by) ** 2), a.length / 4, b.length / 4)
        return attraction, disc_overlap(mpp.distance(a, b), a.length / 2, b.length / 2)


class Joints(Costs, mpp.PairTerm):
    """Costs for each connected pair: `bend` times 1 - cos(turn), and `gap` times (distance / epsilon)^2."""

    bend: mpp.Finite = 1.0
    gap: mpp.Finite = 1.0

    costs = "bend", "gap"

    @staticmethod
    def statistic(a: Segment, b: Segment, epsilon: float) -> tuple[float, float]:
        opposed, gap = _closest_ends(a, b)
        if gap >= epsilon**2:
            return 0.0, 0.0
        cos = a.cos * b.cos + a.sin * b.sin
        return 1 + (2 * opposed - 1) * cos, gap / epsilon**2


class NoDoubling(ConnectedTerm, mpp.PairTerm):
    """Forbids segments within `angle` of parallel to run closer than `clearance` for more than epsilon."""

    clearance: mpp.Positive = 2.5
    angle: float = Field(0.7, gt=0, le=math.pi / 2)

    length_powers = {"epsilon": 1, "clearance": 1}

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": math.inf}

    def reach(self, scene: mpp.SceneView) -> float:
        # The middle of the shared stretch lies at least epsilon / 2 inside each segment.
        return lengths(scene)[1] - epsilon_for(self, scene) + self.clearance

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        return super().prepare(scene) | {"min_cos": math.cos(self.angle)}

    @staticmethod
    def statistic(a: Segment, b: Segment, min_cos: float, epsilon: float, clearance: float) -> bool:
        return run_together(a, b, min_cos, epsilon, clearance)
