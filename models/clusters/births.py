"""Births where the points are. In a window that is nearly empty, uniform ones would seldom find them."""

import math
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.models.clusters.guess import guess


def _beside(coordinate: float, move: mpp.Move, reach: float) -> float:
    return coordinate + move.uniform(-reach, reach)


def _on(own: float, coordinate: float) -> float:
    return coordinate


class BirthAtPoints(mpp.Kernel):
    """A death, or a birth in a box of about a cluster's spread round a random point of the data."""

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        points = scene.data.places()
        return {"points": points, "xs": points[:, 0].copy(), "reach": guess(scene.data).spread}

    @staticmethod
    def propose(move: mpp.Move, points: np.ndarray, xs: np.ndarray, reach: float) -> float:
        if move.onward():
            a, count, sign = move.add(), move.n + 1, -1.0
            move.draw_marks(a)
            point = mpp.per_axis(_on, mpp.position(a), points[move.integer(len(points))])
            mpp.place(a, mpp.per_axis(_beside, point, move, reach))
        else:
            a, count, sign = move.pick(), move.n, 1.0
            move.remove(a)
        at, near = mpp.position(a), 0
        for k in range(np.searchsorted(xs, at[0] - reach), np.searchsorted(xs, at[0] + reach)):
            gap = 0.0
            for axis in range(len(at)):
                gap = max(gap, abs(points[k, axis] - at[axis]))
            near += gap <= reach
        if not near or not count:
            return -math.inf
        density = near / (len(points) * (2.0 * reach) ** len(at))
        return sign * (math.log(count * density) + move.log_density_of_marks(a))
