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
    """Rows over which the baseline is rougher, as it is at a dip, an edge or a kink."""

    middle: int
    half_width: int
    slope: float

    def add_to(self, variances: np.ndarray) -> None:
        first = max(self.middle - self.half_width, 0)
        variances[first : self.middle + self.half_width + 1, SLOPE] += self.slope**2


def improved_breaks(kalman: Bundle, values: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, float]:
    """Add, drop or resize one break at a time, whichever gains most. The filter's variances include them.

    A break is a spike or a step. It also returns the price of them all, in log likelihood.

    This is the search of Tipping and Faul (AISTATS, 2003), on Harvey and Koopman's auxiliary residuals.
    """
    price, kinds = math.log(4 * len(values)) + WORTH, [NOISE, LEVEL]
    others, breaks = kalman.variances - breaks, breaks.copy()
    for _ in range(BREAKS_AT_ONCE):
        informations = informations_of(kalman)[:, kinds].clip(1e-100)
        unexplained = (1 - breaks[:, kinds] * informations).clip(1e-12)
        # Each as it would be if there were no break there.
        squares = pulls_of(kalman, values)[:, kinds] ** 2 / (informations * unexplained)
        informations /= unexplained
        present = (squares * (1 - unexplained) + np.log(unexplained)) / 2 - price * (breaks[:, kinds] > 0)
        squares = squares.clip(1)
        best = (squares - 1 - np.log(squares)) / 2 - price
        gains = best.clip(0) - present
        row, k = np.unravel_index(gains.argmax(), gains.shape)
        if gains[row, k] < 0.5:
            break
        breaks[row, kinds[k]] = (squares[row, k] - 1) / informations[row, k] if best[row, k] > 0 else 0.0
        kalman.variances[row] = others[row] + breaks[row]
    return breaks, price * np.count_nonzero(breaks)


def improved_stretches(
    kalman: Bundle, values: np.ndarray, stretches: list[Stretch], rests: list[np.ndarray]
) -> tuple[list[Stretch], int]:
    """Resize or drop each, and try a new one where the baseline bends most.

    `rests` are variances without any stretch: the present ones, and others to try with a new stretch. It
    also returns which of those suits best.
    """
    from scipy.optimize import minimize_scalar

    price = math.log(len(values)) + WORTH

    def cost(tried: list[Stretch], rest: int = 0) -> float:
        kalman.variances[:] = rests[rest]
        for stretch in tried:
            stretch.add_to(kalman.variances)
        return cost_of(kalman, values) + price * len(tried)

    for k, stretch in reversed([*enumerate(stretches)]):
        resized = ([stretch._replace(slope=stretch.slope * factor)] for factor in (1, 0.6, 1.6))
        stretches = min((stretches[:k] + own + stretches[k + 1 :] for own in ([], *resized)), key=cost)
    least, best = cost(stretches), (stretches, 0)
    errors = np.sqrt(informations_of(kalman)[:, SLOPE].clip(1e-100))
    middle = _upward_bend(pulls_of(kalman, values)[:, SLOPE] / errors)
    if middle is None:
        return best
    noise = math.sqrt(np.median(rests[0][:, NOISE]))
    for half in (3**k for k in range(int(math.log(len(values) / 4, 3)) + 1)):
        for rest in range(len(rests)):
            found = minimize_scalar(
                lambda log, half, rest: cost([*stretches, Stretch(middle, half, math.exp(log))], rest),
                args=(half, rest),
                bounds=np.log([min(noise, 0.1) / half**2, 1 / half]),
                options={"xatol": 0.5},
            )
            if found.fun < least:
                least, best = found.fun, ([*stretches, Stretch(middle, half, math.exp(found.x))], rest)
    return best


def without_bumps(stretches: list[Stretch], baseline: np.ndarray, noise: np.ndarray) -> list[Stretch]:
    """Without the runs of stretches in which the baseline rises and falls again, as only objects should."""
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
    """The row at which the baseline is most plainly pulled to bend upward, and more than down on either side.

    The flanks of a bump do not count, so bumps are left to the objects.
    """
    starts = np.flatnonzero(np.diff(scores > 0, prepend=scores[0] <= 0))
    strengths = np.pad(np.maximum.reduceat(np.abs(scores), starts), 1)
    is_upward = (scores[starts] > 0) & (strengths[1:-1] > 0.8 * np.maximum(strengths[:-2], strengths[2:]))
    strengths = np.where(is_upward, strengths[1:-1], 0.0)
    best = strengths.argmax()
    if strengths[best] < SUSPECT:
        return None
    return int(starts[best] + np.split(scores, starts[1:])[best].argmax())
