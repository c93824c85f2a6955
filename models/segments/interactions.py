"""How segments hold together: the interaction energy of Huang, Sang and Tang, and what makes it stable."""

import math
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.segments.bridge import Bridge
from mppkit.models.segments.connected import ConnectedTerm, epsilon_for, lengths
from mppkit.models.segments.extend import Extend
from mppkit.models.segments.geometry import disc_overlap, end_point, nearest_end, run_together
from mppkit.models.segments.joint_moves import MoveEnd, MoveJoint, SplitSegment
from mppkit.models.segments.link import Link


class Costs(ConnectedTerm, abstract=True):
    """A term with several statistics, each of which has its own cost.

    A subclass lists in `costs` the fields that hold those costs, in the order in which its `statistic`
    returns the statistics. It brings the moves of chains and the output `Link` to a model that names none.
    """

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
    """Charges for segments with loose ends, which makes long chains cheaper than short ones.

    Attributes:
        free: The cost of a segment that is connected at neither end.
        single: The cost of a segment that is connected at one end only.

    Example:
        ```python
        prior = mpp.intensity(20) + FreeEnds(free=7, single=3.5, epsilon=2) + Joints() + NoDoubling()
        ```
    """

    free: mpp.Finite = 2.0
    single: mpp.Finite = 1.0

    costs = "free", "single"
    totals = 2

    @staticmethod
    def contribution(a: mpp.ObjectRecord, b: mpp.ObjectRecord, epsilon: float) -> tuple[bool, bool]:
        _, gap0 = nearest_end(b, a.x0, a.y0)
        _, gap1 = nearest_end(b, a.x1, a.y1)
        return gap0 < epsilon**2, gap1 < epsilon**2

    @staticmethod
    def statistic(a: mpp.ObjectRecord, total: np.ndarray) -> tuple[bool, bool]:
        is_free = total[0] + total[1] == 0
        is_single = (total[0] == 0) != (total[1] == 0)
        return is_free, is_single


def _closest_ends(a: mpp.ObjectRecord, b: mpp.ObjectRecord) -> tuple[bool, float]:
    """Give whether the closest ends of two segments have the same number, and their squared distance."""
    end0, gap0 = nearest_end(b, a.x0, a.y0)
    end1, gap1 = nearest_end(b, a.x1, a.y1)
    is_first = gap0 < gap1
    # Bitwise operators, since the processor could not predict a branch here.
    have_same_number = (is_first & (end0 == 0)) | ((not is_first) & (end1 == 1))
    return have_same_number, min(gap0, gap1)


class DiscOverlaps(Costs, mpp.PairTerm):
    """The attraction and the repulsion of Huang, Sang and Tang, for each connected pair of segments.

    Use it with `NoDoubling`: without that, copies of one segment attract each other without limit.

    Attributes:
        attraction: The cost of the overlap of discs round the ends, a quarter of the length in radius
            (their equation 4). It should be negative.
        repulsion: The cost of the overlap of the discs that have the segments as diameters (equation 5).
    """

    attraction: mpp.Finite = -1.0
    repulsion: mpp.Finite = 1.0

    costs = "attraction", "repulsion"

    @staticmethod
    def statistic(a: mpp.ObjectRecord, b: mpp.ObjectRecord, epsilon: float) -> tuple[float, float]:
        _, squared_gap = _closest_ends(a, b)
        if squared_gap >= epsilon**2:
            return 0.0, 0.0
        attraction = 0.0
        for a_end in range(2):
            ax, ay = end_point(a, a_end)
            for b_end in range(2):
                bx, by = end_point(b, b_end)
                distance = math.sqrt((ax - bx) ** 2 + (ay - by) ** 2)
                attraction += disc_overlap(distance, a.length / 4, b.length / 4)
        repulsion = disc_overlap(mpp.distance(a, b), a.length / 2, b.length / 2)
        return attraction, repulsion


class Joints(Costs, mpp.PairTerm):
    """Charges for the bend and the gap at each joint, which makes chains smooth.

    Attributes:
        bend: The cost of 1 - cos(turn), which is 1 at a right angle.
        gap: The cost of (distance between the ends / epsilon)^2.
    """

    bend: mpp.Finite = 1.0
    gap: mpp.Finite = 1.0

    costs = "bend", "gap"

    @staticmethod
    def statistic(a: mpp.ObjectRecord, b: mpp.ObjectRecord, epsilon: float) -> tuple[float, float]:
        are_opposed, squared_gap = _closest_ends(a, b)
        if squared_gap >= epsilon**2:
            return 0.0, 0.0
        cos = a.cos * b.cos + a.sin * b.sin
        sign = 2 * are_opposed - 1  # 1 if they meet head to head or tail to tail, else -1; with no branch
        return 1 + sign * cos, squared_gap / epsilon**2


class NoDoubling(ConnectedTerm, mpp.PairTerm):
    """A hard core that forbids two segments to run side by side for more than epsilon.

    Segments may still cross, and meet end to end.

    Attributes:
        clearance: Segments further apart than this are not side by side.
        angle: Nor are those whose directions differ by more than this, in radians.
    """

    clearance: mpp.Positive = 2.5
    angle: float = Field(0.7, gt=0, le=math.pi / 2)

    length_powers = {"epsilon": 1, "clearance": 1}

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": math.inf}

    def reach(self, scene: mpp.SceneView) -> float:
        # The middle of the shared stretch lies at least epsilon / 2 inside each segment.
        _, longest = lengths(scene)
        return longest - epsilon_for(self, scene) + self.clearance

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        return super().prepare(scene) | {"min_cos": math.cos(self.angle)}

    @staticmethod
    def statistic(
        a: mpp.ObjectRecord, b: mpp.ObjectRecord, min_cos: float, epsilon: float, clearance: float
    ) -> bool:
        return run_together(a, b, min_cos, epsilon, clearance)
