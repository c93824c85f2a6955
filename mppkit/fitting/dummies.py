"""Evenly spread trial objects, over which a fit integrates."""

import math

import numpy as np

from mppkit.objects import ObjectType
from mppkit.parts import Bounds
from mppkit.parts.view import ranges_of
from mppkit.space import Categorical, ends

CHUNK = 2**14  # rows of statistics that stay in the processor's cache
MOST_STRATA = 100


class Dummies:
    """An endless low-discrepancy sequence of objects, any stretch of which covers the space evenly.

    Categories take turns. Along the other axes, object i is at the fractional part of i / phi^axis, with phi
    the root of phi^(axes + 1) = phi + 1: the golden ratio's analogue.
    """

    def __init__(self, kind: ObjectType, bounds: Bounds) -> None:
        self._dtype = kind.dtype
        self._counts: dict[str, int] = {}
        self._axes = ranges_of(bounds)
        for name, mark in kind.marks().items():
            if isinstance(mark, Categorical) and self.strata * mark.count <= MOST_STRATA:
                self._counts[name] = mark.count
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

    def between(self, start: int, stop: int) -> np.ndarray:
        objects, index = np.zeros(stop - start, self._dtype), np.arange(start, stop)
        for name, count in self._counts.items():
            index, objects[name] = np.divmod(index, count)
        for axis, (name, (low, high)) in enumerate(self._axes.items(), 1):
            turns = 0.5 + index * self._phi**-axis
            objects[name] = low + (high - low) * (turns - np.floor(turns))
        return objects
