"""Where the tiles lie, and the order in which they are solved."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mppkit.parts import Bounds

At = tuple[int, int]
"""A tile's row and column."""
ALIGNMENT = 16
"""Tiles are read from multiples of this, so that image pyramids line up from one to the next."""


class Box(NamedTuple):
    """The pixels from row `top` and column `left` up to, but without, `bottom` and `right`."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def bounds(self) -> Bounds:
        return self.left - 0.5, self.right - 0.5, self.top - 0.5, self.bottom - 0.5

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return math.prod(self.shape)

    def __and__(self, other: "Box") -> "Box":
        return Box(
            max(self.top, other.top),
            min(self.bottom, other.bottom),
            max(self.left, other.left),
            min(self.right, other.right),
        )

    def grown(self, margin: float, shape: tuple[int, int]) -> "Box":
        """Wider on every side, as far as the image goes."""
        n = math.ceil(margin)
        return Box(
            max(self.top - n, 0),
            min(self.bottom + n, shape[0]),
            max(self.left - n, 0),
            min(self.right + n, shape[1]),
        )

    def aligned(self) -> "Box":
        return self._replace(top=self.top - self.top % ALIGNMENT, left=self.left - self.left % ALIGNMENT)

    def within(self, outer: "Box") -> "Box":
        """In the coordinates of a crop."""
        return Box(
            self.top - outer.top, self.bottom - outer.top, self.left - outer.left, self.right - outer.left
        )

    def holds(self, objects: Mapping[str, Any] | Any) -> np.ndarray:
        """Which objects lie here. Boxes that touch share none."""
        xmin, xmax, ymin, ymax = self.bounds
        x, y = np.asarray(objects["x"]), np.asarray(objects["y"])
        return (xmin <= x) & (x < xmax) & (ymin <= y) & (y < ymax)


def grid(shape: tuple[int, int], side: int) -> dict[tuple[int, int], Box]:
    """Boxes of about this side that cover an image, by row and column. None is a sliver."""
    cuts = [np.linspace(0, length, max(round(length / side), 1) + 1).astype(int).tolist() for length in shape]
    return {
        (row, column): Box(*rows, *columns)
        for row, rows in enumerate(pairwise(cuts[0]))
        for column, columns in enumerate(pairwise(cuts[1]))
    }


def rounds(tiles: Mapping[tuple[int, int], Box]) -> list[list[tuple[int, int]]]:
    """Four sets of tiles. No two of one set touch, so they can be solved at the same time."""
    return [[at for at in tiles if (at[0] % 2, at[1] % 2) == parity] for parity in np.ndindex(2, 2)]


def around(at: tuple[int, int], tiles: Mapping[tuple[int, int], Any]) -> list[tuple[int, int]]:
    """A tile and those that touch it."""
    return [near for dy, dx in np.ndindex(3, 3) if (near := (at[0] + dy - 1, at[1] + dx - 1)) in tiles]
