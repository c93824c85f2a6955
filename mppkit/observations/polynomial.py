"""A polynomial background. `polynomial_state.py` integrates it out."""

from collections.abc import Mapping

from pydantic import Field

from mppkit.observations.backgrounds import Background
from mppkit.parts.fields import Finite, Positive


class Polynomial(Background):
    """A baseline that is a constant plus orthogonal polynomials with normal coefficients.

    It is integrated out, so the objects mix as if it were known, and it is drawn only for predictions. It
    needs data on a line and `normal` noise, with no jitter, link, exposure or saturated values.

    Attributes:
        mu: the constant.
        sigma: the term of degree k has a root mean square of about `sigma` x `decay`^k, a priori.
        decay: the factor by which each term is smaller than the one before.
        degree: the highest degree.

    Example:
        >>> Polynomial(mu=10, sigma=5, decay=0.5).degree
        15
    """

    mu: Finite = 0.0
    sigma: Positive
    decay: float = Field(1.0, gt=0, le=1)
    degree: int = Field(15, ge=0, le=63)

    def at(self, known: Mapping[str, object]) -> float:
        return self.mu
