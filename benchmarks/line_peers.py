"""Line detectors without a point process, and the cross-validation that chooses their thresholds."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

import mppkit as mpp
from benchmarks.common import timed
from mppkit.models.segments.evidence import evidence_of
from mppkit.scoring import Counts, boundary_counts

TOLERANCE = 2
FOLDS = 4
Pairs = Sequence[tuple[np.ndarray, np.ndarray]]


def cross_validated(table: Sequence[Sequence[Counts]]) -> float:
    """The pooled F when each fold of the images (columns) gets the setting (row) that suits the others."""
    held_out = Counts()
    for fold in range(FOLDS):
        best = max(
            table, key=lambda row: sum((c for k, c in enumerate(row) if k % FOLDS != fold), Counts()).f
        )
        held_out = sum(best[fold::FOLDS], held_out)
    return held_out.f


def crests(model: str, image: np.ndarray) -> np.ndarray:
    """A model's own evidence at its best direction, where that is a maximum across the line."""
    values = evidence_of(mpp.Scene(mpp.load_model(model), image))[1].values
    best, angle = values.max(axis=2), values.argmax(axis=2) * np.pi / values.shape[2]
    across = np.array([np.cos(angle), -np.sin(angle)])
    sides = [ndimage.map_coordinates(best, np.indices(best.shape) + s * across, order=1) for s in (-1, 1)]
    return best * (best >= np.maximum(*sides))


def large_pieces(mask: np.ndarray, seeds: np.ndarray, smallest: int) -> np.ndarray:
    """The pieces of a mask, joined across one-pixel gaps, that hold a seed and at least `smallest` pixels."""
    labels = ndimage.label(ndimage.maximum_filter(mask, 2), np.ones((3, 3)))[0] * mask
    kept = (np.bincount(labels.ravel()) >= smallest) & (np.bincount(labels.ravel(), seeds.ravel()) > 0)
    return kept[labels] & mask


def thresholded(
    pairs: Pairs,
    respond: Callable[[np.ndarray], np.ndarray],
    lows: Sequence[float],
    rises: Sequence[float] = (1,),
    sizes: Sequence[int] = (0,),
) -> tuple[float, float]:
    """Cross-validated F of hysteresis from `low` to `rise` x `low`, and the response's CPU seconds."""
    responses, seconds = timed(lambda: [respond(image) for image, _ in pairs])
    table = [
        [
            boundary_counts(large_pieces(response > low, response > rise * low, size), truth, TOLERANCE)
            for response, (_, truth) in zip(responses, pairs, strict=True)
        ]
        for low, rise, size in itertools.product(lows, rises, sizes)
    ]
    return cross_validated(table), seconds / len(pairs)
