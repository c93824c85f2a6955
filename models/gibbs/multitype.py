"""The Strauss interaction between points of several types."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from pydantic import field_validator

import mppkit as mpp
from mppkit.models.gibbs.base import cost, is_close, require_stable

ByLabels = dict[mpp.Label, dict[mpp.Label, mpp.NonNegative]]
ByTypes = mpp.NonNegative | tuple[tuple[mpp.NonNegative, ...], ...] | ByLabels


class MultitypeStrauss(mpp.PairTerm):
    """The Strauss interaction between points of several types.

    It multiplies the density by `gamma[i][j]` for each pair of types i and j at most `r[i][j]` apart. Each
    field is a symmetric matrix, one number for all pairs of types, or a mapping by their labels. Pairs that a
    mapping leaves out do not interact.

    Attributes:
        gamma: the factor for each pair of types.
        r: the interaction's radius for each pair of types.

    Example:
        >>> avoidance = MultitypeStrauss(gamma={"oak": {"oak": 0.2, "pine": 0.7}}, r=0.05)
    """

    is_data = False

    gamma: ByTypes
    r: ByTypes

    indexed = True

    @field_validator("gamma", "r")
    @classmethod
    def _symmetric(cls, rows: object) -> object:
        if isinstance(rows, tuple) and (not rows or rows != tuple(zip(*rows, strict=False))):
            raise ValueError("should be a symmetric matrix, with a row and a column for each type")
        return rows

    def _matrix(self, name: str, scene: mpp.SceneView) -> np.ndarray:
        """The field of this name as a matrix, with NaN for a pair that is left out."""
        types = _types(scene)
        given = getattr(self, name)
        if isinstance(given, tuple) and len(given) != types.count:
            raise mpp.InputError(f"{name} has {len(given)} rows, but the object has {types.count} types")
        if not isinstance(given, dict):
            return np.full((types.count, types.count), given, float)
        matrix = np.full((types.count, types.count), np.nan)
        for first, row in given.items():
            for second, value in row.items():
                i, j = types.number(first), types.number(second)
                if not np.isnan(matrix[i, j]) and matrix[i, j] != value:
                    raise mpp.InputError(f"{name} has two values for '{first}' with '{second}'")
                matrix[i, j] = matrix[j, i] = value
        return matrix

    def _pairs(self, scene: mpp.SceneView) -> list[tuple[int, int]]:
        """The pairs of types that interact, in the order of their statistics."""
        given = ~np.isnan(self._matrix("gamma", scene) + self._matrix("r", scene))
        return [pair for pair in combinations_with_replacement(range(len(given)), 2) if given[pair]]

    def check(self, scene: mpp.SceneView) -> None:
        pairs = self._pairs(scene)
        if not pairs or len(pairs) != len(self.coefficients(scene)):
            raise mpp.InputError("it needs a pair of types with both gamma and r, and a name for each pair")
        require_stable(self, scene)

    def reach(self, scene: mpp.SceneView) -> float:
        return float(np.nan_to_num(self._matrix("r", scene)).max())

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        gamma = self._matrix("gamma", scene)
        names = _types(scene).names
        return {f"{names[i]}_{names[j]}": cost(gamma[i, j]) for i, j in self._pairs(scene)}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        types = _types(scene)
        gamma = self._matrix("gamma", scene)
        by_labels: dict[str, dict[str, float]] = {}
        for (i, j), weight in zip(self._pairs(scene), weights, strict=True):
            gamma[i, j] = gamma[j, i] = math.exp(-weight)
            by_labels.setdefault(types.names[i], {})[types.names[j]] = gamma[i, j]
        needs_mapping = types.labels or np.isnan(gamma).any()
        return self.replace(gamma=by_labels if needs_mapping else gamma.tolist(), weight=1.0)

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        given = self._matrix("r", scene)
        radii = np.full(given.shape, np.nan)  # no distance is within NaN
        columns = np.zeros(radii.shape, np.int64)
        for column, (i, j) in enumerate(self._pairs(scene)):
            columns[i, j] = columns[j, i] = column
            radii[i, j] = radii[j, i] = given[i, j]
        return {"radii": radii, "columns": columns}

    @staticmethod
    def statistic(
        a: mpp.ObjectRecord, b: mpp.ObjectRecord, radii: np.ndarray, columns: np.ndarray
    ) -> tuple[int, bool]:
        return columns[a.type, b.type], is_close(a, b, radii[a.type, b.type])


def _types(scene: mpp.SceneView) -> mpp.Categorical:
    categories = scene.model.object.record_layout.categories()
    if "type" not in categories:
        raise mpp.InputError("it needs an object with types, such as {type: point, types: 2}")
    return categories["type"]
