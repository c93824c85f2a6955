"""Instance scores: objects of two label images matched by intersection over union."""

import numpy as np

from mppkit.errors import InputError
from mppkit.scoring.counts import Counts, one_to_one


def instance_counts(found: np.ndarray, truth: np.ndarray, iou: float = 0.5) -> Counts:
    """Match the objects of two label images (0 is background) one to one, from an overlap of ``iou``."""
    if found.shape != truth.shape:
        raise InputError(f"the result has shape {found.shape} but the truth has shape {truth.shape}")
    if not 0 < iou <= 1:
        raise InputError(f"iou must be above 0 and at most 1, not {iou}")
    found_ids, found_areas = np.unique(found[found != 0], return_counts=True)
    true_ids, true_areas = np.unique(truth[truth != 0], return_counts=True)
    both = (found != 0) & (truth != 0)
    codes = np.searchsorted(found_ids, found[both]) * len(true_ids) + np.searchsorted(true_ids, truth[both])
    pairs, shared = np.unique(codes, return_counts=True)
    rows, columns = np.divmod(pairs, max(len(true_ids), 1))
    close = shared / (found_areas[rows] + true_areas[columns] - shared) >= iou
    return one_to_one(rows[close], columns[close], len(found_ids), len(true_ids))
