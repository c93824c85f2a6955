"""Births where the points are. In a window that is nearly empty, uniform ones would seldom find them."""

import math
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.models.clusters.guess import guess


def beside(coordinate: float, move: mpp.Move, reach: float) -> float:
    return coordinate + move.uniform(-reach, reach)


def _count_within(points: np.ndarray, xs: np.ndarray, at: tuple[float, ...], reach: float) -> int:
    """In the box round a place. Events are held by rising x."""
    count = 0
    for k in range(np.searchsorted(xs, at[0] - reach), np.searchsorted(xs, at[0] + reach)):
        gap = 0.0
        for axis in range(len(at)):
            gap = max(gap, abs(points[k, axis] - at[axis]))
        if gap <= reach:
            count += 1
    return count


class BirthAtPoints(mpp.Kernel):
    """A death, or a birth in a box of about a cluster's spread round a random point of the data."""

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        points = scene.data.places()
        return {"points": points, "xs": points[:, 0].copy(), "reach": guess(scene.data).spread}

    @staticmethod
    def propose(move: mpp.Move, points: np.ndarray, xs: np.ndarray, reach: float) -> float:
        is_birth = move.onward()
        if is_birth:
            a = move.add()
            move.draw_marks(a)
            point = points[move.integer(len(points))]
            for axis in range(move.dimensions):
                move.floats[a.slot, axis] = beside(point[axis], move, reach)
        else:
            a = move.pick()
            move.remove(a)
        near = _count_within(points, xs, mpp.position(a), reach)
        if move.void or not near:
            return -math.inf
        density = near / (len(points) * (2.0 * reach) ** move.dimensions)
        death = math.log((move.n + move.n_added) * density) + move.log_density_of_marks(a)
        return -death if is_birth else death
