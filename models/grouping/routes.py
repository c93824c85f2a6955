"""Ways to sum a similarity over tuples, and the choice of the best one that is affordable."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

import mppkit as mpp
from mppkit.models.grouping.moments import EXACT, Moments
from mppkit.models.grouping.spread import spread_similarity, standardise

MAX_MATRIX = 5000  # elements; their pairs take 200 MB
MAX_COMPLETE = 5_000_000  # tuples that are all listed
SAMPLE = 2_000_000  # tuples drawn at random, unless more are needed
MAX_SAMPLE = 12_000_000
MIN_SUPPORT = 20  # sampled tuples that tie an element to a cluster of average size
ROUGH = 1e-2  # the largest interpolation error that still beats sampling

TupleFunction = Callable[[np.ndarray], np.ndarray]  # (order, M) element numbers to M similarities


class Route(Protocol):
    """A symmetric similarity of `order` elements, ready to be summed.

    `error` is that of s(C; i): for a sample, in a cluster of all the elements.
    """

    @property
    def order(self) -> int: ...

    @property
    def error(self) -> float: ...

    @property
    def sample(self) -> int:
        """How many random tuples each element is in, or 0 if none is left out."""

    def expected(self, within: np.ndarray) -> np.ndarray:
        """Give s(C; i) over tuples of distinct elements, from P(i | C). Both are (clusters, elements)."""


@dataclass(frozen=True)
class Matrix:
    """A pairwise similarity, held whole with a zero diagonal."""

    values: np.ndarray
    order: int = 2
    error: float = 0.0
    sample: int = 0

    def expected(self, within: np.ndarray) -> np.ndarray:
        return within @ self.values


def function_route(function: TupleFunction, size: int, order: int, clusters: int) -> Route:
    """Sum any similarity over all its tuples if they can be listed, or else over a sample of them."""
    function = partial(_checked, function)
    if size < order:
        return Matrix(np.zeros((size, size)), order)
    _check_symmetry(function, size, order)
    if order == 2 and size <= MAX_MATRIX:
        return Matrix(_pairs(function, size))
    count = math.comb(size, order)
    work = max(1, order**2 // 16)  # a tuple's cost, where one of order 4 costs 1
    if count * work > MAX_COMPLETE:
        needed = MIN_SUPPORT * clusters ** (order - 1) * size // order
        if needed * work > MAX_SAMPLE:
            raise mpp.InputError(
                f"a similarity of order {order} on {size:,} elements in {clusters} clusters has too many "
                "tuples to sum or sample: lower the order, the clusters or the number of features"
            )
        count = max(SAMPLE // work, needed)
    from mppkit.models.grouping.tuples import tabulate

    return tabulate(function, size, order, count)


def spread_route(features: np.ndarray, order: int, clusters: int) -> Route:
    """Sum the paper's similarity by moments, if that is exact or if the tuples are too many to list."""
    standard = standardise(features, order)
    size, width = standard.shape
    count = math.comb(size, order)
    if width <= 2 and count > min(MAX_COMPLETE, 30**order / 20):  # else a list is the quicker
        tolerance = EXACT * min(1, size / 500)  # errors average out less over few elements
        allowed = EXACT if count <= MAX_COMPLETE else ROUGH / math.factorial(order)
        moments = Moments.of(standard, order, tolerance, allowed)
        if moments is not None:
            return moments
    return function_route(partial(spread_similarity, standard), size, order, clusters)


def _checked(function: TupleFunction, tuples: np.ndarray) -> np.ndarray:
    values = np.asarray(function(tuples), float)
    if values.shape != tuples.shape[1:]:
        raise mpp.InputError(
            f"a similarity should give one number for each of {tuples.shape[1]} tuples, not {values.shape}"
        )
    if not np.isfinite(values).all():
        culprit = tuples[:, np.isfinite(values).argmin()].tolist()
        raise mpp.InputError(f"the similarity of the elements {culprit} is NaN or infinite")
    return values


def _check_symmetry(function: TupleFunction, size: int, order: int) -> None:
    """Each tuple is evaluated in one order only, so a function that minds the order would mislead."""
    rng = np.random.default_rng(0)
    tuples = np.array([rng.choice(size, order, replace=False) for _ in range(200)]).T
    values = function(tuples)
    rotated = np.roll(tuples, 1, axis=0)
    swapped = tuples[[1, 0, *range(2, order)]]
    for reordered in rotated, swapped:  # these two generate every permutation
        if np.abs(function(reordered) - values).max() > 1e-5 * np.abs(values).max():
            raise mpp.InputError("a similarity must not depend on the order of its arguments")


def _pairs(function: TupleFunction, size: int) -> np.ndarray:
    """Fill the matrix of a pairwise similarity, some rows at a time."""
    values = np.zeros((size, size))
    step = max(1, 50_000 // size)
    for start in range(1, size, step):
        later, earlier = np.nonzero(np.arange(start, min(start + step, size))[:, None] > np.arange(size))
        later += start
        values[earlier, later] = values[later, earlier] = function(np.stack([earlier, later]))
    return values
