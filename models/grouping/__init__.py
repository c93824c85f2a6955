"""Contour grouping by information-based clustering (Iclust)."""

from mppkit.models.grouping.cues import Closure, Cocircularity, Colour, Proximity
from mppkit.models.grouping.edgels import Edgel
from mppkit.models.grouping.estimator import Iclust
from mppkit.models.grouping.outputs import Clusters
from mppkit.models.grouping.similarity import Precomputed, Product, Similarity, Spread, similarity_term
from mppkit.models.grouping.solver import IclustSolver

__all__ = [
    "Closure",
    "Clusters",
    "Cocircularity",
    "Colour",
    "Edgel",
    "Iclust",
    "IclustSolver",
    "Precomputed",
    "Product",
    "Proximity",
    "Similarity",
    "Spread",
    "similarity_term",
]
