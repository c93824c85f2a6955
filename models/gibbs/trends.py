"""Intensities that vary over the window."""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator

import mppkit as mpp

FAR = 20  # in extents of the pattern; an intensity at so distant an origin may not fit in a float


def _mean_factor(logs: np.ndarray, scene: mpp.SceneView) -> float:
    """The factor by which a trend changes the expected count, from its logarithm on a grid."""
    if scene.image is not None:  # the count is then guessed from the image's size, not from the intensity
        return 1.0
    return float(np.exp(np.minimum(logs, 690.0)).mean()) if logs.size else 0.0


class Trend(mpp.UnaryTerm):
    """A log-linear trend, which multiplies the intensity by exp(bx x + by y + bz z).

    Attributes:
        bx: the slope along x.
        by: the slope along y.
        bz: the slope along z.
        origin: the point from which the coordinates are measured. By default 0; but in a fit to coordinates
            that are far from 0, the mean of the points.

    Example:
        >>> energy = mpp.intensity(200) + Trend(bx=-2)
    """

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
        slopes = {f"b{axis}": -weight for axis, weight in zip("xyz", weights, strict=False)}
        return self.replace(weight=1.0, **slopes)

    def for_pattern(self, positions: np.ndarray) -> "Trend":
        """On a map's coordinates, a fitted trend is measured from the middle of the pattern."""
        middle = positions.mean(axis=1)
        is_far = (np.abs(middle) > FAR * np.ptp(positions, axis=1)).any()
        if self.origin is None and is_far:
            return self(origin=middle.round(2).tolist())
        return self

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        low, high = np.reshape(scene.bounds, (-1, 2)).T - scene.prepared(self)["start"]
        slopes = [-cost for cost in self.coefficients(scene).values()]
        logs_by_axis = (np.linspace(low, high, 100) * slopes).T
        return count * _mean_factor(self.weight * reduce(np.add.outer, logs_by_axis), scene)

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        self.check(scene)
        return {"start": self.origin or (0.0,) * scene.dimensions}

    @staticmethod
    def statistic(a: mpp.ObjectRecord, start: np.ndarray) -> tuple[float, ...]:
        return mpp.per_axis(operator.sub, mpp.position(a), start)


class ImageTrend(mpp.UnaryTerm):
    """A covariate, which multiplies the intensity by exp(b v), where v is the pixel under the point.

    A georeferenced map lies where it says. Any other is stretched over `x`, `y` and `z` from their lowest
    ends. No point lies off the map, where it has no data or, with `log`, on a zero.

    Attributes:
        b: the covariate's coefficient.
        log: whether to use the pixel's logarithm, which makes the factor v^b.
        map: an array or a file of the covariate. By default the run's image.
        x: the range that the map covers along x. By default the window's.
        y: the range that it covers along y.
        z: the range that it covers along z.

    Example:
        >>> energy = mpp.intensity(200) + ImageTrend(b=2, map=[[0.0, 0.5], [0.5, 1.0]])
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
        """The range that the map is stretched over, along each axis."""
        bounds = scene.bounds
        if self.map is None and scene.image_bounds:
            bounds = scene.image_bounds
        given = (self.x, self.y, self.z)[: scene.dimensions]
        return [ends or bounds[2 * axis : 2 * axis + 2] for axis, ends in enumerate(given)]

    def _grid(self, cells: np.ndarray, scene: mpp.SceneView) -> mpp.MapGrid:
        """Where the cells lie. Given ranges move even a georeferenced map, though north stays up."""
        grid = mpp.MapGrid.of(cells, sum(self._ranges(scene), ()), scene.image)
        if not mpp.is_placed(cells, scene.image):
            return grid
        extent = np.reshape(grid.extent(cells.shape), (2, 2))
        wanted = np.array([own or ends for own, ends in zip((self.x, self.y), extent, strict=True)])
        stretch = np.ptp(wanted, axis=1) / np.ptp(extent, axis=1)
        return grid.with_steps(wanted[:, 0] + (grid.low - extent[:, 0]) * stretch, grid.to_cells / stretch)

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        cells = _covariate(scene.require_image()) if self.map is None else self.map
        if cells.ndim != scene.dimensions or not cells.size or not np.ptp(self._ranges(scene), axis=1).all():
            raise mpp.InputError(f"its map should have the window's {scene.dimensions} axes, and some size")
        grid = self._grid(cells, scene)
        # A map may be far larger than the window, so it is not copied.
        values = np.asarray(cells, np.result_type(cells, np.float32))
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
    def statistic(a: mpp.ObjectRecord, values: np.ndarray, grid: mpp.MapGrid) -> tuple[float, float]:
        cell = mpp.map_cell(grid, values, mpp.position(a))
        value = np.float64(values[cell]) if min(cell) >= 0 else math.nan
        return (value, 0.0) if math.isfinite(value) else (0.0, 1.0)


def _covariate(image: mpp.Image) -> np.ndarray:
    """A picture's brightness from 0 to 1. Georeferenced or signed values are measurements, and stay."""
    is_measurement = image.calibration.on_a_map or image.stored.dtype.kind == "i"
    return image.raw if is_measurement else image.probability
