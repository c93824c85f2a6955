"""Evenly spread trial objects, over which a fit integrates."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from mppkit.objects import ObjectType, Point
from mppkit.parts import Bounds
from mppkit.parts.view import ranges_of
from mppkit.space import Categorical, Distribution, ends, is_flat

CHUNK = 2**14  # rows of statistics that stay in the processor's cache
MOST_STRATA = 100
LAW_DRAWS = 2**18  # which stand for the quantiles of a mark's distribution


@lru_cache(maxsize=16)
def _sorted_draws(law: Distribution) -> np.ndarray:
    return np.sort(law.sample(np.random.default_rng(0), LAW_DRAWS))


class Dummies:
    """An endless low-discrepancy sequence of objects, any stretch of which covers the space evenly.

    Categories take turns. Along the other axes, object i is at the fractional part of i / phi^axis, with phi
    the root of phi^(axes + 1) = phi + 1: the golden ratio's analogue.
    """

    def __init__(self, kind: ObjectType, bounds: Bounds) -> None:
        self._dtype = kind.record_layout.dtype
        self._counts: dict[str, int] = {}
        self._axes, self._laws = ranges_of(bounds), dict[str, np.ndarray]()
        for name, mark in kind.marks().items():
            if isinstance(mark, Categorical) and self.strata * mark.count <= MOST_STRATA:
                self._counts[name] = mark.count
            elif isinstance(mark, Distribution) and not is_flat(mark):
                self._axes[name], self._laws[name] = (0, 1), _sorted_draws(mark)
            else:
                self._axes[name] = ends(mark)
        self._phi = 2.0
        for _ in range(50):
            self._phi = (1 + self._phi) ** (1 / (len(self._axes) + 1))

    @property
    def strata(self) -> int:
        """The number of objects after which the categories repeat."""
        return math.prod(self._counts.values())

    @property
    def rate(self) -> float:
        """With N objects, the error in integrating a function that has jumps falls as N^-rate."""
        return 0.5 + 0.5 / sum(high > low for low, high in self._axes.values())

    def groups(self, start: int, stop: int) -> np.ndarray:
        return np.zeros(stop - start, int)

    def between(self, start: int, stop: int) -> np.ndarray:
        objects, index = np.zeros(stop - start, self._dtype), np.arange(start, stop)
        for name, count in self._counts.items():
            index, objects[name] = np.divmod(index, count)
        return self._spread(objects, index, [0.5] * len(self._axes))

    def _spread(self, objects: np.ndarray, index: np.ndarray, shifts: Any) -> np.ndarray:
        for axis, (name, (low, high)) in enumerate(self._axes.items()):
            turns = shifts[axis] + index * self._phi ** -(axis + 1)
            objects[name] = low + (high - low) * (turns - np.floor(turns))
        for name, draws in self._laws.items():
            objects[name] = draws[(objects[name] * len(draws)).astype(int)]
        return objects


class MarkedDummies(Dummies):
    """Trial objects that take turns to bear the marks of some objects. Equal marks make a *group*.

    Each group's positions are the sequence under a shift of its own.
    """

    def __init__(self, kind: ObjectType, bounds: Bounds, objects: np.ndarray) -> None:
        super().__init__(Point(dimensions=len(bounds) // 2), bounds)
        marks = np.column_stack([objects[name] for name in kind.marks()])
        _, self.firsts, groups, self.sizes = np.unique(marks, True, True, True, axis=0)
        self._objects, self._groups = objects, groups.ravel()
        self._ranks = np.argsort(np.argsort(self._groups, kind="stable"))
        self._shifts = np.random.default_rng(0).random((len(self._axes), len(self.sizes)))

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
