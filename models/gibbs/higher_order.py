"""Interactions that count neighbours, but not pair by pair."""

from collections.abc import Sequence

import mppkit as mpp
from mppkit.models.gibbs.base import Factor, is_close, require_stable


class Geyer(Factor, mpp.NeighbourhoodTerm):
    """Geyer's saturation process, which can describe clustering as well as repulsion.

    Each point multiplies the density by `gamma` for each neighbour within `r`, up to `sat` of them.

    Attributes:
        gamma: below 1 the points repel each other, and above 1 they cluster.
        r: the interaction's radius.
        sat: the number of neighbours beyond which more make no difference.

    Example:
        >>> energy = mpp.intensity(100) + Geyer(gamma=1.5, r=0.05, sat=2)
    """

    sat: mpp.NonNegative

    contribution = staticmethod(is_close)

    @staticmethod
    def statistic(a: mpp.ObjectRecord, total: float, sat: float) -> float:
        return min(total, sat)


class Triplets(Factor, mpp.LocalTerm):
    """The triplets process: a factor `gamma` for each three points that are all within `r` of each other.

    Attributes:
        gamma: the factor. Above 1 it needs a hard core or a fixed count.
        r: the interaction's radius.

    Example:
        >>> energy = mpp.intensity(100) + Triplets(gamma=0.2, r=0.08)
    """

    def check(self, scene: mpp.SceneView) -> None:
        require_stable(self, scene)

    @staticmethod
    def statistic(a: mpp.ObjectRecord, neighbours: Sequence[mpp.ObjectRecord], r: float) -> int:
        count = 0
        for j in range(len(neighbours)):
            if is_close(a, neighbours[j], r):
                for k in range(j):
                    # Adding the flags spares this hot loop a branch.
                    count += is_close(a, neighbours[k], r) & is_close(neighbours[j], neighbours[k], r)
        return count
