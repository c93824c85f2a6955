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

    is_data = False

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

    The pixels are those of `map`, or else of the run's image. A georeferenced map lies where it says. Any
    other is stretched over `x`, `y` and `z` (default: the window's) from their lowest ends. No point lies off
    the map, where it has no data or, with `log`, on a zero.
    """

    b: mpp.Finite = 1.0
    log: bool = False
    map: mpp.Array | None = None
    x: mpp.Range | None = None
    y: mpp.Range | None = None
    z: mpp.Range | None = None
    weight: mpp.NonNegative = 1.0

    is_data = False

    @property
    def knows_crops(self) -> bool:  # type: ignore[override]
        return self.map is not None or not (self.x or self.y or self.z)

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": -self.b, "outside": math.inf}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        # The map stays where it was fitted, whatever window the model is given later.
        is_stretched = self.map is not None and not mpp.is_placed(self.map, scene.image)
        ranges = dict(zip("xyz", self._ranges(scene), strict=False)) if is_stretched else {}
        return self.replace(b=-weights[0], weight=1.0, **ranges)

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        prepared = scene.prepared(self)
        values = prepared["grid"].part(prepared["values"], scene.bounds)
        return count * _mean_factor(self.weight * self.b * values[np.isfinite(values)].astype(float), scene)

    def _ranges(self, scene: mpp.SceneView) -> list[tuple[float, ...]]:
        bounds = (scene.image_bounds if self.map is None else None) or scene.bounds
        return [
            own or bounds[2 * k : 2 * k + 2]
            for k, own in enumerate((self.x, self.y, self.z)[: scene.dimensions])
        ]

    def _grid(self, cells: np.ndarray, scene: mpp.SceneView) -> mpp.MapGrid:
        """Ranges move even a georeferenced map there, though north stays up."""
        grid = mpp.MapGrid.of(cells, sum(self._ranges(scene), ()), scene.image)
        if not mpp.is_placed(cells, scene.image):
            return grid
        extent = np.reshape(grid.extent(cells.shape), (2, 2))
        wanted = np.array([own or ends for own, ends in zip((self.x, self.y), extent, strict=True)])
        stretch = np.ptp(wanted, axis=1) / np.ptp(extent, axis=1)
        return grid.with_steps(wanted[:, 0] + (grid.low - extent[:, 0]) * stretch, grid.to_cells / stretch)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        cells = _covariate(scene.require_image()) if self.map is None else self.map
        if cells.ndim != scene.dimensions or not cells.size or not np.ptp(self._ranges(scene), axis=1).all():
            raise mpp.InputError(f"its map should have the window's {scene.dimensions} axes, and some size")
        # A map may be far larger than the window, so it is not copied.
        grid, values = self._grid(cells, scene), np.asarray(cells, np.result_type(cells, np.float32))
        if self.map is not None and not grid.part(values, scene.bounds).size:
            raise mpp.InputError(
                f"its map lies at {grid.extent(values.shape)}, outside the window's {scene.bounds}"
            )
        if self.log:
            if (values < 0).any():
                raise mpp.InputError("with `log`, its map cannot have negative values")
            values = np.log(np.where(values > 0, values, np.nan), dtype=float)
        return {"values": values, "grid": grid}

    @staticmethod
    def statistic(a: Any, values: np.ndarray, grid: mpp.MapGrid) -> tuple[float, float]:
        cell = mpp.map_cell(grid, values, mpp.position(a))
        value = np.float64(values[cell]) if min(cell) >= 0 else math.nan
        return (value, 0.0) if math.isfinite(value) else (0.0, 1.0)


def _covariate(image: mpp.Image) -> np.ndarray:
    """A picture's brightness from 0 to 1. Georeferenced or signed values are measurements, and stay."""
    return image.raw if image.calibration.on_a_map or image.stored.dtype.kind == "i" else image.probability
