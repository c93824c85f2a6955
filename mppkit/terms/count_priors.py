"""Priors on the number of objects."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from mppkit.common.limits import MOST_OBJECTS
from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import unpack
from mppkit.engine.bound import Functions
from mppkit.engine.entries import CHANGE, RECOMPUTE, Binding
from mppkit.engine.move import Move
from mppkit.engine.observing import ObservationState
from mppkit.errors import FieldError, InputError
from mppkit.parts import SceneView
from mppkit.parts.fields import NonNegative
from mppkit.parts.unknowns import first_values, merged
from mppkit.parts.view import area_of
from mppkit.terms.base import Term
from mppkit.terms.counting import Count, Intensity

MOST_PROBABILITIES = 50_000
LEFT_OUT = 1e-12  # of a distribution with no upper end
TRIALS = 30
TOO_FEW = 1e300  # a cost that is finite, or no object would have a `score` at the least count


class CountBounds(Term):
    """Keeps the number of objects within bounds. Between them, the model is as it was. See `count_bounds`.

    Attributes:
        lower: the least count.
        upper: the greatest count.
    """

    is_data = False
    tempered = False
    length_powers = {}

    lower: int = Field(0, ge=0, le=MOST_OBJECTS)
    upper: int = Field(MOST_OBJECTS, ge=0, le=MOST_OBJECTS)

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.lower > self.upper:
            raise ValueError(f"'lower' ({self.lower}) should not be above 'upper' ({self.upper})")
        return self

    def check(self, scene: SceneView) -> None:
        if sum(isinstance(term, CountBounds) for term in scene.model.energy) > 1:
            raise InputError("a model has one prior on its count")
        if scene.model.n is not None:
            raise InputError("`n` fixes the count already")
        if self.weight != 1 or "weight" in self._unknown:
            raise InputError("a prior on the count has no weight")
        if scene.model.observed is not None:
            count = len(scene.model.object.record_layout.records(scene.model.observed))
            if not self.lower <= count <= self.upper:
                raise InputError(f"it allows {self.lower} to {self.upper} objects, but {count} are observed")

    def reach(self, scene: SceneView) -> float:
        return 0.0

    def tile_margin(self, scene: SceneView) -> float:
        return math.inf

    def expected_count(self, scene: SceneView, count: float) -> float:
        return min(max(count, self.lower), self.upper)

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        return {"costs": np.zeros(0)}

    def log_normaliser(self, mean: float) -> float:
        """The log of the constant by which it normalises a Poisson process of this mean count."""
        from scipy.special import gammaln, xlogy

        # Summed round the likeliest count, since far in a tail the Poisson distribution function underflows.
        likeliest = int(min(max(mean, self.lower), self.upper))
        width = 50 + 10 * math.isqrt(likeliest)
        counts = np.arange(max(likeliest - width, self.lower), min(likeliest + width, self.upper) + 1)
        return float(np.logaddexp.reduce(xlogy(counts, mean) - gammaln(counts + 1)))

    def chain_binding(self, scene: SceneView) -> Binding:
        return Binding(_entry, {"arguments": (_cost, 1)}, "none", state=_Stateless)


class CountPrior(CountBounds):
    """A prior on the number of objects, in place of the Poisson distribution. See `count_prior`.

    Interactions then weigh the counts further, as they do with an intensity.

    Attributes:
        probabilities: those of `lower`, `lower` + 1 and so on. Without them, all counts from `lower` to
            `upper` are as likely.
    """

    probabilities: tuple[NonNegative, ...] | None = Field(None, min_length=1, max_length=MOST_PROBABILITIES)

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.probabilities:
            possible = np.flatnonzero(self.probabilities)
            if not len(possible) or np.ptp(possible) >= len(possible):
                raise ValueError("the counts with a probability above 0 should follow each other")
            if self.lower + possible[0] > self.upper:
                raise ValueError(f"no count up to 'upper' ({self.upper}) has a probability above 0")
            upper = min(self.upper, self.lower + int(possible[-1]))
            kept = self.probabilities[possible[0] : upper - self.lower + 1]
            vars(self).update(lower=self.lower + int(possible[0]), upper=upper, probabilities=kept)
            self.model_fields_set.update(("lower", "upper"))  # or a copy would begin at 0 again
        if not 0 <= self.upper - self.lower < MOST_PROBABILITIES:
            raise ValueError(f"needs `probabilities`, or an `upper` within {MOST_PROBABILITIES:,} of `lower`")
        return self

    def check(self, scene: SceneView) -> None:
        super().check(scene)
        is_cut_by_image = scene.image and not scene.data and scene.image.valid is not None
        if not scene.model.window.is_box or is_cut_by_image:
            raise InputError("it needs a window that is a box; try `count_bounds`")
        for term in scene.model.energy:
            if isinstance(term, Count):
                raise InputError(f"it sets the count by itself, so leave out the term '{term.type_name}'")
        if _rate_varies(scene):
            raise InputError(
                "it sets the count by itself, so parameters of an intensity may set only the kinds' shares, "
                "as a Dirichlet's do; try `count_bounds`"
            )

    def _distribution(self) -> tuple[np.ndarray, np.ndarray]:
        counts = np.arange(self.lower, self.upper + 1)
        weights = np.array(self.probabilities or np.ones(len(counts)))
        return counts, weights / weights.sum()

    def expected_count(self, scene: SceneView, count: float) -> float:
        return float(np.dot(*self._distribution()))

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        from scipy.special import gammaln

        counts, probabilities = self._distribution()
        poisson_weights = counts * math.log(scene.rate * area_of(scene.region)) - gammaln(counts + 1)
        return {"costs": poisson_weights - np.log(probabilities)}

    def log_normaliser(self, mean: float) -> float:
        return 0.0


def _rate_varies(scene: SceneView) -> bool:
    """Whether the parameters change the intensity of all kinds together, as far as some draws show."""
    priors = merged(*(term.parameter_priors() for term in scene.model.energy if isinstance(term, Intensity)))
    if not priors:
        return False
    random = np.random.default_rng(0)
    rates = [scene.rate]
    for _ in range(TRIALS):
        values = first_values(scene.priors)
        for name, prior in priors.items():
            values[name] = prior.sample(random, math.prod(prior.shape)).reshape(prior.shape)
        with suppress(FieldError):
            rates.append(scene.with_values(values).rate)
    return not np.allclose(rates, scene.rate, rtol=1e-9, atol=0)


def count_prior(
    distribution: Any = None, *, lower: int | None = None, upper: int | None = None
) -> CountPrior:
    """A prior on the number of objects, in place of the Poisson distribution that an intensity gives.

    Args:
        distribution: a frozen discrete distribution from scipy.stats, or the probabilities of `lower`,
            `lower` + 1 and so on. Without it, all counts from `lower` to `upper` are as likely.
        lower: the least count.
        upper: the greatest count.

    Example:
        >>> prior = count_prior([0.2, 0.5, 0.3], lower=1)
        >>> prior.lower, prior.upper
        (1, 3)
    """
    bounds = {"lower": lower or 0, "upper": MOST_OBJECTS if upper is None else upper}
    if hasattr(distribution, "pmf"):
        last = min(distribution.isf(LEFT_OUT) + 1, bounds["upper"])
        if not last - bounds["lower"] < MOST_PROBABILITIES:
            raise InputError(
                f"the distribution of the count reaches beyond {MOST_PROBABILITIES:,}: give `upper`"
            )
        distribution = distribution.pmf(np.arange(bounds["lower"], last + 1))
    elif not isinstance(distribution, Sequence | np.ndarray | None):
        raise InputError(
            "the count needs a list of probabilities, or a discrete distribution from scipy.stats"
        )
    return CountPrior(probabilities=None if distribution is None else [*distribution], **bounds)


def count_bounds(lower: int = 0, upper: int = MOST_OBJECTS) -> CountBounds:
    """A term that keeps the number of objects within bounds. Between them, the model is as it was.

    Args:
        lower: the least count.
        upper: the greatest count.

    Example:
        >>> count_bounds(1, 20).upper
        20
    """
    return CountBounds(lower=lower, upper=upper)


class _Stateless(ObservationState):
    def __init__(self, scene: SceneView, part: CountBounds, functions: Functions) -> None:
        super().__init__(scene, part, functions, {"lower": part.lower})


def _cost(count: int, lower: int, upper: int, costs: np.ndarray) -> float:
    """Too few objects cost nothing, so that a chain can be filled from none."""
    if count > upper:
        return math.inf
    return costs[count - lower] if count >= lower and len(costs) else 0.0


def _entry(move: Move, part: Bundle) -> float:
    now = _cost(move.n, *unpack(part.arguments))
    if move.request == RECOMPUTE:
        return now
    if move.request != CHANGE:
        return 0.0
    count = move.n + move.n_added - move.n_removed
    if count < min(move.n, part.lower):
        return TOO_FEW
    return _cost(count, *unpack(part.arguments)) - now
