"""The thresholded data term of Huang, Sang and Tang (equation 6), with its two measures of fitness."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

import mppkit as mpp
from mppkit.models.segments.connected import lengths


def thresholded(fitness: float, t1: float, t2: float) -> float:
    """Give an energy that is infinite below t1, and then falls from 1 to reach -1 at t2."""
    if fitness < t1:
        return math.inf
    return max(1 - 2 * (fitness - t1) / (t2 - t1), -1.0)


def strip_moments(
    a: mpp.ObjectRecord, grey: np.ndarray, offset: float, rows: int
) -> tuple[float, float, int]:
    """Give the mean, the variance and the number of samples in a strip along a segment.

    The samples are about a pixel apart, in `rows` lines of which the first is `offset` to the right.
    """
    steps = max(round(a.length), 1)
    total = squares = 0.0
    for row in range(rows):
        across = offset + row
        for step in range(steps):
            along = a.length * ((step + 0.5) / steps - 0.5)
            x = a.x + along * a.cos - across * a.sin
            y = a.y + along * a.sin + across * a.cos
            value = mpp.pixel(grey, x, y)
            total += value
            squares += value * value
    count = rows * steps
    mean = total / count
    return mean, max(squares / count - mean**2, 0.0), count


def welch_contrast(a: mpp.ObjectRecord, grey: np.ndarray, depth: int, floor: float) -> float:
    """Give the size of Welch's t between the strips to either side of a segment."""
    right, right_variance, count = strip_moments(a, grey, 0.5, depth)
    left, left_variance, _ = strip_moments(a, grey, 0.5 - depth, depth)
    variance = max(right_variance, floor**2) + max(left_variance, floor**2)
    return abs(right - left) / math.sqrt(variance / count)


class Fitness(mpp.UnaryTerm, abstract=True):
    """A data term that thresholds a measure of how well a segment fits the image.

    Attributes:
        t1: A segment with a lower fitness is forbidden. At this fitness its statistic is 1.
        t2: At this fitness and above, its statistic is -1.
    """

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
    """Rewards segments on bright lines, by the mean grey level along them, from 0 to 1.

    This is equation 6 of Huang, Sang and Tang. `Ridges` does better where the background or the contrast
    varies.

    Attributes:
        t1: A segment with a lower mean is forbidden. At this mean its statistic is 1.
        t2: At this mean and above, its statistic is -1.
        blur: The standard deviation of a Gaussian blur that is applied first, in pixels.
    """

    t1: mpp.Finite = 0.4
    t2: mpp.Finite = 0.9
    blur: float = Field(0.0, ge=0, le=100)

    def prepare(self, scene: mpp.SceneView) -> dict[str, object]:
        from scipy import ndimage

        # Rescaled so that a line one pixel wide keeps its brightness.
        peak = ndimage.gaussian_filter(np.pad([1.0], 500), self.blur).max()
        grey = ndimage.gaussian_filter(scene.require_image().grey, self.blur) / np.float32(peak)
        return {"grey": np.minimum(grey, 1)}

    def birth_map(self, scene: mpp.SceneView) -> np.ndarray:
        return scene.require_image().grey

    @staticmethod
    def statistic(a: mpp.ObjectRecord, grey: np.ndarray, t1: float, t2: float) -> float:
        mean, _variance, _count = strip_moments(a, grey, 0.0, 1)
        return thresholded(mean, t1, t2)


class WelchContrast(Fitness):
    """Rewards segments on edges, by Welch's t between the rectangles to either side.

    This is equation 6 of Huang, Sang and Tang.

    Attributes:
        t1: A segment with a lower t is forbidden. At this t its statistic is 1.
        t2: At this t and above, its statistic is -1.
        depth: How far each rectangle reaches from the segment, in pixels.
        floor: The least standard deviation that a rectangle is taken to have. Without it, the faintest step
            between two flat regions would have an infinite t.
    """

    t1: mpp.Finite = 6.0
    t2: mpp.Finite = 16.0
    depth: int = Field(4, ge=1, le=1000)
    floor: mpp.Positive = 0.02

    def birth_map(self, scene: mpp.SceneView) -> np.ndarray:
        dy, dx = np.gradient(np.pad(scene.require_image().grey, 1, "edge"))
        return np.hypot(dx, dy)[1:-1, 1:-1]

    @staticmethod
    def statistic(
        a: mpp.ObjectRecord, image: np.ndarray, depth: int, floor: float, t1: float, t2: float
    ) -> float:
        return thresholded(welch_contrast(a, image, depth, floor), t1, t2)
