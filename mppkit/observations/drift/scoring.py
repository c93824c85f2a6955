"""Compiled: scoring a change of the mean under drifting noise.

The residuals of the known points are the values of the Kalman filter. `pulls` follow them, so a change is
scored on its own points alone.

The spline's own prior lets it sink at no cost, while more objects fill the hole, and there are always more
ways to do that than not to. So residuals below the `floors` have a cost too.
"""

from mppkit.compiler.bundle import Bundle
from mppkit.observations.drift.kalman import add_pulls, chi_square
from mppkit.observations.trial import Scoring, copy_back, copy_out

UNSIGNED_INDICES = True


def _change_of_residuals(trial: Bundle, part: Bundle) -> tuple[int, int]:
    """Put the change of the residuals into `trial.losses`. Return the range of known points in it."""
    if trial.n_runs == 0:
        return 0, 0
    run = trial.runs[0]
    first, end = part.known_before[run.first], part.known_before[run.end]
    for t in range(first, end):
        point = part.known[t]
        trial.losses[t] = (part.mean[point] - trial.mean[run.start + point - run.first]) * part.per_unit
    return first, end


def _density(part: Bundle, point: int, observed: float, mean: float, noise: tuple, linking: tuple) -> float:
    """Return a guess for kernels, from one value alone, on the baseline that the pilot run left."""
    t = min(part.known_before[point], len(part.known) - 1)
    return -0.5 * ((observed - mean) * part.per_unit - part.baseline[t]) ** 2 * part.precisions[t]


def _cost_of_sinking(part: Bundle, t: int, residual: float) -> float:
    depth = (part.floors[t] - residual) * part.per_slack[t]
    return 0.5 * depth * depth if depth > 0.0 else 0.0


def _loss(trial: Bundle, part: Bundle) -> float:
    first, end = _change_of_residuals(trial, part)
    change = trial.losses
    pulls = part.pulls
    residuals = part.residuals
    loss = 0.5 * chi_square(part.kalman, change, first, end)
    for t in range(first, end):
        sinking = _cost_of_sinking(part, t, residuals[t] + change[t])
        sinking -= _cost_of_sinking(part, t, residuals[t])
        loss += change[t] * pulls[t] + sinking
    return loss


def _accept(trial: Bundle, part: Bundle) -> None:
    first, end = _change_of_residuals(trial, part)
    for t in range(first, end):
        part.residuals[t] += trial.losses[t]
    add_pulls(part.kalman, trial.losses, first, end, part.pulls)
    copy_back(trial, part)


def _evaluate_all(trial: Bundle, part: Bundle) -> float:
    residuals = trial.losses
    count = len(part.known)
    sinking = 0.0
    for t in range(count):
        point = part.known[t]
        residuals[t] = (part.observed[point] - part.mean[point]) * part.per_unit - part.offsets[t]
        part.residuals[t] = residuals[t]
        part.pulls[t] = 0.0
        sinking += _cost_of_sinking(part, t, residuals[t])
    square = chi_square(part.kalman, residuals, 0, count)
    add_pulls(part.kalman, residuals, 0, count, part.pulls)
    return -0.5 * square - sinking - part.constant[0]


SCORING = Scoring(_density, copy_out, _loss, _accept, _evaluate_all)
