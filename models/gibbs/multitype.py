"""The Strauss interaction between points of several types."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from pydantic import field_validator

import mppkit as mpp
from mppkit.models.gibbs.base import cost, is_close, require_stable

ByTypes = mpp.NonNegative | tuple[tuple[mpp.NonNegative, ...], ...]


class MultitypeStrauss(mpp.PairTerm):
    """Multiplies the density by `gamma[i][j]` for each pair of types i and j at most `r[i][j]` apart.

    Each is a symmetric matrix, or one number for all pairs of types.
    """

    gamma: ByTypes
    r: ByTypes

    indexed = True

    @field_validator("gamma", "r")
    @classmethod
    def _symmetric(cls, rows: Any) -> Any:
        if isinstance(rows, tuple) and (not rows or rows != tuple(zip(*rows, strict=False))):
            raise ValueError("should be a symmetric matrix, with a row and a column for each type")
        return rows

    def _matrix(self, name: str, scene: mpp.SceneView) -> np.ndarray:
        mark, given = scene.model.object.marks().get("type"), np.array(getattr(self, name), float)
        if not isinstance(mark, mpp.Categorical):
            raise mpp.InputError("it needs an object with types, such as {type: point, types: 2}")
        if given.ndim and len(given) != mark.count:
            raise mpp.InputError(f"{name} has {len(given)} rows, but the object has {mark.count} types")
        return np.full((mark.count, mark.count), given)

    def _pairs(self, scene: mpp.SceneView) -> list[tuple[int, int]]:
        return list(combinations_with_replacement(range(len(self._matrix("r", scene))), 2))

    def check(self, scene: mpp.SceneView) -> None:
        self._matrix("gamma", scene)
        require_stable(self, scene)

    def reach(self, scene: mpp.SceneView) -> float:
        return float(np.max(self.r))

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        gamma = self._matrix("gamma", scene)
        return {f"{i}_{j}": cost(gamma[i, j]) for i, j in self._pairs(scene)}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        gamma = self._matrix("gamma", scene)
        for (i, j), weight in zip(self._pairs(scene), weights, strict=True):
            gamma[i, j] = gamma[j, i] = math.exp(-weight)
        return self.replace(gamma=gamma.tolist(), weight=1.0)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        radii = self._matrix("r", scene)
        columns = np.zeros(radii.shape, np.int64)
        for column, (i, j) in enumerate(self._pairs(scene)):
            columns[i, j] = columns[j, i] = column
        return {"radii": radii, "columns": columns}

    @staticmethod
    def statistic(a: Any, b: Any, radii: np.ndarray, columns: np.ndarray) -> tuple[int, bool]:
        return columns[a.type, b.type], is_close(a, b, radii[a.type, b.type])
