"""The thresholded data term of Huang, Sang and Tang (equation 6), with its two measures of fitness."""

import math
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

import mppkit as mpp
from mppkit.models.segments.connected import lengths
from mppkit.models.segments.geometry import Segment


def thresholded(fitness: float, t1: float, t2: float) -> float:
    """Infinite below t1, then falling from 1 to reach -1 at t2."""
    return math.inf if fitness < t1 else max(1 - 2 * (fitness - t1) / (t2 - t1), -1.0)


def strip_moments(a: Segment, grey: np.ndarray, offset: float, rows: int) -> tuple[float, float, int]:
    """The mean, variance and number of samples, a pixel apart, in `rows` lines from `offset` to the right."""
    steps = max(round(a.length), 1)
    total = squares = 0.0
    for row in range(rows):
        for step in range(steps):
            along, across = a.length * ((step + 0.5) / steps - 0.5), offset + row
            value = mpp.pixel(
                grey, a.x + along * a.cos - across * a.sin, a.y + along * a.sin + across * a.cos
            )
            total, squares = total + value, squares + value * value
    count = rows * steps
    return total / count, max(squares / count - (total / count) ** 2, 0.0), count


def welch_contrast(a: Segment, grey: np.ndarray, depth: int, floor: float) -> float:
    right, right_variance, count = strip_moments(a, grey, 0.5, depth)
    left, left_variance, _ = strip_moments(a, grey, 0.5 - depth, depth)
    return abs(right - left) / math.sqrt(
        (max(right_variance, floor**2) + max(left_variance, floor**2)) / count
    )


class Fitness(mpp.UnaryTerm, abstract=True):
    """A measure of how well a segment fits the image, thresholded between `t1` and `t2`."""

    is_data = True

    t1: mpp.Finite
    t2: mpp.Finite

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.t2 <= self.t1:
            raise ValueError(f"'t2' ({self.t2:g}) should be above 't1' ({self.t1:g})")
        return self

    def check(self, scene: mpp.SceneView) -> None:
        lengths(scene)
        scene.require_image()


class MeanAlong(Fitness):
    """Equation 6 on the mean grey level along a segment, from 0 to 1, after a Gaussian `blur`."""

    t1: mpp.Finite = 0.4
    t2: mpp.Finite = 0.9
    blur: float = Field(0.0, ge=0, le=100)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        from scipy import ndimage

        # Rescaled so that a line one pixel wide keeps its brightness.
        peak = ndimage.gaussian_filter(np.pad([1.0], 500), self.blur).max()
        grey = ndimage.gaussian_filter(scene.require_image().grey, self.blur) / np.float32(peak)
        return {"grey": np.minimum(grey, 1)}

    def birth_map(self, scene: mpp.SceneView) -> np.ndarray:
        return scene.require_image().grey

    @staticmethod
    def statistic(a: Segment, grey: np.ndarray, t1: float, t2: float) -> float:
        return thresholded(strip_moments(a, grey, 0.0, 1)[0], t1, t2)


class WelchContrast(Fitness):
    """Equation 6 on Welch's t between rectangles `depth` pixels deep to either side of a segment.

    Each standard deviation counts as at least `floor`, or flat regions would give any contrast.
    """

    t1: mpp.Finite = 6.0
    t2: mpp.Finite = 16.0
    depth: int = Field(4, ge=1, le=1000)
    floor: mpp.Positive = 0.02

    def birth_map(self, scene: mpp.SceneView) -> np.ndarray:
        dy, dx = np.gradient(np.pad(scene.require_image().grey, 1, "edge"))
        return np.hypot(dx, dy)[1:-1, 1:-1]

    @staticmethod
    def statistic(a: Segment, image: np.ndarray, depth: int, floor: float, t1: float, t2: float) -> float:
        return thresholded(welch_contrast(a, image, depth, floor), t1, t2)
