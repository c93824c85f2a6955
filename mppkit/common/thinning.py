"""Choosing a few of many."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def evenly(items: Sequence[T], most: int | None) -> list[T]:
    """At most `most` of the items, from all along them and ending with the last.

    >>> evenly(range(10), 4)
    [0, 3, 6, 9]
    """
    if most is None or len(items) <= most:
        return list(items)
    return [items[k] for k in np.linspace(len(items) - 1, 0, most).round().astype(int)[::-1]]
