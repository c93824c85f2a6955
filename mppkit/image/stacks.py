"""Which part of a stack is meant. Y and X span a plane, S holds its colours and C separate channels.

R counts the positions of a stage, and Q anything else.
"""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from mppkit.errors import InputError


class Unchosen(InputError):
    """There are `count` pages or channels, and the user has not said which."""

    what: str
    count: int


class Choice(NamedTuple):
    """What the user asked for. With `dimensions` None, the data say how many axes they have."""

    page: int | None = None
    channel: int | None = None
    dimensions: int | None = 2


class Selection(NamedTuple):
    """An index on every axis (0 on those read whole), the one that is z, and the band still to pick."""

    at: list[int]
    depth: int | None
    band: int | None
    plane: tuple[int, int]


def select(name: str, axes: str, shape: Sequence[int], choice: Choice) -> Selection:
    at, depth, band = [0] * len(axes), depth_axis(axes, shape, choice), choice.channel
    if choice.dimensions == 3 and depth is None:
        raise InputError(f"{name}: is a single plane, but the model needs a volume, such as a z-stack")
    paging = [i for i, axis in enumerate(axes) if axis not in "YXSC" and i != depth]
    page = choose(name, "page", math.prod(shape[i] for i in paging), choice.page)
    for i in reversed(paging):
        page, at[i] = divmod(page, shape[i])
    if "C" in axes and shape[axes.index("C")] > 1:
        at[axes.index("C")], band = choose(name, "channel", shape[axes.index("C")], band), None
    place = dict(zip(axes, at, strict=True))
    return Selection(at, depth, band, (place.get("Z", 0), place.get("T", 0)))


def depth_axis(axes: str, shape: Sequence[int], choice: Choice) -> int | None:
    """The axis called Z, or else the last unnamed one, or time. Unasked, only a plain z-stack is a volume."""
    paging = [i for i, axis in enumerate(axes) if axis not in "YXSC" and shape[i] > 1]
    spatial = [i for i in paging if axes[i] == "Z"] or [i for i in paging if axes[i] == "Q"]
    if choice.dimensions == 3:
        return max(spatial or [i for i in paging if axes[i] == "T"], default=None)
    is_plain = choice.dimensions is None and choice.page is None and len(paging) == len(spatial) == 1
    return spatial[0] if is_plain else None


def page_count(axes: str, shape: Sequence[int], choice: Choice) -> int:
    depth = depth_axis(axes, shape, choice)
    return math.prod(size for i, size in enumerate(shape) if axes[i] not in "YXSC" and i != depth)


def locate(name: str, counts: Sequence[int], page: int | None) -> tuple[int, int | None]:
    """Pages count on through a file's stacks. Returns the stack, and the page within it if it has several."""
    page = choose(name, "page", sum(counts), page)
    which = bisect.bisect_right(list(itertools.accumulate(counts)), page)
    return which, page - sum(counts[:which]) if counts[which] > 1 else None


def choose(name: str, what: str, count: int, chosen: int | None) -> int:
    """The index of the page or channel to read. Where there are several, the user must say which."""
    if chosen is None and count > 1:
        error = Unchosen(f"{name}: has {count} {what}s; choose one with --{what} (0 to {count - 1})")
        error.what, error.count = what, count
        raise error
    if chosen is not None and not 0 <= chosen < count:
        raise InputError(f"{name}: --{what} {chosen} is out of range (0 to {count - 1})")
    return chosen or 0
