"""A window as the summary functions need it: its size, the weights of pairs in it, and smoothing over it."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from mppkit.engine.cells import grid_positions, window_cells
from mppkit.errors import InputError
from mppkit.parts.view import sides_of
from mppkit.scene import Scene
from mppkit.space.geometry import ball_volume

PairCorrection = Literal["translation", "isotropic"]
CELLS = 4096, 512, 64  # along the longest side, by the number of axes
SMOOTHED_CELLS, CELLS_A_SIGMA = (2048, 512, 64), 16


def is_box(scene: Scene) -> bool:
    return scene.model.window.is_box and getattr(scene.image, "valid", None) is None


class Frame:
    """`area` is the window's own length, area or volume."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.axes, self.periodic = scene, scene.model.object.axes, scene.model.window.periodic
        self.low, self.sides = np.array(scene.bounds[::2]), np.array(sides_of(scene.bounds))
        self._cells = window_cells(scene, 1 if is_box(scene) else CELLS[len(self.axes) - 1])
        self.area = self._cells.mean() * scene.area

    def positions(self, objects: Any) -> np.ndarray:
        """(axes, n), from the box's lowest corner."""
        return np.array([objects[axis] - low for axis, low in zip(self.axes, self.low, strict=True)])

    def ball(self, radius: Any) -> Any:
        return ball_volume(1.0, len(self.axes)) * radius ** len(self.axes)

    def radius(self, ball: Any) -> Any:
        return (ball / self.ball(1.0)) ** (1 / len(self.axes))

    @cached_property
    def _ratios(self) -> np.ndarray:
        """For each shift by whole cells, the window's overlap with itself over that of its box."""
        from scipy.fft import irfftn, rfftn

        from mppkit.fitting.goodness.pairs import MOST_WEIGHT

        shape = np.array(self._cells.shape)
        overlaps = irfftn(np.abs(rfftn(self._cells, 2 * shape)) ** 2)
        for tent in np.ix_(*(np.maximum(np.abs(np.arange(2 * n) - n), 1) for n in shape)):
            overlaps /= tent
        ratios = np.maximum(overlaps, self._cells.mean() / MOST_WEIGHT) if shape.prod() > 1 else np.ones(1)
        return np.array(ratios, ndmin=3)

    def pair_sums(
        self,
        objects: Any,
        firsts: np.ndarray,
        seconds: np.ndarray,
        edges: np.ndarray,
        correction: PairCorrection,
    ) -> np.ndarray:
        """Per unit area, the sum of firsts[i] seconds[j] over the pairs in each bin, given its upper edge.

        A pair weighs more the likelier it is that the window would have hidden one of its points.
        """
        from mppkit.fitting.goodness.pairs import Weighting, pair_sums

        points, sides, per_unit = np.zeros((5, len(firsts))), np.full(3, 1e300), np.zeros(3)
        points[: len(self.axes)], points[3], points[4] = self.positions(objects), firsts, seconds
        if not (counted := points[3:].any(0)).any():
            return np.zeros(len(edges))
        points = points if counted.all() else points[:, counted]
        if self.periodic:
            points = self._with_copies(points, edges[-1])
        else:
            sides[: len(self.axes)] = self.sides
            per_unit[: len(self.axes)] = self._cells.shape[::-1] / self.sides
        weighting = Weighting(sides, self._ratios, per_unit, correction == "isotropic" and not self.periodic)
        return pair_sums(points, edges, weighting) / self.scene.area

    def require(self, correction: str) -> None:
        if correction not in ("translation", "isotropic"):
            raise InputError(f"the correction should be translation or isotropic, not {correction!r:.40}")
        if correction == "isotropic" and not (len(self.axes) == 2 and is_box(self.scene)):
            raise InputError("the isotropic correction is only for a rectangle in the plane; use translation")

    def _with_copies(self, points: np.ndarray, reach: float) -> np.ndarray:
        """With their images within reach of a torus's box, which count only as the second of a pair."""
        for axis, side in enumerate(self.sides):
            up, down = points[:, points[axis] <= reach], points[:, points[axis] >= side - reach]
            up[axis], down[axis], up[3], down[3] = up[axis] + side, down[axis] - side, 0, 0
            points = np.hstack([points, up, down])
        return points


class Smoother:
    """A Gaussian kernel on a grid, scaled up where part of it lies outside the window."""

    def __init__(self, frame: Frame, sigma: float | None, where: Any = None) -> None:
        """`where` is a region to which the window is cut down."""
        self.sigma = sigma = frame.sides.min() / 8 if sigma is None else sigma
        if not 0 < sigma < np.inf:
            raise InputError(f"sigma should be greater than 0, not {sigma}")
        longest = min(CELLS_A_SIGMA * frame.sides.max() / sigma, SMOOTHED_CELLS[len(frame.axes) - 1])
        self.inside, self._frame, self._kernels = window_cells(frame.scene, max(int(longest), 16)), frame, []
        self._steps = frame.sides / self.inside.shape[::-1]
        self.centres = {
            axis: low + step * (np.arange(count) + 0.5)
            for axis, low, step, count in zip(
                frame.axes, frame.low, self._steps, self.inside.shape[::-1], strict=True
            )
        }
        for centres, side in zip(self.centres.values(), frame.sides, strict=True):
            gaps = np.abs(np.subtract.outer(centres, centres))
            self._kernels.append(
                np.exp(-0.5 * ((np.minimum(gaps, side - gaps) if frame.periodic else gaps) / sigma) ** 2)
            )
        if where is not None:
            self.inside &= where.holds(grid_positions(self.centres.values())).reshape(self.inside.shape)
        self._shares = np.maximum(self._blurred(self.inside) * self._steps.prod(), 1e-300)

    def _blurred(self, values: np.ndarray) -> np.ndarray:
        for kernel in self._kernels:
            values = np.moveaxis(values @ kernel, -1, 0)
        return values

    def _cells(self, objects: Any) -> np.ndarray:
        cells = (self._frame.positions(objects) / self._steps[:, None]).astype(int)
        return np.ravel_multi_index(tuple(cells[::-1]), self.inside.shape, mode="clip")

    def density(self, objects: Any, masses: np.ndarray | None = None) -> np.ndarray:
        """On the grid, indexed [z, y, x]."""
        counts = np.bincount(self._cells(objects), masses, self.inside.size).reshape(self.inside.shape)
        return self._blurred(counts) / self._shares

    def intensity(self, objects: Any) -> np.ndarray:
        """At each point, from the others. One that lies alone would otherwise outweigh all the rest."""
        cells = self._cells(objects)
        own = 1 / self._shares.flat[cells]
        return np.maximum(self.density(objects).flat[cells] - own, 0.05 * own)
