"""An adaptive histogram of the marks, which a fitted model simulates them from."""

import heapq
import itertools
import math
from collections.abc import Iterable

import numpy as np

from mppkit.objects import ObjectType
from mppkit.space import Categorical, Distribution, ends
from mppkit.terms.mark_law import MarkLaw, reference_share

MOST_BOXES = 48  # besides one for each category
POINTS_PER_BOX = 8
LEAST_SPREAD = 1e-3

Bin = tuple[np.ndarray, np.ndarray]
"""A box, with a row (low, high) for each mark, and the indices of the objects in it."""


def histogram(kind: ObjectType, objects: np.ndarray, masses: np.ndarray, count: int) -> MarkLaw:
    """The joint histogram of the objects' marks, each with its mass. `count` points were observed in all."""
    marks = {name: mark for name, mark in kind.marks().items() if np.ptp(ends(mark)) > 0}
    values = np.column_stack([objects[name] for name in marks]).astype(float)

    # The first box encloses the marks with a margin, within their supports.
    supports = np.array(
        [mark.support() if isinstance(mark, Distribution) else ends(mark) for mark in marks.values()]
    )
    least_margins = [1e-4 * np.ptp(ends(mark)) for mark in marks.values()]
    margins = np.maximum(np.ptp(values, axis=0) / count, least_margins)
    root = np.column_stack([values.min(0) - margins, values.max(0) + margins])
    root = np.clip(root, supports[:, :1], supports[:, 1:])

    is_category = np.array([isinstance(mark, Categorical) for mark in marks.values()])
    n_splits = min(count // POINTS_PER_BOX, MOST_BOXES)
    bins = _refined(_by_category(values, root, is_category), values, np.ptp(root, axis=1), n_splits)
    boxes = []
    for box, members in sorted(bins, key=lambda item: item[0][:, 0].tolist()):
        density = masses[members].sum() / reference_share(marks.values(), box)
        boxes.append((*box.ravel().tolist(), float(f"{density:.5g}")))
    return MarkLaw(marks=tuple(marks), boxes=boxes)


def _by_category(values: np.ndarray, root: np.ndarray, is_category: np.ndarray) -> list[Bin]:
    """One bin for each combination of categories that occurs."""
    combinations, index = np.unique(np.where(is_category, values, 0), axis=0, return_inverse=True)
    bins = []
    for k, combination in enumerate(combinations):
        box = np.where(is_category[:, None], combination[:, None], root)
        bins.append((box, np.flatnonzero(index.ravel() == k)))
    return bins


def _refined(bins: list[Bin], values: np.ndarray, units: np.ndarray, extra: int) -> list[Bin]:
    """Gain `extra` bins by halving, each time, the one with the largest spread: its count times its width.

    Widths are measured in the `units` of each mark. Empty bins are dropped.
    """
    heap: list[tuple[float, int, np.ndarray, np.ndarray]] = []
    tie_breaker = itertools.count()

    def push(new_bins: Iterable[Bin]) -> None:
        for box, members in new_bins:
            if len(members):
                spread = len(members) * (np.ptp(box, axis=1) / units).max()
                heapq.heappush(heap, (-spread, next(tie_breaker), box, members))

    push(bins)
    wanted = len(heap) + extra
    while len(heap) < wanted and -heap[0][0] > LEAST_SPREAD:
        _, _, box, members = heapq.heappop(heap)
        axis = (np.ptp(box, axis=1) / units).argmax()
        digits = 2 - math.floor(math.log10(np.ptp(box[axis])))  # few, to keep the model file short
        middle = round(box[axis].mean(), digits)
        lower, upper = box.copy(), box.copy()
        lower[axis, 1] = upper[axis, 0] = middle
        is_lower = values[members, axis] <= middle
        push([(lower, members[is_lower]), (upper, members[~is_lower])])
    return [(box, members) for _, _, box, members in heap]
