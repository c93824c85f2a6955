"""A window as the summary functions need it: its size, the weights of pairs in it, and smoothing over it."""

from functools import cached_property
from typing import Literal, TypeVar

import numpy as np

from mppkit.engine.cells import grid_positions, window_cells
from mppkit.errors import InputError
from mppkit.fitting.goodness.pairs import MOST_WEIGHT, EdgeWeights, pair_sums
from mppkit.fitting.region import Columns, Region
from mppkit.inference.border import is_box
from mppkit.parts.view import sides_of
from mppkit.scene import Scene
from mppkit.space.geometry import ball_volume

PairCorrection = Literal["translation", "isotropic"]
Numbers = TypeVar("Numbers", float, np.ndarray)
CELLS = 4096, 512, 64  # along the longest side, by the number of axes
SMOOTHED_CELLS = 2048, 512, 64
CELLS_PER_SIGMA = 16


class WindowGeometry:
    """The measures of a scene's window.

    Attributes:
        low: the lowest corner of the window's box.
        sides: the sides of that box.
        area: the window's own length, area or volume.
    """

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.axes = scene.model.object.axes
        self.periodic = scene.model.window.periodic
        self.low = np.array(scene.bounds[::2])
        self.sides = np.array(sides_of(scene.bounds))
        self._cells = window_cells(scene, 1 if is_box(scene) else CELLS[len(self.axes) - 1])
        self.area = self._cells.mean() * scene.area

    def positions(self, objects: Columns) -> np.ndarray:
        """The objects' positions as (n, axes), from the box's lowest corner."""
        return np.column_stack([objects[axis] for axis in self.axes]) - self.low

    def ball(self, radius: Numbers) -> Numbers:
        """The length, area or volume within this radius of a point."""
        return ball_volume(1.0, len(self.axes)) * radius ** len(self.axes)

    def radius(self, ball: Numbers) -> Numbers:
        """The radius of a ball of this length, area or volume."""
        return (ball / self.ball(1.0)) ** (1 / len(self.axes))

    def require(self, correction: str) -> None:
        """Refuse an edge correction that is unknown, or that does not suit this window."""
        if correction not in ("translation", "isotropic"):
            raise InputError(f"the correction should be translation or isotropic, not {correction!r:.40}")
        if correction == "isotropic" and not (len(self.axes) == 2 and is_box(self.scene)):
            raise InputError("the isotropic correction is only for a rectangle in the plane; use translation")

    def pair_sums(
        self,
        objects: Columns,
        firsts: np.ndarray,
        seconds: np.ndarray,
        edges: np.ndarray,
        correction: PairCorrection,
    ) -> np.ndarray:
        """Per unit area, the sum of firsts[i] seconds[j] over the pairs in each bin, given its upper edge.

        A pair weighs more the likelier it is that the window would have hidden one of its points.
        """
        counts = (firsts != 0) | (seconds != 0)
        if not counts.any():
            return np.zeros(len(edges))
        positions, firsts, seconds = self.positions(objects)[counts], firsts[counts], seconds[counts]
        if self.periodic:
            positions, firsts, seconds = self._with_copies(positions, firsts, seconds, edges[-1])
        return pair_sums(positions, firsts, seconds, edges, self._edge_weights(correction)) / self.scene.area

    def _edge_weights(self, correction: PairCorrection) -> EdgeWeights:
        sides = np.full(3, 1e300)
        cells_per_unit = np.zeros(3)
        if not self.periodic:
            sides[: len(self.axes)] = self.sides
            cells_per_unit[: len(self.axes)] = self._cells.shape[::-1] / self.sides
        isotropic = correction == "isotropic" and not self.periodic
        return EdgeWeights(sides, self._overlap_ratios, cells_per_unit, isotropic)

    @cached_property
    def _overlap_ratios(self) -> np.ndarray:
        """For each shift by whole cells, the window's overlap with itself over that of its box."""
        if self._cells.size == 1:
            return np.ones((1, 1, 1))
        from scipy.fft import irfftn, rfftn

        shape = np.array(self._cells.shape)
        ratios = irfftn(np.abs(rfftn(self._cells, 2 * shape)) ** 2)
        box_overlaps = [np.maximum(np.abs(np.arange(2 * count) - count), 1) for count in shape]
        for along_axis in np.ix_(*box_overlaps):
            ratios /= along_axis
        return np.array(np.maximum(ratios, self._cells.mean() / MOST_WEIGHT), ndmin=3, order="C")

    def _with_copies(
        self, positions: np.ndarray, firsts: np.ndarray, seconds: np.ndarray, reach: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Add the periodic copies that lie within reach of the box. They count only as a pair's second."""
        for axis, shift in enumerate(np.diag(self.sides)):
            near_start = positions[:, axis] <= reach
            near_end = positions[:, axis] >= self.sides[axis] - reach
            positions = np.vstack([positions, positions[near_start] + shift, positions[near_end] - shift])
            seconds = np.concatenate([seconds, seconds[near_start], seconds[near_end]])
        return positions, np.pad(firsts, (0, len(seconds) - len(firsts))), seconds


class Smoother:
    """A Gaussian kernel on a grid, scaled up where part of it lies outside the window.

    Attributes:
        sigma: the kernel's standard deviation. By default an eighth of the window's shortest side.
        inside: which cells lie in the window and in any `region`, indexed [z, y, x].
        centres: the cells' centres along each axis.
    """

    def __init__(self, geometry: WindowGeometry, sigma: float | None, region: Region | None = None) -> None:
        if sigma is None:
            sigma = geometry.sides.min() / 8
        if not 0 < sigma < np.inf:
            raise InputError(f"sigma should be greater than 0, not {sigma}")
        self.sigma = sigma
        self._geometry = geometry
        longest = min(CELLS_PER_SIGMA * geometry.sides.max() / sigma, SMOOTHED_CELLS[len(geometry.axes) - 1])
        self.inside = window_cells(geometry.scene, max(int(longest), 16))
        counts = self.inside.shape[::-1]
        self._steps = geometry.sides / counts

        self.centres: dict[str, np.ndarray] = {}
        self._kernels = []
        for k, axis in enumerate(geometry.axes):
            centres = geometry.low[k] + self._steps[k] * (np.arange(counts[k]) + 0.5)
            gaps = np.abs(np.subtract.outer(centres, centres))
            if geometry.periodic:
                gaps = np.minimum(gaps, geometry.sides[k] - gaps)
            self.centres[axis] = centres
            self._kernels.append(np.exp(-0.5 * (gaps / sigma) ** 2))
        if region is not None:
            self.inside &= region.holds(grid_positions(self.centres.values())).reshape(self.inside.shape)
        self._mass_inside = np.maximum(self._blurred(self.inside) * self._steps.prod(), 1e-300)

    def _blurred(self, values: np.ndarray) -> np.ndarray:
        for kernel in self._kernels:
            values = np.moveaxis(values @ kernel, -1, 0)
        return values

    def _cells_of(self, objects: Columns) -> np.ndarray:
        """The flat index of each object's cell."""
        cells = (self._geometry.positions(objects) / self._steps).astype(int)
        return np.ravel_multi_index(tuple(cells.T[::-1]), self.inside.shape, mode="clip")

    def density(self, objects: Columns, masses: np.ndarray | None = None) -> np.ndarray:
        """The smoothed mass per unit area on the grid, indexed [z, y, x]."""
        counts = np.bincount(self._cells_of(objects), masses, self.inside.size).reshape(self.inside.shape)
        return self._blurred(counts) / self._mass_inside

    def intensity(self, objects: Columns) -> np.ndarray:
        """The leave-one-out estimate of the intensity at each point.

        It has a floor, or a point that lies alone would outweigh all the rest.
        """
        cells = self._cells_of(objects)
        own_share = 1 / self._mass_inside.flat[cells]
        return np.maximum(self.density(objects).flat[cells] - own_share, 0.05 * own_share)
