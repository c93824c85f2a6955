"""Choosing a few of many."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def evenly(items: Sequence[T], most: int | None) -> list[T]:
    """Choose at most `most` of the items, evenly spaced and always including the last.

    >>> evenly(range(10), 4)
    [0, 3, 6, 9]
    """
    if most is None or len(items) <= most:
        return list(items)
    last_first = np.linspace(len(items) - 1, 0, most).round().astype(int)
    return [items[k] for k in last_first[::-1]]
