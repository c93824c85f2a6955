"""Births where the points are. In a window that is nearly empty, uniform ones would seldom find them."""

import math
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.models.clusters.guess import guess


def beside(coordinate: float, move: mpp.Move, reach: float) -> float:
    """A random coordinate within `reach` of this one."""
    return coordinate + move.uniform(-reach, reach)


def _count_within(points: np.ndarray, xs: np.ndarray, at: tuple[float, ...], reach: float) -> int:
    """How many points lie in the box of half-width `reach` round a position. They are sorted by x."""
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
        return mpp.birth_or_death(move, _draw, _log_density, points, xs, reach)


def _draw(move: mpp.Move, a: mpp.ObjectRecord, points: np.ndarray, xs: np.ndarray, reach: float) -> float:
    move.draw_marks(a)
    point = points[move.integer(len(points))]
    for axis in range(move.dimensions):
        move.floats[a.slot, axis] = beside(point[axis], move, reach)
    return _log_density(move, a, points, xs, reach)


def _log_density(
    move: mpp.Move, a: mpp.ObjectRecord, points: np.ndarray, xs: np.ndarray, reach: float
) -> float:
    n_near = _count_within(points, xs, mpp.position(a), reach)
    if n_near == 0:
        move.void = True
        return -math.inf
    box = (2.0 * reach) ** move.dimensions
    return math.log(n_near / (len(points) * box)) + move.log_density_of_marks(a)
