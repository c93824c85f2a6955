"""The counts behind precision, recall and F."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Counts:
    """The matches between a result and the truth, from which precision, recall and F follow.

    Counts add up, so `sum(counts, Counts())` pools images.

    Attributes:
        correct: how many of the found items match the truth.
        found: how many items were found.
        recalled: how many of the true items match the result. With several annotators it is not `correct`.
        true: how many true items there are.

    Example:
        >>> Counts(correct=3, found=4, recalled=3, true=6).f
        0.6
    """

    correct: int = 0
    found: int = 0
    recalled: int = 0
    true: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.correct + other.correct,
            self.found + other.found,
            self.recalled + other.recalled,
            self.true + other.true,
        )

    @property
    def precision(self) -> float:
        """The share of found items that are correct; 1 when nothing was found."""
        return self.correct / self.found if self.found else 1.0

    @property
    def recall(self) -> float:
        """The share of true items that were found; 1 when there is nothing to find."""
        return self.recalled / self.true if self.true else 1.0

    @property
    def f(self) -> float:
        """The harmonic mean of precision and recall."""
        total = self.precision + self.recall
        return 2 * self.precision * self.recall / total if total else 0.0


def one_to_one(rows: np.ndarray, columns: np.ndarray, found: int, true: int) -> Counts:
    """The counts of a largest matching, in which found item `rows[k]` may go with true item `columns[k]`."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    ends = (rows.astype(np.int32), columns.astype(np.int32))
    links = csr_array((np.ones(len(rows), bool), ends), (found, true))
    matched = int((maximum_bipartite_matching(links) >= 0).sum())
    return Counts(matched, found, matched, true)
