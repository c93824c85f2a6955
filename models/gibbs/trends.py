"""Intensities that vary over the window."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

import mppkit as mpp


def _mean_factor(logs: np.ndarray, scene: mpp.SceneView) -> float:
    if scene.image is not None:  # the count is then guessed from the image's size, not from the intensity
        return 1.0
    return float(np.exp(np.minimum(logs, 690.0)).mean()) if logs.size else 0.0


class Trend(mpp.UnaryTerm):
    """Multiplies the intensity by exp(`bx` x + `by` y), with x and y measured from `origin`."""

    bx: mpp.Finite = 0.0
    by: mpp.Finite = 0.0
    origin: tuple[mpp.Finite, mpp.Finite] = (0.0, 0.0)

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"x": -self.bx, "y": -self.by}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        return self.replace(bx=-weights[0], by=-weights[1], weight=1.0)

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        ends = np.reshape(scene.bounds, (2, 2)) - np.array(self.origin)[:, None]
        grid = np.linspace(ends[:, 0], ends[:, 1], 100) * [self.bx, self.by]
        return count * _mean_factor(self.weight * (grid[:, :1] + grid[:, 1]), scene)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        return {"x0": self.origin[0], "y0": self.origin[1]}

    @staticmethod
    def statistic(a: Any, x0: float, y0: float) -> tuple[float, float]:
        return a.x - x0, a.y - y0


class ImageTrend(mpp.UnaryTerm):
    """Multiplies the intensity by exp(`b` v), or with `log` by v^`b`, where v is the pixel under the point.

    The pixels are those of `map`, stretched over `x` and `y` (default: the window's), row 0 at the lowest y;
    or else those of the run's image. No point lies off the map, on NaN or, with `log`, on a zero.
    """

    b: mpp.Finite = 1.0
    log: bool = False
    map: mpp.Array | None = None
    x: mpp.Range | None = None
    y: mpp.Range | None = None
    weight: mpp.NonNegative = 1.0

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": -self.b, "outside": math.inf}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        # The map stays where it was fitted, whatever window the model is given later.
        xmin, xmax, ymin, ymax = self._extent(scene)
        return self.replace(b=-weights[0], weight=1.0, x=(xmin, xmax), y=(ymin, ymax))

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        values = scene.prepared(self)["values"]
        return count * _mean_factor(self.weight * self.b * values[np.isfinite(values)], scene)

    def _extent(self, scene: mpp.SceneView) -> tuple[float, ...]:
        bounds = (scene.image_bounds if self.map is None else None) or scene.bounds
        return *(self.x or bounds[:2]), *(self.y or bounds[2:])

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        values = np.array(scene.require_image().probability if self.map is None else self.map, float)
        xmin, xmax, ymin, ymax = extent = self._extent(scene)
        if values.ndim != 2 or not values.size or xmin == xmax or ymin == ymax:
            raise mpp.InputError("its map should have rows and columns, and cover some area")
        if self.log:
            if (values < 0).any():
                raise mpp.InputError("with `log`, its map cannot have negative values")
            values = np.log(np.where(values > 0, values, np.nan))
        return {"values": values, "extent": np.array(extent)}

    @staticmethod
    def statistic(a: Any, values: np.ndarray, extent: np.ndarray) -> tuple[float, float]:
        u, v = (a.x - extent[0]) / (extent[1] - extent[0]), (a.y - extent[2]) / (extent[3] - extent[2])
        if not (0.0 <= u <= 1.0 and 0.0 <= v <= 1.0):
            return 0.0, 1.0
        rows, columns = values.shape
        value = values[min(int(v * rows), rows - 1), min(int(u * columns), columns - 1)]
        return (value, 0.0) if math.isfinite(value) else (0.0, 1.0)
