"""Gestalt cues for edgels, beyond the paper's grey levels. Each works at any order."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

import mppkit as mpp
from mppkit.models.grouping.photograph import EdgelImage
from mppkit.models.grouping.routes import TupleFunction
from mppkit.models.grouping.sides import darker_first
from mppkit.models.grouping.similarity import Columns, Similarities, Similarity, columns, product_of

ENDS = "x0", "y0", "x1", "y1"


def _over_pairs(squared_distance: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> TupleFunction:
    """Make a similarity of any order: exp of minus the mean squared distance of a tuple's pairs."""

    def similarity(tuples: np.ndarray) -> np.ndarray:
        squares = [squared_distance(i, j) for i, j in combinations(tuples, 2)]
        return np.exp(-np.mean(squares, axis=0))

    return similarity


def _gaussian(points: np.ndarray) -> TupleFunction:
    return _over_pairs(lambda i, j: np.square(points[i] - points[j]).sum(axis=1))


class Colour(Similarity):
    """Edgels are alike if their darker sides have the same colour, and so have their lighter sides.

    Attributes:
        scale: The distance in CIELAB at which the similarity falls to 1/e.
    """

    scale: mpp.Positive = 40.0

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        from skimage.color import rgb2lab

        view = EdgelImage.of(scene)
        means = view.side_means(view.image.pixels, columns(objects, *ENDS))
        lab = darker_first(rgb2lab(np.broadcast_to(means, (len(means), 2, 3))))
        return _gaussian(lab.reshape(-1, 6) / self.scale)


class Proximity(Similarity):
    """Objects are alike if they lie near each other.

    Attributes:
        scale: The distance at which the similarity falls to 1/e. By default it is half the window's diagonal.
    """

    scale: mpp.Positive | None = None

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        xmin, xmax, ymin, ymax = scene.bounds
        scale = self.scale or np.hypot(xmax - xmin, ymax - ymin) / 2
        return _gaussian(columns(objects, "x", "y") / scale)


class Cocircularity(Similarity):
    """Edgels are alike if they are tangent to one circle or line.

    Attributes:
        scale: About the misfit, in radians, at which the similarity falls to 1/e.
    """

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
    """Edgels are alike if they outline the same figure.

    Figures are what the image's best closed contours enclose.

    Attributes:
        threshold: An edgel counts as an outline where its probability of being one passes this.
        otherwise: The similarities, multiplied together, by which edgels that outline no figure are compared.
            Without any, all of those edgels are alike.

    Example:
        ```python
        energy = Closure(otherwise=[Colour(), Proximity()])
        ```
    """

    threshold: mpp.Positive = 0.22
    otherwise: Similarities = ()

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        probability, figure = EdgelImage.of(scene).outlines().at(columns(objects, *ENDS))
        soft_step = 1 - 1 / (1 + (probability / self.threshold) ** 6)
        on_outline = np.where(figure > 0, soft_step, 0)
        otherwise = product_of(self.otherwise, objects, scene, order)

        def similarity(tuples: np.ndarray) -> np.ndarray:
            same_figure = (figure[tuples] == figure[tuples[0]]).all(axis=0)
            all_on = on_outline[tuples].prod(axis=0)
            all_off = (1 - on_outline[tuples]).prod(axis=0)
            return np.where(same_figure, all_on, 0) + otherwise(tuples) * all_off

        return similarity
