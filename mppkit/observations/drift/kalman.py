"""Compiled: the Kalman filter and smoother of a curve's residuals.

Their state is the baseline's level, slope and curvature, and the error of the objects' shape. A value is the
level, that error and noise. The recursions are those of Durbin and Koopman, Time Series Analysis by State
Space Methods, chapter 4. A `kalman` bundle has a row for each value:

    steps        the distance to the next value
    decays       the share of the shape's error that is left there
    variances    of the kick that each member of the state gets before the value, and of its noise
    gains        by which its innovation corrects each member, and then that innovation's precision
    tails        their N: a wrong state here costs the values from here on a chi-square of state' N state

A kick is a disturbance of the state. A pull is the derivative of half the chi-square.
"""

import math

import numpy as np

from mppkit.compiler.bundle import Bundle

UNSIGNED_INDICES = True
LEVEL, SLOPE, CURVATURE, SHAPE, NOISE = range(5)
COLUMNS = 5
FADED = 1e-18  # a chi-square that is lost in rounding

State = tuple[float, float, float, float]
Matrix = tuple[State, State, State, State]
NOTHING = (0.0, 0.0, 0.0, 0.0)
SEEN = (1.0, 0.0, 0.0, 1.0)  # the members of the state that a value includes


def _row(table: np.ndarray, t: int) -> State:
    return table[t, LEVEL], table[t, SLOPE], table[t, CURVATURE], table[t, SHAPE]


def _value_of(state: State) -> float:
    return state[LEVEL] + state[SHAPE]


def _plus(a: State, factor: float, b: State) -> State:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2], a[3] + factor * b[3]


def _dot(a: State, b: State) -> float:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3])


def _times(m: Matrix, a: State) -> State:
    return _dot(m[0], a), _dot(m[1], a), _dot(m[2], a), _dot(m[3], a)


def _plus_product(m: Matrix, factor: float, a: State, b: State) -> Matrix:
    return (
        _plus(m[0], factor * a[0], b),
        _plus(m[1], factor * a[1], b),
        _plus(m[2], factor * a[2], b),
        _plus(m[3], factor * a[3], b),
    )


def _column(m: Matrix, k: int) -> State:
    return m[0][k], m[1][k], m[2][k], m[3][k]


def _advanced(state: State, kalman: Bundle, t: int) -> State:
    """Return the state at the value after value t."""
    level, slope, curvature, shape = state
    step = kalman.steps[t]
    return (
        level + step * (slope + 0.5 * step * curvature),
        slope + step * curvature,
        curvature,
        kalman.decays[t] * shape,
    )


def _drawn_back(pull: State, kalman: Bundle, t: int) -> State:
    """Apply the transpose of `_advanced`."""
    level, slope, curvature, shape = pull
    step = kalman.steps[t]
    return (
        level,
        slope + step * level,
        curvature + step * (slope + 0.5 * step * level),
        kalman.decays[t] * shape,
    )


def _columns_advanced(m: Matrix, kalman: Bundle, t: int) -> Matrix:
    """Return the advanced columns as rows, so that doing it twice advances a covariance."""
    return (
        _advanced(_column(m, 0), kalman, t),
        _advanced(_column(m, 1), kalman, t),
        _advanced(_column(m, 2), kalman, t),
        _advanced(_column(m, 3), kalman, t),
    )


def _columns_drawn_back(m: Matrix, kalman: Bundle, t: int) -> Matrix:
    return (
        _drawn_back(_column(m, 0), kalman, t),
        _drawn_back(_column(m, 1), kalman, t),
        _drawn_back(_column(m, 2), kalman, t),
        _drawn_back(_column(m, 3), kalman, t),
    )


def _plus_diagonal(m: Matrix, diagonal: State) -> Matrix:
    return (
        (m[0][0] + diagonal[0], m[0][1], m[0][2], m[0][3]),
        (m[0][1], m[1][1] + diagonal[1], m[1][2], m[1][3]),
        (m[0][2], m[1][2], m[2][2] + diagonal[2], m[2][3]),
        (m[0][3], m[1][3], m[2][3], m[3][3] + diagonal[3]),
    )


def set_gains(kalman: Bundle) -> None:
    """Run the filter's recursion for the covariance, which does not depend on the values."""
    variances = kalman.variances
    gains = kalman.gains
    covariance = (NOTHING, NOTHING, NOTHING, NOTHING)
    for t in range(len(gains)):
        covariance = _plus_diagonal(covariance, _row(variances, t))
        with_value = _plus(covariance[LEVEL], 1.0, covariance[SHAPE])
        precision = 1.0 / (max(_value_of(with_value), 0.0) + variances[t, NOISE])
        for k in range(NOISE):
            gains[t, k] = with_value[k] * precision
        gains[t, NOISE] = precision
        covariance = _plus_product(covariance, -precision, with_value, with_value)
        covariance = _columns_advanced(_columns_advanced(covariance, kalman, t), kalman, t)


def set_tails(kalman: Bundle, informations: np.ndarray) -> None:
    """Set the tails, and the information on each kick and each value's noise. Call `set_gains` first."""
    gains = kalman.gains
    tails = kalman.tails
    tail = (NOTHING, NOTHING, NOTHING, NOTHING)
    for t in range(len(gains) - 1, -1, -1):
        tail = _columns_drawn_back(_columns_drawn_back(tail, kalman, t), kalman, t)
        taken = _times(tail, _row(gains, t))
        informations[t, NOISE] = gains[t, NOISE] + _dot(taken, _row(gains, t))
        tail = _plus_product(_plus_product(tail, -1.0, taken, SEEN), -1.0, SEEN, taken)
        tail = _plus_product(tail, informations[t, NOISE], SEEN, SEEN)
        for i in range(NOISE):
            informations[t, i] = tail[i][i]
            for j in range(NOISE):
                tails[t, i, j] = tail[i][j]


def _tail(kalman: Bundle, t: int, state: State) -> float:
    """Return the chi-square of the values from t on, if they are 0 and the filter expects this state."""
    if t == len(kalman.tails):
        return 0.0
    tail = kalman.tails[t]
    return _dot(state, _times((_row(tail, 0), _row(tail, 1), _row(tail, 2), _row(tail, 3)), state))


def chi_square(kalman: Bundle, values: np.ndarray, first: int, end: int) -> float:
    """Return the chi-square of values that are 0 outside the range from `first` to `end`."""
    gains = kalman.gains
    state = NOTHING
    total = 0.0
    for t in range(first, end):
        innovation = values[t] - _value_of(state)
        total += innovation * innovation * gains[t, NOISE]
        state = _plus(_advanced(state, kalman, t), innovation, _advanced(_row(gains, t), kalman, t))
    return total + _tail(kalman, end, state)


def add_pulls(kalman: Bundle, values: np.ndarray, first: int, end: int, pulls: np.ndarray) -> None:
    """Add the derivative of half the chi-square with respect to each value. It overwrites `values`.

    The values are 0 outside the range. Their effect is followed each way until it has faded, which is tested
    at every sixteenth row.
    """
    gains = kalman.gains
    state = NOTHING
    last = first
    while last < len(gains) and (last < end or last % 16 or _tail(kalman, last, state) > FADED):
        innovation = (values[last] if last < end else 0.0) - _value_of(state)
        values[last] = innovation * gains[last, NOISE]
        state = _plus(_advanced(state, kalman, last), innovation, _advanced(_row(gains, last), kalman, last))
        last += 1
    pull = NOTHING
    for t in range(last - 1, -1, -1):
        own = (values[t] if t >= first else 0.0) - _dot(pull, _advanced(_row(gains, t), kalman, t))
        level, slope, curvature, shape = _drawn_back(pull, kalman, t)
        pull = level + own, slope, curvature, shape + own
        pulls[t] += own
        if t < first and t % 16 == 0 and _has_faded(pull, kalman.tails[t]):
            break


def _has_faded(pull: State, tail: np.ndarray) -> bool:
    return pull[LEVEL] ** 2 < FADED * tail[LEVEL, LEVEL] and pull[SLOPE] ** 2 < FADED * tail[SLOPE, SLOPE]


def set_pulls_of_kicks(kalman: Bundle, pulls: np.ndarray) -> None:
    """Fill in the pulls of the kicks from those of the values, which are in the column `NOISE`."""
    pull = NOTHING
    for t in range(len(pulls) - 1, -1, -1):
        pull = _plus(_drawn_back(pull, kalman, t), pulls[t, NOISE], SEEN)
        for k in range(NOISE):
            pulls[t, k] = pull[k]


def follow_kicks(kalman: Bundle, kicks: np.ndarray) -> None:
    """Replace the kicks by the states that they lead to."""
    state = NOTHING
    for t in range(len(kicks)):
        state = _plus(state, 1.0, _row(kicks, t))
        for k in range(NOISE):
            kicks[t, k] = state[k]
        state = _advanced(state, kalman, t)


def log_determinant(kalman: Bundle) -> float:
    """Return the log determinant of the values' covariance.

    It multiplies the precisions, since a logarithm of each would take longer than the filter.
    """
    gains = kalman.gains
    total = 0.0
    product = 1.0
    for t in range(len(gains)):
        product *= gains[t, NOISE]
        if not 1e-100 < product < 1e100:
            total -= math.log(product)
            product = 1.0
    return total - math.log(product)
