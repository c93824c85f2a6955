"""Random-walk proposals for parameters. They work on unconstrained scales, and tune themselves."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from mppkit.parts.unknowns import Values
from mppkit.space import Categorical
from mppkit.space.distributions import Dirichlet, Distribution

Value = float | np.ndarray
TARGET_ACCEPTANCE = 0.5
FIRST_STEP = 0.3  # on a logarithmic or a logit scale
LEAST_SEEN = 50  # draws, from which to estimate a covariance
DRAWS_PER_COORDINATE = 5


def _unconstrained(value: float, low: float, high: float) -> float:
    """Map the interval from `low` to `high` on to the whole line."""
    if low == -math.inf:
        return value if high == math.inf else -math.log(high - value)
    if high == math.inf:
        return math.log(value - low)
    return math.log(value - low) - math.log(high - value)


def _constrained(free: float, low: float, high: float) -> float:
    """The inverse of `_unconstrained`."""
    if low == -math.inf and high == math.inf:
        return free
    odds = math.exp(min(max(free, -700.0), 700.0))
    if high == math.inf:
        return low + odds
    if low == -math.inf:
        return high - 1 / odds
    return low + (high - low) / (1 + 1 / odds)


def _log_slope(value: float, low: float, high: float) -> float:
    """The log Jacobian of `_constrained` where it gives this value, but for a constant."""
    return sum(math.log(gap) for gap in (value - low, high - value) if gap < math.inf)


def _on_simplex(old: np.ndarray, grown: np.ndarray) -> tuple[np.ndarray, float]:
    """Shares whose logarithms were shifted, scaled to add up to 1 again, and the log Jacobian of it all."""
    new = grown / grown.sum(-1, keepdims=True)
    if not new.min() > 0:
        return new, -math.inf
    return new, float(np.log(new).sum() - np.log(old).sum())


class _Coordinate(NamedTuple):
    """One number of a parameter, and the interval that is mapped on to the line for it."""

    name: str
    member: tuple[int, ...]
    low: float
    high: float


def _interval_of(prior: Distribution) -> tuple[float, float]:
    low, high = prior.widest_support()
    if isinstance(prior, Dirichlet):
        return low, math.inf
    if prior.is_circular or isinstance(prior, Categorical):
        return -math.inf, math.inf
    return low, high


def _first_step(prior: Distribution) -> float:
    if _interval_of(prior) != (-math.inf, math.inf):
        return FIRST_STEP
    interquartile = float(np.ptp(prior.quantiles([0.25, 0.75])))
    size = abs(float(np.ravel(prior.first_value())[0]))
    return (interquartile or size or 1.0) / 4


class Walk:
    """Steps along one direction at a time. The directions begin as the axes, and turn to suit the posterior.

    Each is followed until a step is refused, and then reversed: a guided walk (Gustafson, 1998).
    An angle wraps round. A share of a Dirichlet walks on its logarithm, and the others make room.
    A category keeps a direction to itself, in which any of its values is as likely to be proposed.

    Args:
        priors: the prior of each parameter, by its name.
        tune: the draws of the warm-up.
        drawn: parameters that are updated by other means. Their directions are never followed.

    Attributes:
        directions: one in each row, as long as its mean step.
        followed: the indices of the directions to step along.
        seen: the unconstrained coordinates at each draw of the warm-up.
    """

    def __init__(self, priors: Mapping[str, Distribution], tune: int, drawn: Collection[str] = ()) -> None:
        self._shares = {name for name, prior in priors.items() if isinstance(prior, Dirichlet)}
        self._circles = {name: prior.support() for name, prior in priors.items() if prior.is_circular}
        self._category_counts = {
            name: prior.count for name, prior in priors.items() if isinstance(prior, Categorical)
        }
        self._coordinates: list[_Coordinate] = []
        steps = []
        for name, prior in priors.items():
            low, high = _interval_of(prior)
            step = _first_step(prior)
            for member in np.ndindex(prior.shape):
                self._coordinates.append(_Coordinate(name, member, low, high))
                steps.append(step)
        self.directions = np.diag(steps)
        self.seen = np.zeros((tune, len(steps)))

        names = [coordinate.name for coordinate in self._coordinates]
        self._periods = [np.ptp(self._circles.get(name, (0, math.inf))) for name in names]
        self._adapts = np.array([name not in (*self._category_counts, *drawn) for name in names], bool)
        self.followed = [k for k, name in enumerate(names) if name not in drawn]

    def propose(self, values: Values, direction: int, random: np.random.Generator) -> tuple[Values, float]:
        """The values that a step along one direction changes, and the log proposal ratio."""
        changes: dict[str, Any] = {}
        log_ratio = 0.0
        shifts = (self.directions[direction] * random.uniform(0.5, 1.5)).tolist()
        for (name, member, low, high), shift in zip(self._coordinates, shifts, strict=True):
            if not shift:
                continue
            old = float(values[name][member]) if member else values[name]
            new = _constrained(_unconstrained(old, low, high) + shift, low, high)
            if not low < new < high:
                return {}, -math.inf
            if name in self._category_counts:
                new = float(random.integers(self._category_counts[name]))
            elif name in self._circles:
                start, end = self._circles[name]
                new = start + (new - start) % (end - start)
            elif name not in self._shares:
                log_ratio += _log_slope(new, low, high) - _log_slope(old, low, high)
            if member:
                changes.setdefault(name, values[name].copy())[member] = new
            else:
                changes[name] = new
        for name in changes:
            if name in self._shares:
                changes[name], log_jacobian = _on_simplex(values[name], changes[name])
                log_ratio += log_jacobian
        return changes, log_ratio

    def reverse(self, direction: int) -> None:
        self.directions[direction] *= -1

    def adapt(self, direction: int, chance: float, rate: float) -> None:
        """Lengthen or shorten a step, given the chance of acceptance that it had."""
        if not self._adapts[direction]:
            return
        self.directions[direction] *= math.exp(rate * (chance - TARGET_ACCEPTANCE))
        if self._circles:  # on a flat circle no step is ever refused, and they would grow without end
            laps = np.abs(self.directions[direction] / self._periods).max()
            self.directions[direction] /= max(2 * laps, 1.0)

    def learn(self, values: Values, draw: int) -> None:
        """Note the values at a draw of the warm-up. After a half and three quarters of it, turn."""
        self.seen[draw] = [
            _unconstrained(float(np.asarray(values[name])[member]), low, high)
            for name, member, low, high in self._coordinates
        ]
        quarter = len(self.seen) // 4
        if draw in (2 * quarter, 3 * quarter):
            self._turn(self.seen[draw - quarter : draw])

    def _turn(self, recent: np.ndarray) -> None:
        """Take the directions from the Cholesky factor of the covariance of some recent draws."""
        adapting = np.flatnonzero(self._adapts)
        count = len(recent)
        if count < LEAST_SEEN or not 1 < len(adapting) <= count / DRAWS_PER_COORDINATE:
            return
        recent = recent[:, adapting]
        if not np.ptp(recent, axis=0).all():
            return
        covariance = np.cov(recent.T)
        factor = np.linalg.cholesky(covariance + np.diag(covariance.diagonal()) / count).T
        # A correlation that chance could explain would only slow a step, which then touches more parts.
        is_clear = np.abs(factor) > 3 * np.sqrt(covariance.diagonal() / count)
        kept = is_clear | np.eye(len(adapting), dtype=bool)
        self.directions[np.ix_(adapting, adapting)] = np.where(kept, factor, 0.0)
