"""A cost for blobs that cover one another."""

import math
from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field

import mppkit as mpp
from mppkit.models.blobs.blob import blob_type
from mppkit.models.blobs.geometry import shared_area


class Overlap(mpp.PairTerm):
    """A cost for the area that two blobs share.

    `share` is the cost of covering the smaller one wholly, and `area` that of covering a typical blob's
    area. Covering more than the share `limit` of the smaller one is forbidden.
    """

    share: mpp.Finite = 1.0
    area: mpp.Finite = 0.0
    limit: float = Field(1.0, ge=0, le=1)

    def reach(self, scene: mpp.SceneView) -> float:
        return 2 * blob_type(scene).extent()

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"share": self.share, "area": self.area}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(share=weights[0], area=weights[1], weight=1.0)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        kind = blob_type(scene)
        return {"cornered": kind.cornered, "typical": kind.typical_radius}

    @staticmethod
    def statistic(a: Any, b: Any, limit: float, typical: float, cornered: bool) -> tuple[float, float]:
        shared = shared_area(a, b, cornered) / math.pi
        if shared == 0.0:
            return 0.0, 0.0
        share = min(shared / min(a.radius, b.radius) ** 2, 1.0)
        return share if share <= limit else math.inf, shared / typical**2
