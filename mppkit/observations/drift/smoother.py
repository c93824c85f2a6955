"""The Kalman filter and smoother, as Python calls them."""

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.loops import filling_loop
from mppkit.observations.drift import kalman as compiled
from mppkit.observations.drift.kalman import COLUMNS, NOISE, chi_square, log_determinant, set_gains, set_tails

WORTH = 3.0  # the log likelihood that a part of the model must gain to be kept


@filling_loop
def _filter(kalman: Bundle, values: np.ndarray, into: np.ndarray) -> None:
    set_gains(kalman)
    into[0] = (log_determinant(kalman) + chi_square(kalman, values, 0, len(values))) / 2


@filling_loop
def _invert(kalman: Bundle, informations: np.ndarray) -> None:
    set_gains(kalman)
    set_tails(kalman, informations)


_add_pulls = filling_loop(compiled.add_pulls)
_set_pulls_of_kicks = filling_loop(compiled.set_pulls_of_kicks)
_follow_kicks = filling_loop(compiled.follow_kicks)


def cost_of(kalman: Bundle, values: np.ndarray) -> float:
    """Return minus the values' log likelihood, up to a constant. It updates the gains, but not the tails."""
    cost = np.zeros(1)
    _filter(kalman, values, cost)
    return float(cost[0])


def informations_of(kalman: Bundle) -> np.ndarray:
    """Update the gains and the tails. Return the information on each kick and each value's noise."""
    informations = np.zeros(kalman.variances.shape)
    _invert(kalman, informations)
    return informations


def pulls_of(kalman: Bundle, values: np.ndarray) -> np.ndarray:
    """Return the derivative of half the values' chi-square, with respect to each kick and each value."""
    own = np.zeros(len(values))
    pulls = np.zeros((len(values), COLUMNS))
    _add_pulls(kalman, values.copy(), 0, len(values), own)
    pulls[:, NOISE] = own
    _set_pulls_of_kicks(kalman, pulls)
    return pulls


def smoothed(kalman: Bundle, values: np.ndarray) -> np.ndarray:
    """Return the mean of each member of the state, and of the noise, given the values."""
    states = kalman.variances * pulls_of(kalman, values)
    _follow_kicks(kalman, states)
    return states


def simulated(kalman: Bundle, random: np.random.Generator) -> np.ndarray:
    """Draw states and noise from the prior. The baseline may start from 0, since its prior is vague."""
    states = random.normal(0, np.sqrt(kalman.variances))
    states[0, : compiled.SHAPE] = 0.0
    _follow_kicks(kalman, states)
    return states


def values_of(states: np.ndarray) -> np.ndarray:
    """Return the values that some states and their noise add up to."""
    return states[:, compiled.LEVEL] + states[:, compiled.SHAPE] + states[:, NOISE]
