"""Energy terms. Each kind has a file with its class, its compiled entry and its decorator."""

from mppkit.terms.base import CollectiveTerm, Energy, Term
from mppkit.terms.count_priors import CountBounds, CountPrior, count_bounds, count_prior
from mppkit.terms.counting import Count, Intensity, KindCounts, count, intensity
from mppkit.terms.local import LocalTerm, local_term
from mppkit.terms.mark_law import MarkLaw
from mppkit.terms.neighbourhood import NeighbourhoodTerm, neighbourhood_term
from mppkit.terms.pair import PairTerm, pair_term
from mppkit.terms.unary import UnaryTerm, unary_term

__all__ = [
    "CollectiveTerm",
    "Count",
    "CountBounds",
    "CountPrior",
    "Energy",
    "Intensity",
    "KindCounts",
    "LocalTerm",
    "MarkLaw",
    "NeighbourhoodTerm",
    "PairTerm",
    "Term",
    "UnaryTerm",
    "count",
    "count_bounds",
    "count_prior",
    "intensity",
    "local_term",
    "neighbourhood_term",
    "pair_term",
    "unary_term",
]
