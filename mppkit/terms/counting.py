"""The two terms that count objects."""

import math
from collections.abc import Sequence
from typing import Any, Self

from mppkit.errors import InputError
from mppkit.parts import SceneView
from mppkit.parts.fields import Positive
from mppkit.space import Categorical
from mppkit.terms.unary import UnaryTerm


def _one_of_its_type(a: Any) -> tuple[int, float]:
    return a.type, 1.0


class Count(UnaryTerm):
    """A cost for each object. Unlike `intensity`, it is tempered."""

    statistic = 1.0


class Intensity(UnaryTerm):
    """The rate of the reference Poisson process per unit area: in all, or as a list for each type."""

    beta: Positive | tuple[Positive, ...] = 1.0

    tempered = False

    @property
    def indexed(self) -> bool:  # type: ignore[override]
        return isinstance(self.beta, tuple) and len(self.beta) > 1

    @property
    def statistic(self) -> Any:  # type: ignore[override]
        return _one_of_its_type if self.indexed else 1.0

    def check(self, scene: SceneView) -> None:
        types = scene.model.object.marks().get("type", Categorical(1))
        if self.beta == ():
            raise InputError("beta lists no rate")
        if isinstance(self.beta, tuple) and types != Categorical(len(self.beta)):
            raise InputError(
                f"beta lists {len(self.beta)} rates, so the object needs 'types: {len(self.beta)}'"
            )

    def coefficients(self, scene: SceneView) -> dict[str, float]:
        rates = self.beta if isinstance(self.beta, tuple) else (self.beta,)
        # The reference gives each type an equal share, which the factor undoes.
        return {str(k) if self.indexed else "": -math.log(rate * len(rates)) for k, rate in enumerate(rates)}

    def with_weights(self, weights: Sequence[float], scene: SceneView) -> Self:
        rates = tuple(math.exp(-weight) / len(weights) for weight in weights)
        return self.replace(beta=rates if self.indexed else rates[0], weight=1.0)


def intensity(beta: float | Sequence[float]) -> Intensity:
    """The rate of the reference Poisson process. It is never tempered."""
    return Intensity(beta=beta)


count = Count()
