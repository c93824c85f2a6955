"""Intensities that vary over the window."""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator

import mppkit as mpp


def _mean_factor(logs: np.ndarray, scene: mpp.SceneView) -> float:
    if scene.image is not None:  # the count is then guessed from the image's size, not from the intensity
        return 1.0
    return float(np.exp(np.minimum(logs, 690.0)).mean()) if logs.size else 0.0


class Trend(mpp.UnaryTerm):
    """Multiplies the intensity by exp(`bx` x + `by` y + `bz` z), measured from `origin`."""

    bx: mpp.Finite = 0.0
    by: mpp.Finite = 0.0
    bz: mpp.Finite | None = None
    origin: Annotated[tuple[mpp.Finite, ...], BeforeValidator(lambda at: np.ravel(at).tolist())] | None = None

    def check(self, scene: mpp.SceneView) -> None:
        axes = scene.model.object.axes
        for axis in "yz":
            if getattr(self, f"b{axis}") and axis not in axes:
                raise mpp.InputError(f"b{axis} is given, but the window has no {axis}")
        if self.origin is not None and len(self.origin) != len(axes):
            raise mpp.InputError(f"its origin should be [{', '.join(axes)}]")

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {axis: -(getattr(self, f"b{axis}") or 0.0) for axis in scene.model.object.axes}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(weight=1.0, **{f"b{axis}": -w for axis, w in zip("xyz", weights, strict=False)})

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        low, high = np.reshape(scene.bounds, (-1, 2)).T - scene.prepared(self)["start"]
        logs = np.linspace(low, high, 100) * [-cost for cost in self.coefficients(scene).values()]
        return count * _mean_factor(self.weight * reduce(np.add.outer, logs.T), scene)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        self.check(scene)
        return {"start": self.origin or (0.0,) * scene.dimensions}

    @staticmethod
    def statistic(a: Any, start: np.ndarray) -> tuple[float, ...]:
        return mpp.per_axis(operator.sub, mpp.position(a), start)


class ImageTrend(mpp.UnaryTerm):
    """Multiplies the intensity by exp(`b` v), or with `log` by v^`b`, where v is the pixel under the point.

    The pixels are those of `map`, stretched over `x`, `y` and `z` (default: the window's) from their lowest
    ends; or else those of the run's image. No point lies off the map, on NaN or, with `log`, on a zero.
    """

    b: mpp.Finite = 1.0
    log: bool = False
    map: mpp.Array | None = None
    x: mpp.Range | None = None
    y: mpp.Range | None = None
    z: mpp.Range | None = None
    weight: mpp.NonNegative = 1.0

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": -self.b, "outside": math.inf}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        # The map stays where it was fitted, whatever window the model is given later.
        ranges = dict(zip("xyz", self._ranges(scene), strict=False))
        return self.replace(b=-weights[0], weight=1.0, **ranges)

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        values = scene.prepared(self)["values"]
        return count * _mean_factor(self.weight * self.b * values[np.isfinite(values)], scene)

    def _ranges(self, scene: mpp.SceneView) -> list[tuple[float, ...]]:
        bounds = (scene.image_bounds if self.map is None else None) or scene.bounds
        return [
            own or bounds[2 * k : 2 * k + 2]
            for k, own in enumerate((self.x, self.y, self.z)[: scene.dimensions])
        ]

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        values = np.array(scene.require_image().probability if self.map is None else self.map, float)
        low, high = np.array(self._ranges(scene), float).T
        if values.ndim != scene.dimensions or not values.size or (low == high).any():
            raise mpp.InputError(f"its map should have the window's {scene.dimensions} axes, and some size")
        if self.log:
            if (values < 0).any():
                raise mpp.InputError("with `log`, its map cannot have negative values")
            values = np.log(np.where(values > 0, values, np.nan))
        return {"values": values, "low": low, "high": high}

    @staticmethod
    def statistic(a: Any, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
        cell = mpp.per_axis(_cell, mpp.position(a), low, high, values.shape[::-1])
        value = values[cell[::-1]] if min(cell) >= 0 else math.nan
        return (value, 0.0) if math.isfinite(value) else (0.0, 1.0)


def _cell(x: float, low: float, high: float, cells: int) -> int:
    """The cell that holds a coordinate, or -1."""
    share = (x - low) / (high - low)
    return min(int(share * cells), cells - 1) if 0.0 <= share <= 1.0 else -1
