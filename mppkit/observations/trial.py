"""Compiled: changing a signal's mean near some places, on trial and then for good.

A change is tried on a copy of the mean at the runs of points that it reaches, each padded to whole vectors.
`part` holds each point's `observed` value, its `mean` before any link or exposure, and the `log_density` of
the one given the other.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mppkit.compiler.bundle import Bundle, State
from mppkit.compiler.primitives import like, prefetch, unpack
from mppkit.engine.entries import MOST_SLOPES
from mppkit.engine.move import Move
from mppkit.observations.data import Triple
from mppkit.observations.layouts import Layout

UNSIGNED_INDICES = True
LANES = 8  # the numbers in the widest vector
MOST_FITTED = 32_768  # the most data points that a Gauss-Newton step may use
_RUNS = np.dtype([(name, "i8") for name in ("row", "first", "end", "start")], align=True)


def padded(count: int) -> int:
    """Round up to whole vectors, so that a loop needs no slow remainder. Every array has room for that."""
    return (count + LANES - 1) & -LANES


def aligned_zeros(count: int) -> np.ndarray:
    """Return zeros whose address is a multiple of a vector's size."""
    spare = np.zeros(count + LANES)
    start = (-spare.ctypes.data // spare.itemsize) % LANES
    return spare[start : start + count]


def new_trial(n_points: int, n_rows: int, longest: int, **more: object) -> Bundle:
    """Return one thread's scratch space. It could hold every point, but mostly only its start is touched."""
    size = n_points + LANES * n_rows
    fitted = min(size, MOST_FITTED)
    return State(
        # The runs that a move covers, and for each row the index of its run.
        n_runs=0,
        run_of=np.zeros(n_rows, int),
        runs=np.zeros(n_rows, _RUNS),
        # A separable object's profile along each axis.
        factors=aligned_zeros(3 * LANES * (longest // LANES + 4)).reshape(3, -1),
        # The covered points, as the move would leave them.
        mean=aligned_zeros(size),
        log_density=aligned_zeros(size),
        losses=aligned_zeros(size),
        # For a Gauss-Newton step: see slopes.py.
        scores=aligned_zeros(fitted),
        weights=aligned_zeros(fitted),
        slopes=aligned_zeros(MOST_SLOPES * fitted),
        size=0,
        n_slopes=0,
        unnudged_slot=0,
        unnudged_row=0,
        **more,
    )


def trial_of(move: Move, part: Bundle) -> Bundle:
    """Return the trial of the thread that is making this move."""
    return like(part.blank_trial, move.workspace)


def coverer(layout: Layout) -> Callable:
    """Return the function that adds the points of a box to a trial, for this layout."""
    span = layout.span
    strip_of = layout.strip
    run = layout.run

    def cover(trial: Bundle, points: Bundle, centre: Triple, reach: Triple) -> None:
        """Widen each row's run to take in a box."""
        strip = strip_of(points, centre[0], reach[0])
        height = points.shape[1]
        for plane in range(*span(points, 2, centre[2], reach[2])):
            for line in range(*span(points, 1, centre[1], reach[1])):
                row = plane * height + line
                first, end = run(strip, row)
                k = trial.run_of[row]
                if k < trial.n_runs and trial.runs[k].row == row:
                    first, end = min(first, trial.runs[k].first), max(end, trial.runs[k].end)
                else:
                    k = trial.n_runs
                    trial.run_of[row] = k
                    trial.n_runs += 1
                trial.runs[k].row = row
                trial.runs[k].first = first
                trial.runs[k].end = end

    return cover


def copy_out(trial: Bundle, part: Bundle) -> None:
    """Copy the mean of the covered points to the trial."""
    start = 0
    for j in range(trial.n_runs):
        run = trial.runs[j]
        run.start = start
        length = padded(run.end - run.first)
        _copy(part.mean, run.first, trial.mean, start, length)
        start += length
        for point in run.first, (run.first + run.end) >> 1, run.first + length:
            prefetch(part.observed, point)
            prefetch(part.log_density, point)


def copy_back(trial: Bundle, part: Bundle) -> None:
    """Accept the trial: copy its means and log densities back."""
    for j in range(trial.n_runs):
        run = trial.runs[j]
        _copy(trial.mean, run.start, part.mean, run.first, run.end - run.first)
        _copy(trial.log_density, run.start, part.log_density, run.first, run.end - run.first)


def _copy(source: np.ndarray, first: int, target: np.ndarray, start: int, length: int) -> None:
    for k in range(length):
        target[start + k] = source[first + k]


def _no_scores(trial: Bundle, part: Bundle, step: float) -> int:
    return 0


def _as_it_is(trial: Bundle, part: Bundle) -> np.ndarray:
    return trial.mean


class Scoring(NamedTuple):
    """The compiled functions that lead from the mean to the likelihood.

    Attributes:
        density: `density(part, point, observed, mean, noise, linking)` is one point's log density. The last
            two are the unpacked arguments of the noise and of the link.
        copy_out: `copy_out(trial, part)` makes the covered runs ready for changes to be added.
        loss: `loss(trial, part)` is what the log likelihood would lose if the trial were accepted.
        copy_back: `copy_back(trial, part)` accepts the trial.
        evaluate_all: `evaluate_all(trial, part)` sets every log density, and returns their sum.
        linearise: `linearise(trial, part, step)` returns the trial's size. If there is room, it sets the
            trial's `scores` and `weights`: each log density's slope and curvature, over `step` in the mean.
        as_seen: `as_seen(trial, part)` is the signal in `trial.mean`, filtered as the noise is.
    """

    density: Callable
    copy_out: Callable
    loss: Callable
    copy_back: Callable
    evaluate_all: Callable
    linearise: Callable = _no_scores
    as_seen: Callable = _as_it_is


def identity(value: float) -> float:
    return value


def scoring(
    log_density: Callable, log_survival: Callable, link: Callable, has_errors: bool, has_exposures: bool
) -> Scoring:
    """Return the scoring for a noise that is independent from point to point."""
    is_transformed = has_exposures or link is not identity

    def predicted(part: Bundle, point: int, mean: float, link_arguments: tuple) -> float:
        if not is_transformed:
            return mean  # which then holds the pedestal already
        value = link(mean, *link_arguments)
        if has_exposures:
            value *= part.exposures[point]
        return value + part.pedestal

    def rescaled(part: Bundle, point: int, observed: float, value: float) -> float:
        """Divide the residual by the point's error, and return the mean that would leave it."""
        if has_errors:
            return observed + (value - observed) * part.inverse_errors[point]
        return value

    def density(
        part: Bundle, point: int, observed: float, mean: float, noise: tuple, linking: tuple
    ) -> float:
        value = rescaled(part, point, observed, predicted(part, point, mean, linking))
        return log_density(observed, value, *noise)

    def evaluate(part: Bundle, first: int, length: int, into: Bundle, start: int) -> None:
        """Set the log densities of a run. A missing value is NaN, and a saturated one is infinite."""
        observed = part.observed
        mean = into.mean
        densities = into.log_density
        noise = unpack(part.noise_arguments)
        linking = unpack(part.link_arguments)
        for k in range(padded(length)):
            value = observed[first + k]
            own = density(part, first + k, value, mean[start + k], noise, linking)
            densities[start + k] = own if value < math.inf else 0.0
        if part.saturation < math.inf:
            for k in range(length):
                if observed[first + k] == math.inf:
                    value = predicted(part, first + k, mean[start + k], linking)
                    value = rescaled(part, first + k, part.saturation, value)
                    survival = unpack(part.survival_arguments)
                    densities[start + k] = log_survival(part.saturation, value, *survival)

    def loss(trial: Bundle, part: Bundle) -> float:
        """The runs are first added up as vectors, in the first `width` elements of `losses`."""
        losses = trial.losses
        width = 0
        for j in range(trial.n_runs):
            run = trial.runs[j]
            first = run.first
            start = run.start
            length = run.end - run.first
            evaluate(part, first, length, trial, start)
            for k in range(padded(length)):
                change = part.log_density[first + k] - trial.log_density[start + k]
                so_far = losses[k]
                losses[k] = (so_far if k < width else 0.0) + (change if k < length else 0.0)
            width = max(width, padded(length))
        return total(losses, width)

    def evaluate_all(trial: Bundle, part: Bundle) -> float:
        evaluate(part, 0, len(part.mean), part, 0)
        if is_transformed:
            linking = unpack(part.link_arguments)
            for point in range(len(part.mean)):
                part.predicted[point] = predicted(part, point, part.mean[point], linking)
        return total(part.log_density, len(part.mean))

    def linearise(trial: Bundle, part: Bundle, step: float) -> int:
        """It takes finite differences, so that a noise or a link needs no derivatives."""
        size = 0
        for j in range(trial.n_runs):
            size += padded(trial.runs[j].end - trial.runs[j].first)
        if size > len(trial.scores):
            return size
        observed = part.observed
        mean = trial.mean
        scores = trial.scores
        weights = trial.weights
        noise = unpack(part.noise_arguments)
        linking = unpack(part.link_arguments)
        for j in range(trial.n_runs):
            run = trial.runs[j]
            first = run.first
            start = run.start
            length = run.end - run.first
            for k in range(padded(length)):
                point = first + k
                value = observed[first + k]
                own = mean[start + k]
                here = density(part, point, value, own, noise, linking)
                rise = density(part, point, value, own + step, noise, linking) - here
                fall = density(part, point, value, own - step, noise, linking) - here
                is_usable = (k < length) & (abs(rise + fall) < math.inf)
                scores[start + k] = (rise - fall) / (2 * step) if is_usable else 0.0
                weights[start + k] = max(-(rise + fall), 0.0) / step**2 if is_usable else 0.0
        return size

    return Scoring(density, copy_out, loss, copy_back, evaluate_all, linearise)


def total(values: np.ndarray, count: int) -> float:
    """Return the sum of the first values. It keeps four partial sums, which need not wait for one another."""
    a = b = c = d = 0.0
    for k in range(0, count - 3, 4):
        a += values[k]
        b += values[k + 1]
        c += values[k + 2]
        d += values[k + 3]
    for k in range(count & -4, count):
        a += values[k]
    return a + b + c + d
