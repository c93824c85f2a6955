"""Instance scores: objects of two label images matched by intersection over union."""

import numpy as np

from mppkit.errors import InputError
from mppkit.scoring.counts import Counts, one_to_one


def instance_counts(found: np.ndarray, truth: np.ndarray, iou: float = 0.5) -> Counts:
    """Match the objects of two label images one to one, by their intersection over union.

    Args:
        found: the label image of the result, in which 0 is the background.
        truth: the true label image.
        iou: the least intersection over union of a match.

    Returns:
        The counts of objects.

    Example:
        >>> instance_counts(np.array([[1, 1, 0, 2]]), np.array([[5, 5, 5, 0]]))
        Counts(correct=1, found=2, recalled=1, true=1)
    """
    if found.shape != truth.shape:
        raise InputError(f"the result has shape {found.shape} but the truth has shape {truth.shape}")
    if not 0 < iou <= 1:
        raise InputError(f"iou must be above 0 and at most 1, not {iou}")
    found_ids, found_areas = np.unique(found[found != 0], return_counts=True)
    true_ids, true_areas = np.unique(truth[truth != 0], return_counts=True)
    both = (found != 0) & (truth != 0)
    found_at_pixel = np.searchsorted(found_ids, found[both])
    true_at_pixel = np.searchsorted(true_ids, truth[both])
    pairs, intersections = np.unique(found_at_pixel * len(true_ids) + true_at_pixel, return_counts=True)
    rows, columns = np.divmod(pairs, max(len(true_ids), 1))
    unions = found_areas[rows] + true_areas[columns] - intersections
    close = intersections / unions >= iou
    return one_to_one(rows[close], columns[close], len(found_ids), len(true_ids))
