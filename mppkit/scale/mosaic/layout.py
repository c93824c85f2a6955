"""Where the tiles lie, and the order in which they are solved."""

import math
import operator
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import pairwise, product
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from mppkit.parts import Bounds
from mppkit.scale.pieces import At

if TYPE_CHECKING:
    import pandas as pd

Table = TypeVar("Table", np.ndarray, "pd.DataFrame")

ALIGNMENT = 16
"""Tiles are read from multiples of this, so that image pyramids line up from one to the next."""


class Box(NamedTuple):
    """The pixels from `start` up to, but without, `stop`. Both are indices, along [z, [y,]] x."""

    start: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def of(cls, start: Iterable[int], stop: Iterable[int]) -> "Box":
        """Make a box of plain integers from arrays or other iterables."""
        return cls(tuple(map(int, start)), tuple(map(int, stop)))

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start, self.stop))

    @property
    def bounds(self) -> Bounds:
        """The outer edges of its pixels, x first. Pixel centres are integers."""
        edges = []
        for first, beyond in zip(self.start[::-1], self.stop[::-1], strict=True):
            edges += [first - 0.5, beyond - 0.5]
        return tuple(edges)

    @property
    def corner(self) -> tuple[int, ...]:
        """The first pixel's coordinates, x first."""
        return self.start[::-1]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(operator.sub, self.stop, self.start))

    @property
    def area(self) -> int:
        return math.prod(self.shape)

    def __and__(self, other: "Box") -> "Box":
        return Box.of(map(max, self.start, other.start), map(min, self.stop, other.stop))

    def grown(self, margin: float, shape: tuple[int, ...] | None = None) -> "Box":
        """The box widened on every side, but not beyond an image of this shape."""
        wider = Box.of(np.subtract(self.start, math.ceil(margin)), np.add(self.stop, math.ceil(margin)))
        return wider if shape is None else wider & Box((0,) * len(shape), shape)

    def aligned(self) -> "Box":
        """The box widened so that it starts at a multiple of `ALIGNMENT`."""
        return Box.of((first - first % ALIGNMENT for first in self.start), self.stop)

    def within(self, outer: "Box") -> "Box":
        """The same box in the coordinates of a crop."""
        return Box.of(np.subtract(self.start, outer.start), np.subtract(self.stop, outer.start))

    def holds(self, objects: "np.ndarray | pd.DataFrame | Mapping[str, np.ndarray]") -> np.ndarray:
        """Which objects lie here. Boxes that touch share none."""
        ranges = zip("xyz", self.bounds[::2], self.bounds[1::2], strict=False)
        return np.all([(low <= objects[axis]) & (objects[axis] < high) for axis, low, high in ranges], axis=0)


def boxes(cuts: Sequence[Sequence[int]]) -> dict[At, Box]:
    """The boxes between the given cuts along each axis, by their places."""
    spans = [list(pairwise(along)) for along in cuts]
    found = {}
    for at in product(*(range(len(along)) for along in spans)):
        start, stop = zip(*(along[k] for along, k in zip(spans, at, strict=True)), strict=True)
        found[at] = Box.of(start, stop)
    return found


def grid(shape: tuple[int, ...], side: int) -> dict[At, Box]:
    """Boxes of about this side that cover an image. None is a sliver."""
    cuts = []
    for size in shape:
        count = max(round(size / side), 1)
        cuts.append(np.linspace(0, size, count + 1).astype(int).tolist())
    return boxes(cuts)


def rounds(tiles: Mapping[At, Box]) -> list[list[At]]:
    """Sets of tiles. No two of one set touch, so they can be solved at the same time."""
    parities = product((0, 1), repeat=len(next(iter(tiles))))
    return [[at for at in tiles if tuple(k % 2 for k in at) == parity] for parity in parities]


def around(at: At, tiles: Container[At]) -> list[At]:
    """A tile and those that touch it."""
    return [near for near in product(*(range(k - 1, k + 2) for k in at)) if near in tiles]


def shifted(objects: Table, corner: Sequence[int], sign: int = 1) -> Table:
    """A copy of the objects, moved from a crop's coordinates to the whole image's, or back with sign -1."""
    moved = objects.copy()
    for axis, shift in zip("xyz", corner, strict=False):
        moved[axis] += sign * shift
    return moved
