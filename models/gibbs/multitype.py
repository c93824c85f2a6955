"""The Strauss interaction between points of several types."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from pydantic import field_validator

import mppkit as mpp
from mppkit.models.gibbs.base import cost, is_close, require_stable

ByLabels = dict[mpp.Label, dict[mpp.Label, mpp.NonNegative]]
ByTypes = mpp.NonNegative | tuple[tuple[mpp.NonNegative, ...], ...] | ByLabels


class MultitypeStrauss(mpp.PairTerm):
    """Multiplies the density by `gamma[i][j]` for each pair of types i and j at most `r[i][j]` apart.

    Each is a symmetric matrix, one number for all pairs of types, or a mapping such as `{oak: {pine: 0.5}}`.
    Pairs that a mapping leaves out do not interact.
    """

    is_data = False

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
        """NaN for a pair that is left out."""
        types, given = _types(scene), getattr(self, name)
        if isinstance(given, tuple) and len(given) != types.count:
            raise mpp.InputError(f"{name} has {len(given)} rows, but the object has {types.count} types")
        if not isinstance(given, dict):
            return np.full((types.count, types.count), given, float)
        matrix = np.full((types.count, types.count), np.nan)
        for first, second, value in ((a, b, value) for a, row in given.items() for b, value in row.items()):
            i, j = types.number(first), types.number(second)
            if abs(matrix[i, j] - value) > 0:
                raise mpp.InputError(f"{name} has two values for '{first}' with '{second}'")
            matrix[i, j] = matrix[j, i] = value
        return matrix

    def _pairs(self, scene: mpp.SceneView) -> list[tuple[int, int]]:
        given = ~np.isnan(self._matrix("gamma", scene) + self._matrix("r", scene))
        return [pair for pair in combinations_with_replacement(range(len(given)), 2) if given[pair]]

    def check(self, scene: mpp.SceneView) -> None:
        if len(pairs := self._pairs(scene)) != len(self.coefficients(scene)) or not pairs:
            raise mpp.InputError("it needs a pair of types with both gamma and r, and a name for each pair")
        require_stable(self, scene)

    def reach(self, scene: mpp.SceneView) -> float:
        return float(np.nan_to_num(self._matrix("r", scene)).max())

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        gamma, names = self._matrix("gamma", scene), _types(scene).names
        return {f"{names[i]}_{names[j]}": cost(gamma[i, j]) for i, j in self._pairs(scene)}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        types, gamma, by_labels = _types(scene), self._matrix("gamma", scene), dict[str, dict]()
        for (i, j), weight in zip(self._pairs(scene), weights, strict=True):
            gamma[i, j] = gamma[j, i] = math.exp(-weight)
            by_labels.setdefault(types.names[i], {})[types.names[j]] = gamma[i, j]
        return self.replace(
            gamma=by_labels if types.labels or np.isnan(gamma).any() else gamma.tolist(), weight=1.0
        )

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        given = self._matrix("r", scene)
        radii = np.full(given.shape, np.nan)  # no distance is within NaN
        columns = np.zeros(radii.shape, np.int64)
        for column, (i, j) in enumerate(self._pairs(scene)):
            columns[i, j] = columns[j, i] = column
            radii[i, j] = radii[j, i] = given[i, j]
        return {"radii": radii, "columns": columns}

    @staticmethod
    def statistic(a: Any, b: Any, radii: np.ndarray, columns: np.ndarray) -> tuple[int, bool]:
        return columns[a.type, b.type], is_close(a, b, radii[a.type, b.type])


def _types(scene: mpp.SceneView) -> mpp.Categorical:
    if "type" not in (categories := scene.model.object.record_layout.categories()):
        raise mpp.InputError("it needs an object with types, such as {type: point, types: 2}")
    return categories["type"]
