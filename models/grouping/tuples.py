"""Summing any similarity from its values on a list of tuples: all of them, or a random sample."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mppkit.loops import loop

BATCH = 50_000
NEGLIGIBLE = 1e-13  # a tuple below this changes s(C; i) by less than rounding, and is not kept


@dataclass(frozen=True)
class Tuples:
    """A route to s(C; i) as a sum over a list of tuples.

    `members` has shape (M, order). Each of the `values` is a tuple's similarity, times the number of tuples
    that it stands for.
    """

    order: int
    members: np.ndarray
    values: np.ndarray
    error: float
    sample: int

    def expected(self, within: np.ndarray) -> np.ndarray:
        total = np.zeros(within.shape[::-1])
        places = tuple(range(self.order))  # a tuple's length is known to the compiler, which unrolls it
        _scatter(self.members, self.values, np.ascontiguousarray(within.T), total, places)
        return np.ascontiguousarray(total.T)


@loop
def _scatter(
    members: np.ndarray, values: np.ndarray, within: np.ndarray, total: np.ndarray, places: tuple[int, ...]
) -> None:
    for m in range(len(values)):
        for cluster in range(within.shape[1]):
            for own in range(len(places)):
                product = values[m]
                for other in range(len(places)):
                    if other != own:
                        product *= within[members[m, other], cluster]
                total[members[m, own], cluster] += product


def tabulate(function: Callable[[np.ndarray], np.ndarray], size: int, order: int, count: int) -> Tuples:
    """Evaluate `function` on every tuple if there are at most `count`, else on about `count` of them."""
    complete = math.comb(size, order) <= count
    batches = _all_tuples(size, order) if complete else _random_tuples(size, order, count)
    members = []
    values = []
    seen = 0
    largest = 0.0
    for batch in batches:
        similarity = function(batch)
        kept = np.abs(similarity) > NEGLIGIBLE
        members.append(batch.T[kept].astype(np.int32))
        values.append(similarity[kept])
        seen += batch.shape[1]
        largest = max(largest, np.abs(similarity).max())
    weight = math.perm(size, order) / order / seen
    sample = 0 if complete else order * seen // size
    error = largest / math.sqrt(sample) if sample else 0.0  # at least the standard error
    return Tuples(order, np.concatenate(members), weight * np.concatenate(values), error, sample)


def _all_tuples(size: int, order: int) -> Iterator[np.ndarray]:
    """Yield all increasing tuples, found from their ranks by the combinatorial number system."""
    count = math.comb(size, order)
    tables = [np.array([min(math.comb(n, k + 1), count) for n in range(size)]) for k in range(order)]
    for start in range(0, count, BATCH):
        rank = np.arange(start, min(start + BATCH, count))
        batch = np.empty((order, len(rank)), np.intp)
        for place in reversed(range(order)):
            batch[place] = np.searchsorted(tables[place], rank, side="right") - 1
            rank -= tables[place][batch[place]]
        yield batch


def _random_tuples(size: int, order: int, count: int) -> Iterator[np.ndarray]:
    """Yield shuffles of the elements cut into tuples, so that each element is in as many as any other."""
    rng = np.random.default_rng(0)  # the sample is part of the objective, which all chains must share
    per_shuffle = size // order
    shuffles = max(1, BATCH // per_shuffle)
    for _ in range(math.ceil(count / (shuffles * per_shuffle))):
        shuffled = rng.permuted(np.tile(np.arange(size), (shuffles, 1)), axis=1)
        yield np.ascontiguousarray(shuffled[:, : per_shuffle * order].reshape(-1, order).T)
