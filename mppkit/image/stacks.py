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
    """The part of a stack that is to be read.

    Attributes:
        at: An index on every axis. It is 0 on those that are read whole.
        depth: The number of the axis that is z, if a volume is read.
        band: The channel that is still to be picked from a plane's colours.
        plane: The z and t of the chosen plane.
    """

    at: list[int]
    depth: int | None
    band: int | None
    plane: tuple[int, int]


def select(name: str, axes: str, shape: Sequence[int], choice: Choice) -> Selection:
    """Turn the user's page and channel into an index on each axis of a stack."""
    depth = depth_axis(axes, shape, choice)
    if choice.dimensions == 3 and depth is None:
        raise InputError(f"{name}: is a single plane, but the model needs a volume, such as a z-stack")
    at = [0] * len(axes)
    paging = [i for i, axis in enumerate(axes) if axis not in "YXSC" and i != depth]
    page = choose(name, "page", math.prod(shape[i] for i in paging), choice.page)
    for i in reversed(paging):
        page, at[i] = divmod(page, shape[i])
    band = choice.channel
    channel_axis = axes.find("C")
    if channel_axis >= 0 and shape[channel_axis] > 1:
        at[channel_axis] = choose(name, "channel", shape[channel_axis], band)
        band = None
    place = dict(zip(axes, at, strict=True))
    return Selection(at, depth, band, (place.get("Z", 0), place.get("T", 0)))


def depth_axis(axes: str, shape: Sequence[int], choice: Choice) -> int | None:
    """The number of the axis to read as z, or None to read a plane.

    It is the axis called Z, or else the last unnamed one, or else time. Unless a volume is asked for, only a
    plain z-stack counts as one.
    """
    paging = [i for i, axis in enumerate(axes) if axis not in "YXSC" and shape[i] > 1]
    spatial = [i for i in paging if axes[i] == "Z"] or [i for i in paging if axes[i] == "Q"]
    if choice.dimensions == 3:
        return max(spatial or [i for i in paging if axes[i] == "T"], default=None)
    is_plain = choice.dimensions is None and choice.page is None and len(paging) == len(spatial) == 1
    return spatial[0] if is_plain else None


def page_count(axes: str, shape: Sequence[int], choice: Choice) -> int:
    """The number of planes or volumes among which `page` chooses."""
    depth = depth_axis(axes, shape, choice)
    return math.prod(size for i, size in enumerate(shape) if axes[i] not in "YXSC" and i != depth)


def locate(name: str, counts: Sequence[int], page: int | None) -> tuple[int, int | None]:
    """Pages count on through a file's stacks. Returns the stack, and the page within it if it has several."""
    page = choose(name, "page", sum(counts), page)
    which = bisect.bisect_right(list(itertools.accumulate(counts)), page)
    if counts[which] > 1:
        return which, page - sum(counts[:which])
    return which, None


def choose(name: str, what: str, count: int, chosen: int | None) -> int:
    """The index of the page or channel to read. Where there are several, the user must say which."""
    if chosen is None and count > 1:
        error = Unchosen(f"{name}: has {count} {what}s; choose one with --{what} (0 to {count - 1})")
        error.what = what
        error.count = count
        raise error
    if chosen is not None and not 0 <= chosen < count:
        raise InputError(f"{name}: --{what} {chosen} is out of range (0 to {count - 1})")
    return chosen or 0
