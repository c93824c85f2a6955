"""A prior for shares that add up to 1."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from mppkit.parts.fields import Positive
from mppkit.space.distributions import special
from mppkit.space.distributions.base import Distribution
from mppkit.space.distributions.bounded import Beta

_ROUNDING = 1e-9


class Dirichlet(Distribution):
    """The Dirichlet distribution of positive shares that add up to 1.

    It is a prior for parameters only. The shares lie along the last axis, so `shape=(4, 3)` gives four
    independent sets of three. Chains start at its mean. Methods that concern one number, such as
    `quantiles`, describe a share that is picked at random.

    Attributes:
        a: the concentration of each share. The mean shares are in proportion to it.

    Example:
        >>> import mppkit as mpp
        >>> shares = mpp.parameter("shares", mpp.Dirichlet([1, 1, 1]))
        >>> shares.shape
        (3,)
    """

    a: Annotated[tuple[Positive, ...], Field(min_length=2)]

    @model_validator(mode="after")
    def _one_share_each(self) -> Self:
        vars(self)["shape"] = self.shape or (len(self.a),)
        if self.shape[-1] != len(self.a):
            raise ValueError(f"its shape should end in {len(self.a)}, the length of `a`")
        if self.initial is not None:
            raise ValueError("it starts at its mean, so it takes no `initial`")
        return self

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def first_value(self) -> np.ndarray:
        return np.full(self.shape, np.divide(self.a, sum(self.a)))

    def log_densities(self, values: Any) -> float:
        if np.ndim(values) == 0:
            marginals = [Beta.log_density(values, own, sum(self.a) - own) for own in self.a]
            return float(np.logaddexp.reduce(marginals)) - math.log(len(self.a))
        rows = np.reshape(values, (-1, len(self.a)))
        if not (rows.min() > 0 and np.abs(rows.sum(1) - 1).max() < _ROUNDING):
            return -math.inf
        log_scale = math.lgamma(sum(self.a)) - sum(map(math.lgamma, self.a))
        return len(rows) * log_scale + float((np.log(rows) @ np.subtract(self.a, 1)).sum())

    def sample(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Return `count` numbers: the shares of one draw after another."""
        rows = range(math.ceil(count / len(self.a)))
        sizes = np.array([[special.standard_gamma(random, own) for own in self.a] for _ in rows])
        return (sizes / sizes.sum(-1, keepdims=True)).ravel()[:count]
