"""Besag's L function of a pattern, beside those of simulations from its fitted model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.engine.window import inside
from mppkit.errors import InputError
from mppkit.fitting.region import Region, finite_range
from mppkit.parts.view import ranges_of, sides_of
from mppkit.scene import Scene
from mppkit.space.geometry import ball_volume

if TYPE_CHECKING:
    import pandas as pd

DISTANCES = 100
RASTERS = 4096, 256, 48  # cells along each axis, by the number of axes
DIRECTIONS = 400
NEIGHBOURS_SHOWN = 30
LEAST_GAP, GAP_PER_OBJECT, GAPS_TO_SETTLE = 100_000, 20, 5


def envelope(
    scene: Scene, objects: np.ndarray, region: Region, simulations: int, seed: Any
) -> "pd.DataFrame":
    import pandas as pd

    if simulations < 1:
        raise InputError("an envelope needs at least one simulation")
    function, gap = LFunction(scene, len(objects)), max(LEAST_GAP, GAP_PER_OBJECT * len(objects))
    inner, kept = _given_the_border(scene, objects, region)
    chain = Chain(inner, seed).begin().advance(GAPS_TO_SETTLE * gap)
    patterns = (np.concatenate([kept, chain.advance(gap).objects]) for _ in range(simulations))
    curves = np.array([function(pattern) for pattern in patterns])
    bands = {"low": curves.min(0), "mean": curves.mean(0), "high": curves.max(0)}
    return pd.DataFrame({"r": function.distances, "observed": function(objects), **bands})


def _given_the_border(scene: Scene, objects: np.ndarray, region: Region) -> tuple[Scene, np.ndarray]:
    """The scene with the observed objects of the border fixed, and those objects.

    The fit assumes nothing about what lies beyond the window. Simulating a free edge would: it crowds or
    thins the border, and makes a good model look wrong.
    """
    model, inner = scene.model, np.ones(len(objects), bool)
    if region.border and not model.window.periodic:
        raster = _raster(scene)
        mask = raster & region.holds(_cells(scene)).reshape(raster.shape)
        model = model.replace(window=model.window.replace(**ranges_of(scene.bounds), mask=mask))
        inner = inside(Scene(model, scene.image), objects)
    fixed = np.concatenate([Chain(scene, 0).fixed, objects[~inner]])
    free = objects[inner] if model.n is not None else objects[:0]
    model = model.replace(fixed=fixed, start=free, n=None if model.n is None else len(free))
    return Scene(model, scene.image), objects[~inner]


class LFunction:
    """The radius of a ball of size K, in any window. A pair weighs more the less often its distance fits."""

    def __init__(self, scene: Scene, count: int) -> None:
        self._axes, self._periodic = scene.model.object.axes, scene.model.window.periodic
        self._low, self._sides = np.array(scene.bounds[::2]), np.array(sides_of(scene.bounds))
        raster = _raster(scene)
        self._area = raster.mean() * scene.area
        telling = max(2 * finite_range(scene), self._radius(NEIGHBOURS_SHOWN * self._area / count))
        self.distances = np.linspace(0, min(telling, self._sides.min() / 4), DISTANCES + 1)
        self._shares = 1.0 if self._periodic else self._overlaps(raster)

    def _radius(self, size: Any) -> Any:
        return (size / ball_volume(1.0, len(self._axes))) ** (1 / len(self._axes))

    def _overlaps(self, raster: np.ndarray) -> np.ndarray:
        """The share of the window that it has in common with itself when shifted by each distance."""
        from scipy.fft import irfftn, rfftn
        from scipy.ndimage import map_coordinates

        overlaps = irfftn(np.abs(rfftn(raster.T, np.multiply(raster.shape, 2))) ** 2) / raster.sum()
        directions = np.random.default_rng(0).normal(size=(raster.ndim, 1, DIRECTIONS))
        directions *= len(raster) / self._sides[:, None, None] / np.linalg.norm(directions, axis=0)
        shifts = directions * (self.distances[1:, None] - self.distances[1] / 2)
        return np.maximum(map_coordinates(overlaps, shifts, order=1, mode="grid-wrap").mean(1), 1e-9)

    def __call__(self, objects: np.ndarray) -> np.ndarray:
        from scipy.spatial import KDTree

        positions = np.column_stack([objects[axis] for axis in self._axes]) - self._low
        tree = KDTree(positions % self._sides, boxsize=self._sides) if self._periodic else KDTree(positions)
        pairs = tree.count_neighbors(tree, self.distances, cumulative=False)[1:]
        k = np.cumsum(pairs / self._shares) * self._area / max(len(objects) * (len(objects) - 1), 1)
        return self._radius(np.append(0, k))


def _cells(scene: Scene) -> dict[str, np.ndarray]:
    """The centres of a grid over the window's box."""
    count, ranges = RASTERS[scene.dimensions - 1], ranges_of(scene.bounds)
    shares = (np.indices((count,) * len(ranges)).reshape(len(ranges), -1)[::-1] + 0.5) / count
    return {
        x: low + share * (high - low) for (x, (low, high)), share in zip(ranges.items(), shares, strict=True)
    }


def _raster(scene: Scene) -> np.ndarray:
    return inside(scene, _cells(scene)).reshape((RASTERS[scene.dimensions - 1],) * scene.dimensions)
