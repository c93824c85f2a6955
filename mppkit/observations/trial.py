"""Compiled: changing a signal's mean near some places, on trial and then for good.

A change is tried on a copy of the mean at the runs of points that it reaches, each padded to whole vectors.
`part` holds each point's `observed` value, its `mean` before any link or exposure, and the `log_density` of
the one given the other.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.bundle import Bundle, State
from mppkit.compiler.primitives import like, prefetch, unpack
from mppkit.engine.entries import MOST_SLOPES
from mppkit.observations.layouts import Layout, Triple

UNSIGNED_INDICES = True
LANES = 8  # the numbers in the widest vector
MOST_FITTED = 32_768  # points, for a Gauss-Newton step
_RUNS = np.dtype([(name, "i8") for name in ("row", "first", "end", "start")], align=True)


def padded(count: int) -> int:
    """A loop of this length needs no slow remainder. Every array has room for it to run over."""
    return (count + LANES - 1) & -LANES


def aligned_zeros(count: int) -> np.ndarray:
    spare = np.zeros(count + LANES)
    return spare[-spare.ctypes.data // 8 % LANES :][:count]


def new_trial(n_points: int, n_rows: int, longest: int, **more: Any) -> Bundle:
    """It could hold every point, but only its start is ever touched."""
    copies = {name: aligned_zeros(n_points + LANES * n_rows) for name in ("mean", "log_density", "losses")}
    runs = {"n_runs": 0, "run_of": np.zeros(n_rows, int), "runs": np.zeros(n_rows, _RUNS)}
    factors = aligned_zeros(3 * LANES * (longest // LANES + 4)).reshape(3, -1)
    fitted = min(n_points + LANES * n_rows, MOST_FITTED)
    return State(
        **runs,
        factors=factors,
        **copies,
        scores=aligned_zeros(fitted),
        weights=aligned_zeros(fitted),
        slopes=aligned_zeros(MOST_SLOPES * fitted),
        **dict.fromkeys(("size", "n_slopes", "unnudged_slot", "unnudged_row"), 0),
        **more,
    )


def trial_of(move: Any, part: Any) -> Any:
    """That of the thread which asks."""
    return like(part.blank_trial, move.workspace)


def coverer(layout: Layout) -> Callable:
    span, strip_of, run = layout.span, layout.strip, layout.run

    def cover(trial: Any, points: Any, centre: Triple, reach: Triple) -> None:
        """Widen each row's run to take in a box."""
        strip, height = strip_of(points, centre[0], reach[0]), points.shape[1]
        for plane in range(*span(points, 2, centre[2], reach[2])):
            for line in range(*span(points, 1, centre[1], reach[1])):
                row = plane * height + line
                first, end = run(strip, row)
                k = trial.run_of[row]
                if k < trial.n_runs and trial.runs[k].row == row:
                    first, end = min(first, trial.runs[k].first), max(end, trial.runs[k].end)
                else:
                    k = trial.run_of[row] = trial.n_runs
                    trial.n_runs += 1
                trial.runs[k].row, trial.runs[k].first, trial.runs[k].end = row, first, end

    return cover


def copy_out(trial: Any, part: Any) -> None:
    """Put the mean of the covered points on trial."""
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


def copy_back(trial: Any, part: Any) -> None:
    for j in range(trial.n_runs):
        run = trial.runs[j]
        _copy(trial.mean, run.start, part.mean, run.first, run.end - run.first)
        _copy(trial.log_density, run.start, part.log_density, run.first, run.end - run.first)


def _copy(source: np.ndarray, first: int, target: np.ndarray, start: int, length: int) -> None:
    for k in range(length):
        target[start + k] = source[first + k]


def _no_scores(trial: Any, part: Any, step: float) -> int:
    return 0


def _as_it_is(trial: Any, part: Any) -> np.ndarray:
    return trial.mean


class Scoring(NamedTuple):
    """Compiled: from the mean to the likelihood.

    Attributes:
        density: `(part, point, observed, mean, unpack(noise_arguments), unpack(link_arguments))`.
        copy_out: `(trial, part)` makes the covered runs ready for changes to be added.
        loss: `(trial, part)` is what the log likelihood would lose by `copy_back(trial, part)`.
        evaluate_all: `(trial, part)` sets every log density, and returns their sum.
        linearise: `(trial, part, step)` returns the trial's size. If they have room, it sets its `scores`
            and `weights`: the slope and curvature of each log density, over `step` in the mean.
        as_seen: `(trial, part)` is a signal in `trial.mean`, filtered as the noise is.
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
    is_transformed = has_exposures or link is not identity

    def predicted(part: Any, point: int, mean: float, link_arguments: tuple) -> float:
        if not is_transformed:
            return mean  # which then holds the pedestal already
        value = link(mean, *link_arguments)
        if has_exposures:
            value *= part.exposures[point]
        return value + part.pedestal

    def rescaled(part: Any, point: int, observed: float, value: float) -> float:
        """The value that is as far from the observed one by the plain noise as this is by the point's."""
        if has_errors:
            return observed + (value - observed) * part.inverse_errors[point]
        return value

    def density(part: Any, point: int, observed: float, mean: float, noise: tuple, linking: tuple) -> float:
        value = rescaled(part, point, observed, predicted(part, point, mean, linking))
        return log_density(observed, value, *noise)

    def evaluate(part: Any, first: int, length: int, into: Any, start: int) -> None:
        """A missing value is NaN, and a saturated one infinite."""
        observed, mean, densities = part.observed, into.mean, into.log_density
        noise, linking = unpack(part.noise_arguments), unpack(part.link_arguments)
        for k in range(padded(length)):
            value = observed[first + k]
            own = density(part, first + k, value, mean[start + k], noise, linking)
            densities[start + k] = own if value < math.inf else 0.0
        if part.saturation < math.inf:
            for k in range(length):
                if observed[first + k] == math.inf:
                    value = predicted(part, first + k, mean[start + k], linking)
                    value = rescaled(part, first + k, part.saturation, value)
                    densities[start + k] = log_survival(
                        part.saturation, value, *unpack(part.survival_arguments)
                    )

    def loss(trial: Any, part: Any) -> float:
        losses, width = trial.losses, 0
        for j in range(trial.n_runs):
            run = trial.runs[j]
            first, start, length = run.first, run.start, run.end - run.first
            evaluate(part, first, length, trial, start)
            for k in range(padded(length)):
                change = part.log_density[first + k] - trial.log_density[start + k]
                so_far = losses[k]
                losses[k] = (so_far if k < width else 0.0) + (change if k < length else 0.0)
            width = max(width, padded(length))
        return total(losses, width)

    def evaluate_all(trial: Any, part: Any) -> float:
        evaluate(part, 0, len(part.mean), part, 0)
        if is_transformed:
            linking = unpack(part.link_arguments)
            for point in range(len(part.mean)):
                part.predicted[point] = predicted(part, point, part.mean[point], linking)
        return total(part.log_density, len(part.mean))

    def linearise(trial: Any, part: Any, step: float) -> int:
        """By differences, so that a noise or a link needs no derivatives."""
        size = 0
        for j in range(trial.n_runs):
            size += padded(trial.runs[j].end - trial.runs[j].first)
        if size > len(trial.scores):
            return size
        observed, mean, scores, weights = part.observed, trial.mean, trial.scores, trial.weights
        noise, linking = unpack(part.noise_arguments), unpack(part.link_arguments)
        for j in range(trial.n_runs):
            run = trial.runs[j]
            first, start, length = run.first, run.start, run.end - run.first
            for k in range(padded(length)):
                point, value, own = first + k, observed[first + k], mean[start + k]
                here = density(part, point, value, own, noise, linking)
                rise = density(part, point, value, own + step, noise, linking) - here
                fall = density(part, point, value, own - step, noise, linking) - here
                counts = (k < length) & (abs(rise + fall) < math.inf)
                scores[start + k] = (rise - fall) / (2 * step) if counts else 0.0
                weights[start + k] = max(-(rise + fall), 0.0) / step**2 if counts else 0.0
        return size

    return Scoring(density, copy_out, loss, copy_back, evaluate_all, linearise)


def total(values: np.ndarray, count: int) -> float:
    """In four sums, which need not wait for one another."""
    a = b = c = d = 0.0
    for k in range(0, count - 3, 4):
        a, b, c, d = a + values[k], b + values[k + 1], c + values[k + 2], d + values[k + 3]
    for k in range(count & -4, count):
        a += values[k]
    return a + b + c + d
