"""Compiled: scoring a change of the mean under correlated noise.

The trial holds the change alone, in a box that also takes in the points that look back at it. Its rows lie
`stride` apart with zeros between them, so that each weight of the filter is one long loop.
"""

import math
from typing import TypeVar

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import prefetch, unpack
from mppkit.observations.noise import NormalNoise
from mppkit.observations.trial import LANES, Scoring, aligned_zeros, new_trial, padded, total

UNSIGNED_INDICES = True
LAGS_AT_ONCE = 4
ROWS_AT_ONCE = 8
CACHED_POINTS = 20_000  # so few stay in a core's own cache
_normal_survival = NormalNoise.log_survival
Values = TypeVar("Values", float, np.ndarray)


def new_box(sides: tuple[int, ...], order: int, is_blank: bool) -> Bundle:
    """Return a trial with room for all points, or for none if it `is_blank`.

    `masked` begins with `lead` zeros, for its first rows to look back at.
    """
    width, height, depth = (0, 0, 0) if is_blank else sides
    is_volume = depth > 1
    stride = padded(width + order)
    plane = stride * (height + order if is_volume else height)
    step_back = 1 + stride + plane if is_volume else 1 + stride  # by one point along every axis
    lead = padded(order * step_back)
    size = plane * depth + 2 * LANES
    longest = max(width, height, depth)
    return new_trial(
        size,
        height * depth,
        longest,
        masked=aligned_zeros(lead + size),
        filtered=aligned_zeros(size),
        scales=aligned_zeros(size),
        sums=aligned_zeros(size),
        ratios=np.zeros((2, stride)),
        profiles=np.zeros((3, padded(longest))),
        products=np.ones((3, 2 * order + 1)),
        lead=lead,
        **dict.fromkeys(("left", "top", "near", "width", "height", "depth", "stride", "plane"), 0),
    )


def _margin(part: Bundle) -> int:
    """Return how far the filter looks back: not at all, while the noise is held white."""
    for weight in part.weights:
        if weight != 0.0:
            return part.order
    return 0


def _frame(trial: Bundle, part: Bundle, low: tuple[int, int, int], end: tuple[int, int, int]) -> None:
    """Set the box round a change. The margins are as wide as the filter, unless the data end first."""
    order = _margin(part)
    sides = part.sides
    is_volume = sides[2] > 1
    trial.left = max(low[0] - order, 0)
    trial.top = max(low[1] - order, 0) if is_volume else low[1]
    trial.near = low[2]
    trial.width = min(end[0] + order, sides[0]) - trial.left
    trial.height = min(end[1] + order, sides[1]) - trial.top
    trial.depth = min(end[2] + order, sides[2]) - trial.near
    has_margins = trial.width == end[0] - low[0] + 2 * order
    trial.stride = padded(trial.width if has_margins else trial.width + order)
    trial.plane = trial.stride * (trial.height + order if is_volume else trial.height)


def _row_of(trial: Bundle, part: Bundle, row: int) -> tuple[int, int]:
    """Return where a row of the box begins among the data points, and where in the trial."""
    plane = row // trial.height if trial.depth > 1 else 0
    line = row - plane * trial.height
    first = ((trial.near + plane) * part.sides[1] + trial.top + line) * part.sides[0] + trial.left
    return first, plane * trial.plane + line * trial.stride


def _plane_and_line(part: Bundle, row: int) -> tuple[int, int]:
    plane = row // part.sides[1] if part.sides[2] > 1 else 0
    return plane, row - plane * part.sides[1]


def _open_box(trial: Bundle, part: Bundle) -> None:
    """Lay the covered runs out in a box with no change in it."""
    low = part.sides
    end = (0, 0, 0)
    for j in range(trial.n_runs):
        run = trial.runs[j]
        plane, line = _plane_and_line(part, run.row)
        start = run.row * part.sides[0]
        low = min(low[0], run.first - start), min(low[1], line), min(low[2], plane)
        end = max(end[0], run.end - start), max(end[1], line + 1), max(end[2], plane + 1)
    if trial.n_runs == 0:
        trial.depth = 0
        return
    _frame(trial, part, low, end)
    for j in range(trial.n_runs):
        run = trial.runs[j]
        plane, line = _plane_and_line(part, run.row)
        run.first = run.row * part.sides[0] + trial.left
        run.start = (plane - trial.near) * trial.plane + (line - trial.top) * trial.stride
    _clear(trial)
    _fetch(trial, part)


def _fetch(trial: Bundle, part: Bundle) -> None:
    """Ask for the box's data points, so that they come from memory while the change is being added up."""
    if len(part.mean) <= CACHED_POINTS:
        return
    for row in range(trial.depth * trial.height):
        first, _ = _row_of(trial, part, row)
        for point in range(first, first + padded(trial.width) + 1, LANES):
            prefetch(part.mean, point)
            prefetch(part.beneath, point)
            prefetch(part.levels, point)
            prefetch(part.inverse_errors, point)
            prefetch(part.innovations, point)
            prefetch(part.scales, point)
            prefetch(part.sums, point)


def _clear(trial: Bundle) -> None:
    change = trial.mean
    for k in range(trial.depth * trial.plane):
        change[k] = 0.0


def _back(trial: Bundle, lags: np.ndarray, j: int) -> int:
    """Return where in `masked` the point lies that lag j takes the box's first point back to."""
    return trial.lead - lags[j, 0] * trial.plane - lags[j, 1] * trial.stride - lags[j, 2]


def _whiten(trial: Bundle, part: Bundle) -> None:
    """Filter the change, to find what it takes from each innovation.

    A missing or saturated point has no residual to pass on.
    """
    change = trial.mean
    masked = trial.masked
    filtered = trial.filtered
    size = trial.depth * trial.plane
    lead = trial.lead
    for k in range(size):
        masked[lead + k] = filtered[k] = change[k]
    if len(part.gaps):
        for row in range(trial.depth * trial.height):
            first, start = _row_of(trial, part, row)
            for j in range(part.gaps_before[first], part.gaps_before[first + trial.width]):
                masked[lead + start + part.gaps[j] - first] = 0.0
    lags = part.lags
    weights = part.weights
    for j in range(0, len(lags), LAGS_AT_ONCE):
        a = _back(trial, lags, j)
        b = _back(trial, lags, j + 1)
        c = _back(trial, lags, j + 2)
        d = _back(trial, lags, j + 3)
        u = weights[j]
        v = weights[j + 1]
        w = weights[j + 2]
        x = weights[j + 3]
        if u == v == w == x == 0.0:  # as in noise that is held white
            continue
        for k in range(size):
            filtered[k] -= (u * masked[a + k] + v * masked[b + k]) + (w * masked[c + k] + x * masked[d + k])


def _filtered(trial: Bundle, part: Bundle) -> np.ndarray:
    _whiten(trial, part)
    return trial.filtered


def _log_survival(limit: float, mean: float, scale: float, nu: float) -> float:
    """Return the log survival function of Student's t, approximately, since the exact one is slow.

    It uses Wallace's normal deviate (Ann. Math. Stat. 30, 1959).
    """
    deviate = (8 * nu + 1) / (8 * nu + 3) * math.sqrt(nu * math.log1p(((limit - mean) / scale) ** 2 / nu))
    return _normal_survival(deviate if limit > mean else -deviate, 0.0, 1.0)


def squared_scale(
    level: Values, light: Values, precision: Values, per_photon: float, relative: float, floor: float
) -> Values:
    """Return an innovation's squared scale, in units of (sigma x error)^2, which is 1 / `precision`.

    Python also calls it, with arrays.
    """
    return level * (1.0 + light * per_photon * precision) + ((relative * light) ** 2 + floor) * precision


def _log_density(scale: float, scale_and_square: float, nu: float) -> float:
    """Return the log density of Student's t, up to a constant.

    `scale` is the squared scale, and `scale_and_square` is that plus the squared innovation over nu.
    """
    return nu / 2 * math.log(scale) - (nu + 1.0) / 2 * math.log(scale_and_square)


def _keep_scales(trial: Bundle, part: Bundle, first: int, start: int) -> None:
    for k in range(trial.width):
        part.scales[first + k] = trial.scales[start + k]
        part.sums[first + k] = trial.sums[start + k]


def whitened_scoring(is_light: bool) -> Scoring:
    """Return the scoring of a change of the objects' light, or else of the background.

    A change of the background leaves the scale of the noise as it is.
    """
    share = 1.0 if is_light else 0.0

    def density(
        part: Bundle, point: int, observed: float, mean: float, noise: tuple, linking: tuple
    ) -> float:
        """Return a guess for kernels. It must depend on the objects only through `mean`."""
        sigma, nu = noise
        precision = (part.inverse_errors[point] / sigma) ** 2
        light = abs(mean - part.beneath[point])
        scale = squared_scale(
            part.levels[point], light, precision, part.per_photon, part.relative, part.floor
        )
        return -0.5 * (part.response[0] * (observed - mean)) ** 2 * precision / scale

    def evaluate(part: Bundle, first: int, length: int, trial: Bundle, start: int) -> None:
        """Set a run's `scales` and `sums`, the arguments of `_log_density`. A missing point's are 1."""
        sigma, nu = unpack(part.noise_arguments)
        per_photon = part.per_photon
        relative = part.relative
        unit = 1.0 / sigma**2
        per_nu = 1.0 / nu
        floor = part.floor
        observed = part.observed
        mean = part.mean
        beneath = part.beneath
        levels = part.levels
        innovations = part.innovations
        inverse_errors = part.inverse_errors
        change = trial.mean
        filtered = trial.filtered
        scales = trial.scales
        sums = trial.sums
        for k in range(padded(length)):
            point = first + k
            precision = inverse_errors[point] ** 2 * unit
            light = abs(mean[point] - beneath[point] + share * change[start + k])
            scales[start + k] = squared_scale(levels[point], light, precision, per_photon, relative, floor)
        for k in range(padded(length)):
            point = first + k
            square = (innovations[point] - filtered[start + k]) ** 2 * inverse_errors[point] ** 2 * unit
            sums[start + k] = scales[start + k] + square * per_nu
        for j in range(part.gaps_before[first], part.gaps_before[first + length]):
            point = part.gaps[j]
            survival = 0.0
            k = start + point - first
            if observed[point] == math.inf:
                scale = math.sqrt(scales[k]) * sigma / inverse_errors[point]
                survival = _log_survival(part.saturation, mean[point] + change[k], scale, nu)
            scales[k] = 1.0
            sums[k] = math.exp(survival / (-(nu + 1.0) / 2))

    def loss(trial: Bundle, part: Bundle) -> float:
        """It multiplies the ratios of a few rows, since logarithms would take most of the time."""
        if trial.depth == 0:
            return 0.0
        _whiten(trial, part)
        nu = unpack(part.noise_arguments)[1]
        width = trial.width
        rows = trial.depth * trial.height
        of_scales = trial.ratios[0]
        of_sums = trial.ratios[1]
        losses = trial.losses
        old_scales = part.scales
        old_sums = part.sums
        scales = trial.scales
        sums = trial.sums
        for k in range(padded(width)):
            losses[k] = 0.0
            of_scales[k] = 1.0
            of_sums[k] = 1.0
        for row in range(rows):
            first, start = _row_of(trial, part, row)
            evaluate(part, first, width, trial, start)
            for k in range(padded(width)):
                of_scales[k] *= scales[start + k] / old_scales[first + k]
            for k in range(padded(width)):
                of_sums[k] *= sums[start + k] / old_sums[first + k]
            if row % ROWS_AT_ONCE == ROWS_AT_ONCE - 1 or row == rows - 1:
                for k in range(padded(width)):
                    losses[k] -= _log_density(of_scales[k], of_sums[k], nu)
                    of_scales[k] = of_sums[k] = 1.0
        return total(losses, width)

    def copy_back(trial: Bundle, part: Bundle) -> None:
        for row in range(trial.depth * trial.height):
            first, start = _row_of(trial, part, row)
            for k in range(trial.width):
                part.mean[first + k] += trial.mean[start + k]
                part.innovations[first + k] -= trial.filtered[start + k]
                if not is_light:
                    part.beneath[first + k] += trial.mean[start + k]
            _keep_scales(trial, part, first, start)

    def evaluate_all(trial: Bundle, part: Bundle) -> float:
        """It scores the change from a mean that equals the data, which has no innovations."""
        _frame(trial, part, (0, 0, 0), part.sides)
        _clear(trial)
        for row in range(trial.depth * trial.height):
            first, start = _row_of(trial, part, row)
            for k in range(trial.width):
                point = first + k
                known = part.observed[point] if part.observed[point] < math.inf else part.mean[point]
                trial.mean[start + k] = part.mean[point] - known
        _whiten(trial, part)
        for row in range(trial.depth * trial.height):
            first, start = _row_of(trial, part, row)
            for k in range(trial.width):
                part.innovations[first + k] = -trial.filtered[start + k]
                trial.mean[start + k] = trial.filtered[start + k] = 0.0
            evaluate(part, first, trial.width, trial, start)
            _keep_scales(trial, part, first, start)
        nu = unpack(part.noise_arguments)[1]
        scales = part.scales
        sums = part.sums
        densities = part.log_density
        for point in range(len(densities)):
            densities[point] = _log_density(scales[point], sums[point], nu)
        return total(part.log_density, len(part.mean))

    def linearise(trial: Bundle, part: Bundle, step: float) -> int:
        """It is reweighted least squares, which ignores that the scale follows the light."""
        size = trial.depth * trial.plane
        if size > len(trial.scores) or size == 0:
            return size
        _whiten(trial, part)
        sigma, nu = unpack(part.noise_arguments)
        unit = (nu + 1.0) / (nu * sigma**2)
        width = trial.width
        scores = trial.scores
        weights = trial.weights
        filtered = trial.filtered
        sums = trial.sums
        innovations = part.innovations
        inverse_errors = part.inverse_errors
        for k in range(size):
            scores[k] = weights[k] = 0.0
        for row in range(trial.depth * trial.height):
            first, start = _row_of(trial, part, row)
            evaluate(part, first, width, trial, start)
            for k in range(padded(width)):
                weight = unit * inverse_errors[first + k] ** 2 / sums[start + k]
                score = weight * (innovations[first + k] - filtered[start + k])
                weights[start + k] = weight if k < width else 0.0
                scores[start + k] = score if k < width else 0.0
            for j in range(part.gaps_before[first], part.gaps_before[first + width]):
                scores[start + part.gaps[j] - first] = weights[start + part.gaps[j] - first] = 0.0
        return size

    return Scoring(density, _open_box, loss, copy_back, evaluate_all, linearise, _filtered)
