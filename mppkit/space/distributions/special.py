"""Special functions and basic draws in plain arithmetic, since compiled code cannot call SciPy."""

import math

from mppkit.space.distributions.base import RandomSource, Tails

_PRECISION = 1e-15
_TINY = 1e-300
_MOST_TERMS = 1_000_000


def capped_exp(value: float) -> float:
    return math.exp(min(value, 700.0))


def standard_exponential(random: RandomSource) -> float:
    return -math.log(1.0 - random.uniform(0.0, 1.0))


def standard_gamma(random: RandomSource, alpha: float) -> float:
    """Draw a gamma of shape alpha + 1 by Marsaglia and Tsang's method (2000), and scale it down to alpha."""
    d = alpha + 2.0 / 3.0
    while True:
        x = random.normal(0.0, 1.0)
        v = (1.0 + x / math.sqrt(9.0 * d)) ** 3
        if v > 0.0 and math.log(1.0 - random.uniform(0.0, 1.0)) < x * x / 2 + d - d * v + d * math.log(v):
            return max(d * v * (1.0 - random.uniform(0.0, 1.0)) ** (1.0 / alpha), 1e-300)


def exponential_tails(value: float) -> Tails:
    return -math.expm1(-value), math.exp(-value)


def normal_tails(value: float) -> Tails:
    return 0.5 * math.erfc(-value / math.sqrt(2.0)), 0.5 * math.erfc(value / math.sqrt(2.0))


def symmetric_tails(value: float, beyond: float) -> Tails:
    """Return both tails of a symmetric distribution, given the probability `beyond` a value on its side."""
    return (beyond, 1.0 - beyond) if value < 0.0 else (1.0 - beyond, beyond)


def _lentz_step(numerator: float, denominator: float, upper: float, lower: float) -> tuple[float, float]:
    """Take in one more term of a continued fraction, whose value changes by the ratio of the results."""
    upper = denominator + numerator / upper
    lower = denominator + numerator / lower
    if upper == 0.0:
        upper = _TINY
    if lower == 0.0:
        lower = _TINY
    return upper, lower


def gamma_tails(value: float, alpha: float) -> Tails:
    """The regularised incomplete gamma functions: by a series below the mean, a continued fraction above."""
    if not 0.0 < value < math.inf:
        return (0.0, 1.0) if value <= 0.0 else (1.0, 0.0)
    front = math.exp(alpha * math.log(value) - value - math.lgamma(alpha))
    if value < alpha + 1.0:
        term = total = 1.0 / alpha
        for k in range(1, _MOST_TERMS):
            term *= value / (alpha + k)
            total += term
            if term < _PRECISION * total:
                break
        return front * total, 1.0 - front * total
    fraction = upper = value + 1.0 - alpha
    lower = math.inf
    for k in range(1, _MOST_TERMS):
        upper, lower = _lentz_step(k * (alpha - k), value + 1.0 - alpha + 2.0 * k, upper, lower)
        fraction *= upper / lower
        if abs(upper / lower - 1.0) < _PRECISION:
            break
    return 1.0 - front / fraction, front / fraction


def _beta_below(value: float, rest: float, alpha: float, beta: float) -> float:
    """Return a beta's lower tail by a continued fraction, which converges quickly below the mean."""
    if value <= 0.0:
        return 0.0
    fraction = 1.0
    upper = 1.0
    lower = math.inf
    for k in range(1, _MOST_TERMS):
        half = k // 2
        factor = -(alpha + half) * (alpha + beta + half) if k % 2 else half * (beta - half)
        upper, lower = _lentz_step(factor * value / ((alpha + k - 1.0) * (alpha + k)), 1.0, upper, lower)
        fraction *= upper / lower
        if k % 2 and abs(upper / lower - 1.0) < _PRECISION:
            break
    log_front = alpha * math.log(value) + beta * math.log(rest) - log_beta(alpha, beta)
    return math.exp(log_front) / (alpha * fraction)


def log_beta(alpha: float, beta: float) -> float:
    return math.lgamma(alpha) + math.lgamma(beta) - math.lgamma(alpha + beta)


def beta_tails(value: float, rest: float, alpha: float, beta: float) -> Tails:
    """The regularised incomplete beta functions. `rest` is 1 - `value`, with its own digits."""
    if value < (alpha + 1.0) / (alpha + beta + 2.0):
        below = _beta_below(value, rest, alpha, beta)
        return below, 1.0 - below
    above = _beta_below(rest, value, beta, alpha)
    return 1.0 - above, above


def folded_student_tails(value: float, nu: float) -> Tails:
    """Return the tails of the absolute value of a standard Student's t."""
    length = math.hypot(value, math.sqrt(nu))
    return beta_tails((value / length) ** 2, nu / length / length, 0.5, nu / 2.0)
