"""What the classic terms share."""

import math
from collections.abc import Sequence
from typing import Self

import mppkit as mpp
from mppkit.stability import piles_gain


def is_close(a: mpp.ObjectRecord, b: mpp.ObjectRecord, r: float) -> bool:
    return mpp.squared_distance(a, b) <= r * r


def cost(factor: float) -> float:
    """The energy that multiplies the density by `factor`."""
    return -math.log(factor) if factor else math.inf


class Factor(mpp.Term, abstract=True):
    """Multiplies the density by `gamma` for each unit of a statistic that looks as far as `r`."""

    is_data = False

    gamma: mpp.NonNegative
    r: mpp.Positive

    def reach(self, scene: mpp.SceneView) -> float:
        return self.r

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": cost(self.gamma)}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(gamma=math.exp(-weights[0]), weight=1.0)


def require_stable(term: mpp.Term, scene: mpp.SceneView) -> None:
    """Refuse a term that rewards piles of points, unless the rest of the model holds them down."""
    rewards = any(term.weight * value < 0 for value in term.coefficients(scene).values())
    if rewards and scene.model.n is None and piles_gain(scene, term.reach(scene)):
        raise mpp.InputError(
            "with gamma above 1, points pile up without limit; "
            "add a `hardcore` term, fix their number with `n`, or use `geyer` for clustering"
        )
