"""Interactions that count neighbours, but not pair by pair."""

from typing import Any

import mppkit as mpp
from mppkit.models.gibbs.base import Factor, is_close, require_stable


class Geyer(Factor, mpp.NeighbourhoodTerm):
    """Each point multiplies the density by `gamma` for each neighbour within `r`, up to `sat` of them."""

    sat: mpp.NonNegative

    contribution = staticmethod(is_close)

    @staticmethod
    def statistic(a: Any, total: float, sat: float) -> float:
        return min(total, sat)


class Triplets(Factor, mpp.LocalTerm):
    """Multiplies the density by `gamma` for each three points that are all within `r` of each other."""

    def check(self, scene: mpp.SceneView) -> None:
        require_stable(self, scene)

    @staticmethod
    def statistic(a: Any, neighbours: Any, r: float) -> int:
        count = 0
        for j in range(len(neighbours)):
            if is_close(a, neighbours[j], r):
                for k in range(j):
                    count += is_close(a, neighbours[k], r) & is_close(neighbours[j], neighbours[k], r)
        return count
