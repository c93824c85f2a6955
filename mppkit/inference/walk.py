"""Random-walk proposals for some parameters, on scales without ends, that tune themselves."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from mppkit.parts.unknowns import Values
from mppkit.space import Categorical
from mppkit.space.distributions import Dirichlet

TARGET_ACCEPTANCE = 0.5
LEAST_SEEN = 50


def _free(value: float, low: float, high: float) -> float:
    if low == -math.inf:
        return value if high == math.inf else -math.log(high - value)
    return math.log(value - low) - (math.log(high - value) if high < math.inf else 0.0)


def _bounded(free: float, low: float, high: float) -> float:
    if low == -math.inf and high == math.inf:
        return free
    odds = math.exp(min(max(free, -700.0), 700.0))
    if high == math.inf:
        return low + odds
    return high - 1 / odds if low == -math.inf else low + (high - low) / (1 + 1 / odds)


def _log_slope(value: float, low: float, high: float) -> float:
    """Of `_bounded`, but for a constant."""
    return sum(math.log(gap) for gap in (value - low, high - value) if gap < math.inf)


def _on_simplex(old: np.ndarray, grown: np.ndarray) -> tuple[np.ndarray, float]:
    """Shares whose logarithms were shifted, scaled to add up to 1 again, and the log Jacobian of it all."""
    new = grown / grown.sum(-1, keepdims=True)
    return new, float(np.log(new).sum() - np.log(old).sum()) if new.min() > 0 else -math.inf


class Walk:
    """Steps along one direction at a time. They begin as the axes, and turn to suit the posterior.

    Each is followed until a step is refused, and then `reverse`d: a guided walk (Gustafson, 1998).
    An angle wraps round. A share of a Dirichlet walks on its logarithm, and the others make room.
    A category keeps a direction to itself, in which any of its values is as likely to be proposed.

    Attributes:
        directions: one in each row, as long as its mean step.
        seen: the coordinates at each draw of the warm-up.
    """

    def __init__(self, priors: Mapping[str, Any], tune: int, drawn: Collection[str] = ()) -> None:
        """Those that are `drawn` by other means keep directions to themselves, which are never followed."""
        self.names, self._numbers, lengths = list(priors), [], []
        self._shares = {name for name, prior in priors.items() if isinstance(prior, Dirichlet)}
        self._circles = {name: prior.support() for name, prior in priors.items() if prior.is_circular}
        self._choices = {
            name: prior.count for name, prior in priors.items() if isinstance(prior, Categorical)
        }
        for name, prior in priors.items():
            (low, high), first = prior.widest_support(), float(np.ravel(prior.first_value())[0])
            if name in self._shares:
                high = math.inf
            elif name in self._circles or name in self._choices:
                low, high = -math.inf, math.inf
            spread = float(np.ptp(prior.quantiles([0.25, 0.75]))) or abs(first) or 1.0
            for index in np.ndindex(prior.shape):
                self._numbers.append((name, index, low, high))
                lengths.append(spread / 4 if high - low == math.inf == high == -low else 0.3)
        self.directions, self.seen = np.diag(lengths), np.zeros((tune, len(lengths)))
        self._periods = [np.ptp(self._circles.get(name, (0, math.inf))) for name, *_ in self._numbers]
        self._is_real = np.array([name not in (*self._choices, *drawn) for name, *_ in self._numbers], bool)
        self.followed = [k for k, (name, *_) in enumerate(self._numbers) if name not in drawn]

    def propose(self, values: Values, k: int, random: np.random.Generator) -> tuple[dict[str, Any], float]:
        """The changed values, and the log proposal ratio."""
        changes: dict[str, Any] = {}
        ratio, shifts = 0.0, (self.directions[k] * random.uniform(0.5, 1.5)).tolist()
        for (name, index, low, high), shift in zip(self._numbers, shifts, strict=True):
            if not shift:
                continue
            old = float(values[name][index]) if index else values[name]
            new = _bounded(_free(old, low, high) + shift, low, high)
            if not low < new < high:
                return {}, -math.inf
            if name in self._choices:
                new = float(random.integers(self._choices[name]))
            elif name in self._circles:
                start, end = self._circles[name]
                new = start + (new - start) % (end - start)
            elif name not in self._shares:
                ratio += _log_slope(new, low, high) - _log_slope(old, low, high)
            if index:
                changes.setdefault(name, values[name].copy())[index] = new
            else:
                changes[name] = new
        for name in changes if self._shares else ():
            if name in self._shares:
                changes[name], log_jacobian = _on_simplex(values[name], changes[name])
                ratio += log_jacobian
        return changes, ratio

    def reverse(self, k: int) -> None:
        self.directions[k] *= -1

    def adapt(self, k: int, chance: float, rate: float) -> None:
        if not self._is_real[k]:
            return
        self.directions[k] *= math.exp(rate * (chance - TARGET_ACCEPTANCE))
        if self._circles:  # on a flat circle no step is ever refused, and they would grow without end
            laps = np.abs(self.directions[k] / self._periods).max()
            self.directions[k] /= max(2 * laps, 1.0)

    def learn(self, values: Values, draw: int) -> None:
        """Note where it is, and turn after a half and after three quarters of the warm-up."""
        self.seen[draw] = [
            _free(float(np.asarray(values[name])[index]), *ends) for name, index, *ends in self._numbers
        ]
        quarter = len(self.seen) // 4
        real = np.flatnonzero(self._is_real)
        if draw in (2 * quarter, 3 * quarter) and quarter >= LEAST_SEEN and 1 < len(real) <= quarter / 5:
            seen = self.seen[draw - quarter : draw, real]
            covariance = np.cov(seen.T)
            if np.ptp(seen, axis=0).all():
                factor = np.linalg.cholesky(covariance + np.diag(covariance.diagonal()) / quarter).T
                # A lean that chance could explain would only slow a step, which then touches more parts.
                leans = np.abs(factor) > 3 * np.sqrt(covariance.diagonal() / quarter)
                self.directions[np.ix_(real, real)] = np.where(
                    leans | np.eye(len(real), dtype=bool), factor, 0.0
                )
