"""Dummy points: the evenly spread objects over which a fit integrates."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from mppkit.objects import ObjectType, Point
from mppkit.parts import Bounds
from mppkit.parts.view import ranges_of
from mppkit.space import Categorical, Distribution, ends, is_flat

CHUNK = 2**14  # so many rows of statistics stay in the processor's cache
MOST_STRATA = 100
QUANTILE_DRAWS = 2**18


def chunks(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Cut a range into pieces of at most `CHUNK`, and yield the start and the stop of each."""
    for first in range(start, stop, CHUNK):
        yield first, min(first + CHUNK, stop)


def rounded_up(count: float, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple


@lru_cache(maxsize=16)
def _quantiles(distribution: Distribution) -> np.ndarray:
    """Sorted draws, which stand in for the quantile function."""
    return np.sort(distribution.sample(np.random.default_rng(0), QUANTILE_DRAWS))


class Dummies:
    """An endless low-discrepancy sequence of objects. Any stretch of it covers the space evenly.

    Categories take turns. Along each other axis, object i is at the fractional part of i / phi^axis. Here phi
    is the root of phi^(axes + 1) = phi + 1, which for one axis is the golden ratio.
    """

    def __init__(self, kind: ObjectType, bounds: Bounds) -> None:
        self._dtype = kind.record_layout.dtype
        self._category_counts: dict[str, int] = {}
        self._ranges = ranges_of(bounds)
        self._quantiles: dict[str, np.ndarray] = {}
        for name, mark in kind.marks().items():
            if isinstance(mark, Categorical) and self.strata * mark.count <= MOST_STRATA:
                self._category_counts[name] = mark.count
            elif isinstance(mark, Distribution) and not is_flat(mark):
                self._ranges[name] = (0, 1)
                self._quantiles[name] = _quantiles(mark)
            else:
                self._ranges[name] = ends(mark)
        self._phi = 2.0
        for _ in range(50):
            self._phi = (1 + self._phi) ** (1 / (len(self._ranges) + 1))

    @property
    def strata(self) -> int:
        """The number of objects after which the categories repeat."""
        return math.prod(self._category_counts.values())

    @property
    def rate(self) -> float:
        """With N objects, the error in integrating a function that has jumps falls as N^-rate."""
        n_axes = sum(high > low for low, high in self._ranges.values())
        return 0.5 + 0.5 / n_axes

    def groups(self, start: int, stop: int) -> np.ndarray:
        """The group of each object from `start` to `stop`. Only `MarkedDummies` has more than one."""
        return np.zeros(stop - start, int)

    def between(self, start: int, stop: int) -> np.ndarray:
        """The records of the objects from `start` to `stop`."""
        objects = np.zeros(stop - start, self._dtype)
        index = np.arange(start, stop)
        for name, count in self._category_counts.items():
            index, objects[name] = np.divmod(index, count)
        return self._spread(objects, index, np.full(len(self._ranges), 0.5))

    def _spread(self, objects: np.ndarray, index: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Fill in the continuous fields from each object's index in the sequence, shifted along each axis."""
        for axis, (name, (low, high)) in enumerate(self._ranges.items()):
            turns = shifts[axis] + index * self._phi ** -(axis + 1)
            objects[name] = low + (high - low) * (turns - np.floor(turns))
        for name, quantiles in self._quantiles.items():
            objects[name] = quantiles[(objects[name] * len(quantiles)).astype(int)]
        return objects


class MarkedDummies(Dummies):
    """Dummy points that take turns to carry the marks of the observed objects.

    Objects with equal marks form a *group*. Each group's positions are the sequence under its own shift.

    Attributes:
        firsts: the index of the first observed object of each group.
        sizes: the number of observed objects in each group.
    """

    def __init__(self, kind: ObjectType, bounds: Bounds, objects: np.ndarray) -> None:
        super().__init__(Point(dimensions=len(bounds) // 2), bounds)
        marks = np.column_stack([objects[name] for name in kind.marks()])
        _, self.firsts, groups, self.sizes = np.unique(
            marks, return_index=True, return_inverse=True, return_counts=True, axis=0
        )
        self._objects = objects
        self._groups = groups.ravel()
        self._ranks = np.argsort(np.argsort(self._groups, kind="stable"))
        self._shifts = np.random.default_rng(0).random((len(self._ranges), len(self.sizes)))

    @property
    def strata(self) -> int:
        return len(self._objects)

    @property
    def rate(self) -> float:
        return super().rate if len(self.sizes) <= MOST_STRATA else 0.5

    def groups(self, start: int, stop: int) -> np.ndarray:
        return self._groups[np.arange(start, stop) % self.strata]

    def between(self, start: int, stop: int) -> np.ndarray:
        turn, owners = np.divmod(np.arange(start, stop), self.strata)
        groups = self._groups[owners]
        index = turn * self.sizes[groups] + self._ranks[owners]
        return self._spread(self._objects[owners], index, self._shifts[:, groups])
