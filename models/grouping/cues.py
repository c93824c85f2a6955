"""Gestalt cues for edgels, beyond the paper's grey levels. Each works at any order."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

import mppkit as mpp
from mppkit.models.grouping.photograph import Photograph
from mppkit.models.grouping.routes import TupleFunction
from mppkit.models.grouping.sides import darker_first
from mppkit.models.grouping.similarity import Columns, Similarities, Similarity, columns, product_of

ENDS = "x0", "y0", "x1", "y1"


def _over_pairs(squared_distance: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> TupleFunction:
    return lambda tuples: np.exp(-np.mean([squared_distance(*pair) for pair in combinations(tuples, 2)], 0))


def _gaussian(points: np.ndarray) -> TupleFunction:
    return _over_pairs(lambda i, j: np.square(points[i] - points[j]).sum(axis=1))


class Colour(Similarity):
    """Edgels are alike if their darker sides, and their lighter sides, are within about `scale` in CIELAB."""

    scale: mpp.Positive = 40.0

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        from skimage.color import rgb2lab

        photograph = Photograph.of(scene)
        means = photograph.side_means(photograph.image.pixels, columns(objects, *ENDS))
        lab = darker_first(rgb2lab(np.broadcast_to(means, (len(means), 2, 3))))
        return _gaussian(lab.reshape(-1, 6) / self.scale)


class Proximity(Similarity):
    """Objects are alike within about `scale` of each other: by default, half the window's diagonal."""

    scale: mpp.Positive | None = None

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        xmin, xmax, ymin, ymax = scene.bounds
        return _gaussian(columns(objects, "x", "y") / (self.scale or np.hypot(xmax - xmin, ymax - ymin) / 2))


class Cocircularity(Similarity):
    """Edgels are alike if they are tangent to one circle or line, to within about `scale` radians."""

    scale: mpp.Positive = 0.4

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        x, y, angle = columns(objects, "x", "y", "angle").T

        def misfit(i: np.ndarray, j: np.ndarray) -> np.ndarray:
            # Two tangents to a circle make equal and opposite angles with their chord.
            apart = (x[i] != x[j]) | (y[i] != y[j])
            chord = np.where(apart, np.arctan2(y[j] - y[i], x[j] - x[i]), angle[j])
            return np.square(np.sin(angle[i] + angle[j] - 2 * chord) / self.scale)

        return _over_pairs(misfit)


class Closure(Similarity):
    """Edgels are alike if they outline the same figure, and those that outline none are alike `otherwise`.

    Figures are what the image's best closed contours enclose. An edgel counts as outline where its
    probability of being one passes `threshold`.
    """

    threshold: mpp.Positive = 0.22
    otherwise: Similarities = ()

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        outline, figure = Photograph.of(scene).outlines().at(columns(objects, *ENDS))
        on = (figure > 0) * (1 - 1 / (1 + (outline / self.threshold) ** 6))
        rest = product_of(self.otherwise, objects, scene, order)

        def similarity(tuples: np.ndarray) -> np.ndarray:
            same = (figure[tuples] == figure[tuples[0]]).all(axis=0)
            return same * on[tuples].prod(axis=0) + rest(tuples) * (1 - on[tuples]).prod(axis=0)

        return similarity
