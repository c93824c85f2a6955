"""Compiled: the gradient and the curvature of a signal's log likelihood in the coordinates of a few objects.

A kernel first asks for SCORES, which finds each point's score and weight. It then asks for one SLOPE after
another. Each is an object's own signal or, for a nudged copy of that object, the derivative of that signal.
Their weighted products add up in `move.scratch`, so several observations give one Gauss-Newton step.
"""

import math
from collections.abc import Callable

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import unpack
from mppkit.engine.entries import GRADIENT
from mppkit.engine.move import Move
from mppkit.observations.data import Triple
from mppkit.observations.layouts import centre_of
from mppkit.observations.trial import Scoring, trial_of
from mppkit.parts.record import ObjectRecord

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

    def find_scores(move: Move, part: Bundle) -> float:
        """Set the scores and weights of the points on trial. Return NaN if they are too many."""
        trial = trial_of(move, part)
        typical = part.typical[0]
        step = SMALL_SHARE * abs(value(part, typical, centre_of(typical)))
        trial.n_slopes = 0
        trial.size = linearise(trial, part, step)
        return 0.0 if trial.size <= len(trial.scores) else math.nan

    return find_scores


def slope_adder(add: Callable, reach_of: Callable, scoring: Scoring) -> Callable:
    as_seen = scoring.as_seen

    def add_slope(move: Move, part: Bundle) -> float:
        """Add the slope of the object `move.target`.

        If `move.value` is not 0, the object is a copy of the last one for which it was, nudged by that much.
        """
        trial = trial_of(move, part)
        nudge = move.value
        size = trial.size
        slopes = trial.slopes
        row = trial.n_slopes
        if size == 0:
            return 0.0
        if not nudge:
            trial.unnudged_slot = move.target
            trial.unnudged_row = row
        a = move.objects[move.target]
        unnudged = move.objects[trial.unnudged_slot]
        image = trial.mean
        for k in range(size):
            image[k] = 0.0
        reach = _inner_reach(a, unnudged, reach_of(part, unnudged))
        add(trial, part, unpack(part.arguments), a, reach, 1.0, True)

        seen = as_seen(trial, part)
        weighted = trial.losses
        weights = trial.weights
        first = row * size
        first_unnudged = trial.unnudged_row * size
        factor = 1.0 / nudge if nudge else 1.0
        if nudge:
            for k in range(size):
                seen[k] -= slopes[first_unnudged + k]
        for k in range(size):
            slope = factor * seen[k]
            slopes[first + k] = slope
            weighted[k] = slope * weights[k]
        for other in range(row + 1):
            move.scratch[row, other] += _dot(slopes, other * size, weighted, size)
        move.scratch[GRADIENT, row] += _dot(slopes, first, trial.scores, size)
        trial.n_slopes += 1
        return 0.0

    return add_slope


def _inner_reach(a: ObjectRecord, unnudged: ObjectRecord, reach: Triple) -> Triple:
    """Return a reach that keeps a nudged object to the points that are on trial."""
    here, there = centre_of(a), centre_of(unnudged)
    return (
        INNER * reach[0] - 2 * abs(here[0] - there[0]),
        INNER * reach[1] - 2 * abs(here[1] - there[1]),
        INNER * reach[2] - 2 * abs(here[2] - there[2]),
    )
