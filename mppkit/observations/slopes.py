"""Compiled: the gradient and the curvature of a signal's log likelihood in the coordinates of a few objects.

A kernel first asks for SCORES, which finds each point's score and weight. It then asks for one SLOPE after
another. Each is an object's own signal or, for a nudged copy of that object, the derivative of that signal.
Their weighted products add up in `move.scratch`, so several observations give one Gauss-Newton step.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mppkit.compiler.primitives import unpack
from mppkit.engine.entries import GRADIENT
from mppkit.observations.layouts import centre_of
from mppkit.observations.trial import Scoring, trial_of

UNSIGNED_INDICES = True
SMALL_SHARE = 1e-3  # of a typical object's peak
INNER = 0.9973  # of a reach, so that a round one does not end on a pixel, which a nudge would then lose


def _dot(rows: np.ndarray, first: int, other: np.ndarray, size: int) -> float:
    total = 0.0
    for k in range(size):
        total += rows[first + k] * other[k]
    return total


_dot.sums_in_any_order = True  # type: ignore[attr-defined]


def score_finder(value: Callable, scoring: Scoring) -> Callable:
    linearise = scoring.linearise

    def find_scores(move: Any, part: Any) -> float:
        """Of the points on trial. NaN if they are too many."""
        trial, typical = trial_of(move, part), part.typical[0]
        step = SMALL_SHARE * abs(value(part, typical, centre_of(typical)))
        trial.n_slopes, trial.size = 0, linearise(trial, part, step)
        return 0.0 if trial.size <= len(trial.scores) else math.nan

    return find_scores


def slope_adder(add: Callable, reach_of: Callable, scoring: Scoring) -> Callable:
    as_seen = scoring.as_seen

    def add_slope(move: Any, part: Any) -> float:
        """Of the object `move.target`, which was nudged by `move.value` from the last for which that is 0."""
        trial, nudge = trial_of(move, part), move.value
        size, slopes, row = trial.size, trial.slopes, trial.n_slopes
        if size == 0:
            return 0.0
        if not nudge:
            trial.unnudged_slot, trial.unnudged_row = move.target, row
        a, unnudged = move.objects[move.target], move.objects[trial.unnudged_slot]
        image = trial.mean
        for k in range(size):
            image[k] = 0.0
        add(
            trial,
            part,
            unpack(part.arguments),
            a,
            _inner_reach(a, unnudged, reach_of(part, unnudged)),
            1.0,
            True,
        )

        seen, weighted, weights = as_seen(trial, part), trial.losses, trial.weights
        first, first_unnudged = row * size, trial.unnudged_row * size
        factor = 1.0 / nudge if nudge else 1.0
        for k in range(size if nudge else 0):
            seen[k] -= slopes[first_unnudged + k]
        for k in range(size):
            slopes[first + k] = slope = factor * seen[k]
            weighted[k] = slope * weights[k]
        for other in range(row + 1):
            move.scratch[row, other] += _dot(slopes, other * size, weighted, size)
        move.scratch[GRADIENT, row] += _dot(slopes, first, trial.scores, size)
        trial.n_slopes += 1
        return 0.0

    return add_slope


def _inner_reach(a: Any, unnudged: Any, reach: tuple[float, float, float]) -> tuple[float, float, float]:
    """One that keeps a nudged object to the points that are on trial."""
    here, there = centre_of(a), centre_of(unnudged)
    return (
        INNER * reach[0] - 2 * abs(here[0] - there[0]),
        INNER * reach[1] - 2 * abs(here[1] - there[1]),
        INNER * reach[2] - 2 * abs(here[2] - there[2]),
    )
