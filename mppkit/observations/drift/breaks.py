"""Finding where a curve departs from its smooth baseline and its noise: spikes, steps and rough stretches."""

import math
from typing import NamedTuple

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.observations.drift.kalman import LEVEL, NOISE, SLOPE
from mppkit.observations.drift.smoother import WORTH, cost_of, informations_of, pulls_of

BREAKS_AT_ONCE = 10
SUSPECT = 3.0  # errors by which the baseline must bend for a rough stretch to be tried


class Stretch(NamedTuple):
    """Rows over which the baseline is rougher, as it is at a dip, an edge or a kink.

    `slope` is the standard deviation of the further kicks that the baseline's slope gets there.
    """

    middle: int
    half_width: int
    slope: float

    def add_to(self, variances: np.ndarray) -> None:
        first = max(self.middle - self.half_width, 0)
        variances[first : self.middle + self.half_width + 1, SLOPE] += self.slope**2


def improved_breaks(kalman: Bundle, values: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, float]:
    """Add, drop or resize one break at a time, whichever gains most. A break is a spike or a step.

    This is the search of Tipping and Faul (AISTATS, 2003), on Harvey and Koopman's auxiliary residuals. The
    filter's variances include the breaks, before and after.

    Returns:
        The breaks' variances, and the price of them all in log likelihood.
    """
    price = math.log(4 * len(values)) + WORTH
    kinds = [NOISE, LEVEL]  # a spike, and a step
    other_variances = kalman.variances - breaks
    breaks = breaks.copy()
    for _ in range(BREAKS_AT_ONCE):
        informations = informations_of(kalman)[:, kinds].clip(1e-100)
        unexplained = (1 - breaks[:, kinds] * informations).clip(1e-12)
        # Each squared score and information, as it would be if there were no break in that row.
        squares = pulls_of(kalman, values)[:, kinds] ** 2 / (informations * unexplained)
        informations /= unexplained
        # What each row's break gains now, and what it would gain at its best size.
        prices = np.where(breaks[:, kinds] > 0, price, 0.0)
        present = (squares * (1 - unexplained) + np.log(unexplained)) / 2 - prices
        squares = squares.clip(1)
        best = (squares - 1 - np.log(squares)) / 2 - price
        gains = best.clip(0) - present
        row, k = np.unravel_index(gains.argmax(), gains.shape)
        if gains[row, k] < 0.5:
            break
        breaks[row, kinds[k]] = (squares[row, k] - 1) / informations[row, k] if best[row, k] > 0 else 0.0
        kalman.variances[row] = other_variances[row] + breaks[row]
    return breaks, price * np.count_nonzero(breaks)


def improved_stretches(
    kalman: Bundle, values: np.ndarray, stretches: list[Stretch], choices: list[np.ndarray]
) -> tuple[list[Stretch], int]:
    """Resize or drop each rough stretch, and try a new one where the baseline bends most.

    `choices` are the filter's variances without any stretch: first the present ones, and then others to try
    with a new stretch.

    Returns:
        The stretches, and the index of the choice that suits them best.
    """
    from scipy.optimize import minimize_scalar

    price = math.log(len(values)) + WORTH

    def cost(tried: list[Stretch], choice: int = 0) -> float:
        kalman.variances[:] = choices[choice]
        for stretch in tried:
            stretch.add_to(kalman.variances)
        return cost_of(kalman, values) + price * len(tried)

    for k in reversed(range(len(stretches))):
        before, stretch, after = stretches[:k], stretches[k], stretches[k + 1 :]
        candidates = [before + after]
        for factor in 1, 0.6, 1.6:
            candidates.append([*before, stretch._replace(slope=stretch.slope * factor), *after])
        stretches = min(candidates, key=cost)

    least_cost = cost(stretches)
    best = stretches, 0
    errors = np.sqrt(informations_of(kalman)[:, SLOPE].clip(1e-100))
    middle = _upward_bend(pulls_of(kalman, values)[:, SLOPE] / errors)
    if middle is None:
        return best

    def cost_with_new(log_slope: float, half_width: int, choice: int) -> float:
        return cost([*stretches, Stretch(middle, half_width, math.exp(log_slope))], choice)

    noise = math.sqrt(np.median(choices[0][:, NOISE]))
    for power in range(int(math.log(len(values) / 4, 3)) + 1):
        half_width = 3**power
        bounds = np.log([min(noise, 0.1) / half_width**2, 1 / half_width])
        for choice in range(len(choices)):
            found = minimize_scalar(
                cost_with_new, args=(half_width, choice), bounds=bounds, options={"xatol": 0.5}
            )
            if found.fun < least_cost:
                least_cost = found.fun
                best = [*stretches, Stretch(middle, half_width, math.exp(found.x))], choice
    return best


def without_bumps(stretches: list[Stretch], baseline: np.ndarray, noise: np.ndarray) -> list[Stretch]:
    """Drop the groups of stretches in which the baseline rises and falls again, as only objects should."""
    from scipy.ndimage import find_objects, label

    covered = np.zeros(len(baseline), bool)
    for middle, half_width, _ in stretches:
        reach = round(1.5 * half_width)
        covered[max(middle - reach, 0) : middle + reach + 1] = True
    for (rows,) in find_objects(label(covered)[0]):
        own = baseline[rows]
        rise = own - np.linspace(own[0], own[-1], len(own))
        height = own.max() - max(own[0], own[-1])
        if height > max(SUSPECT * np.median(noise[rows]), -2 * rise.min()):
            covered[rows] = False
    return [stretch for stretch in stretches if covered[stretch.middle]]


def _upward_bend(scores: np.ndarray) -> int | None:
    """Return the row at which the baseline is most plainly pulled to bend upward, or None.

    The pull must be nearly as strong as the downward ones on either side. So the flanks of a bump do not
    count, and bumps are left to the objects.
    """
    starts = np.flatnonzero(np.diff(scores > 0, prepend=scores[0] <= 0))  # of the runs of one sign
    strengths = np.maximum.reduceat(np.abs(scores), starts)
    padded = np.pad(strengths, 1)
    beside = np.maximum(padded[:-2], padded[2:])
    is_upward = (scores[starts] > 0) & (strengths > 0.8 * beside)
    strengths = np.where(is_upward, strengths, 0.0)
    best = strengths.argmax()
    if strengths[best] < SUSPECT:
        return None
    run = np.split(scores, starts[1:])[best]
    return int(starts[best] + run.argmax())
