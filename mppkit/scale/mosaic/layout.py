"""Where the tiles lie, and the order in which they are solved."""

import math
import operator
from collections.abc import Mapping, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from mppkit.parts import Bounds

At = tuple[int, ...]
"""A tile's place among the tiles, along [z, [y,]] x."""
ALIGNMENT = 16
"""Tiles are read from multiples of this, so that image pyramids line up from one to the next."""


class Box(NamedTuple):
    """The pixels from `start` up to, but without, `stop`. Both are indices, along [z, [y,]] x."""

    start: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def of(cls, start: Any, stop: Any) -> "Box":
        return cls(tuple(map(int, start)), tuple(map(int, stop)))

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start, self.stop))

    @property
    def bounds(self) -> Bounds:
        return tuple(end - 0.5 for ends in zip(self.corner, self.stop[::-1], strict=True) for end in ends)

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
        """Wider on every side, as far as an image of this shape goes."""
        wider = Box.of(np.subtract(self.start, math.ceil(margin)), np.add(self.stop, math.ceil(margin)))
        return wider if shape is None else wider & Box((0,) * len(shape), shape)

    def aligned(self) -> "Box":
        return Box.of((first - first % ALIGNMENT for first in self.start), self.stop)

    def within(self, outer: "Box") -> "Box":
        """In the coordinates of a crop."""
        return Box.of(*(np.subtract(end, outer.start) for end in self))

    def holds(self, objects: Mapping[str, Any] | Any) -> np.ndarray:
        """Which objects lie here. Boxes that touch share none."""
        ranges = zip("xyz", self.bounds[::2], self.bounds[1::2], strict=False)
        return np.all([(low <= objects[axis]) & (objects[axis] < high) for axis, low, high in ranges], axis=0)


def boxes(cuts: Sequence[Sequence[int]]) -> dict[At, Box]:
    """Those between the cuts along each axis."""
    spans = [list(enumerate(pairwise(along))) for along in cuts]
    pieces = (zip(*piece, strict=True) for piece in product(*spans))
    return {at: Box.of(*zip(*ends, strict=True)) for at, ends in pieces}


def grid(shape: tuple[int, ...], side: int) -> dict[At, Box]:
    """Boxes of about this side that cover an image. None is a sliver."""
    return boxes(
        [np.linspace(0, size, max(round(size / side), 1) + 1).astype(int).tolist() for size in shape]
    )


def rounds(tiles: Mapping[At, Box]) -> list[list[At]]:
    """Sets of tiles. No two of one set touch, so they can be solved at the same time."""
    parities = product((0, 1), repeat=len(next(iter(tiles))))
    return [[at for at in tiles if tuple(k % 2 for k in at) == parity] for parity in parities]


def around(at: At, tiles: Mapping[At, Any]) -> list[At]:
    """A tile and those that touch it."""
    return [near for near in product(*(range(k - 1, k + 2) for k in at)) if near in tiles]
