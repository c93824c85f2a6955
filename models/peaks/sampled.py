"""Hard constraints that keep peaks where the samples can show them and tell them apart."""

import math
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.models.peaks.guess import guess, samples


def _before(places: np.ndarray, x: float) -> int:
    """Return how many of the sorted places are below x."""
    low, high = 0, len(places)
    while low < high:
        middle = (low + high) // 2
        if places[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


class Sampled(mpp.UnaryTerm):
    """Forbids a peak beyond the curve's ends, or with too few samples within a width of its top."""

    is_data = True

    @staticmethod
    def statistic(a: mpp.ObjectRecord, places: np.ndarray, fewest: int) -> float:
        if not places[0] <= a.x <= places[-1]:
            return math.inf
        count = _before(places, a.x + a.width) - _before(places, a.x - a.width)
        return 0.0 if count >= fewest else math.inf

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        """Return the x of the samples from the first value to the last, and the fewest that a peak needs."""
        places = scene.data.places()[:, 0]
        known, _ = samples(scene.data)
        return {
            "places": places[(known[0] <= places) & (places <= known[-1])],
            "fewest": int(2 * guess(scene.data).least_samples),
        }


class Apart(mpp.PairTerm):
    """Forbids two peaks so close that they would be fragments of one.

    Attributes:
        share: the least distance between two peaks, as a share of the narrower one's width.
    """

    is_data = True
    share: mpp.NonNegative = 0.3

    @staticmethod
    def statistic(a: mpp.ObjectRecord, b: mpp.ObjectRecord, share: float) -> float:
        return math.inf if abs(a.x - b.x) < share * min(a.width, b.width) else 0.0

    def reach(self, scene: mpp.SceneView) -> float:
        """Return the distance beyond which no pair can be forbidden."""
        widest = scene.model.object.marks()["width"].support()[1]
        return self.share * widest if self.share else 0.0
