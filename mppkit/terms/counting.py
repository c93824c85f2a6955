"""The terms that count objects."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

from mppkit.errors import InputError
from mppkit.parts import SceneView
from mppkit.parts.fields import NonNegative, Positive
from mppkit.parts.record import ObjectRecord
from mppkit.parts.unknowns import Unknown
from mppkit.space import Categorical, is_flat
from mppkit.space.marks import Label
from mppkit.terms.unary import UnaryTerm


def _one_of_its_type(a: ObjectRecord) -> tuple[int, float]:
    return a.type, 1.0


class Count(UnaryTerm):
    """A cost for each object. Unlike `intensity`, it is tempered. `mppkit.count` is one of weight 1.

    Example:
        >>> (0.5 * count).weight
        0.5
    """

    is_data = False
    length_powers = {}
    statistic = 1.0


class KindCounts(UnaryTerm):
    """Records the number of objects of each kind, at no cost. A model of several kinds is given one."""

    is_data = False
    tempered = False
    indexed = True
    length_powers = {}
    statistic = staticmethod(_one_of_its_type)

    def coefficients(self, scene: SceneView) -> dict[str, float]:
        return dict.fromkeys(scene.model.object.record_layout.each_kind(), 0.0)


class Intensity(UnaryTerm):
    """The rate of the reference Poisson process per unit area: in all, or by type in a list or a mapping.

    The function `intensity` makes one.

    Attributes:
        beta: the rate.
        expected: the mean count in the window, whatever its size. `beta` then gives only the types' shares.
    """

    beta: Positive | tuple[NonNegative, ...] | dict[Label, NonNegative] = 1.0
    expected: Positive | None = None

    is_data = False
    tempered = False
    length_powers = {"beta": -2}

    @property
    def indexed(self) -> bool:  # type: ignore[override]
        return isinstance(self.beta, tuple | dict) and len(self.beta) > 1

    @property
    def statistic(self) -> Any:  # type: ignore[override]
        return _one_of_its_type if self.indexed else 1.0

    def check(self, scene: SceneView) -> None:
        if self.expected and not scene.model.window.is_box:
            raise InputError("`expected` needs a window that is a box; give `beta` instead")
        if self.of_kind is not None:
            raise InputError("it takes no `of_kind`: give `beta` a rate for each kind")
        if self.indexed and not is_flat(scene.model.object.marks().get("type", Categorical(1))):
            raise InputError("the types' probabilities `p` set their shares already, so give one rate in all")
        self._rates(scene)

    def _rates(self, scene: SceneView) -> dict[str, float]:
        rates = self._betas(scene)
        factor = self.expected / (scene.area * sum(rates.values())) if self.expected else 1.0
        return {name: factor * rate for name, rate in rates.items()}

    def _betas(self, scene: SceneView) -> dict[str, float]:
        if not isinstance(self.beta, tuple | dict):
            return {"": self.beta}
        types = scene.model.object.record_layout.categories().get("type", Categorical(1))
        rates = types.in_order(self.beta) if isinstance(self.beta, dict) else self.beta
        if not any(rates):
            raise InputError("beta lists no rate")
        if types.count != len(rates) and len(scene.model.object.record_layout.each_kind()) > 1:
            raise InputError(f"beta lists {len(rates)} rates, for {types.count} kinds of object")
        if types.count != len(rates):
            raise InputError(f"beta lists {len(rates)} rates, so the object needs 'types: {len(rates)}'")
        return dict(zip(types.names if self.indexed else [""], rates, strict=True))

    def coefficients(self, scene: SceneView) -> dict[str, float]:
        rates = self._rates(scene)
        # The reference gives each type an equal share, which the factor undoes.
        return {name: -math.log(rate * len(rates)) if rate else math.inf for name, rate in rates.items()}

    def with_weights(self, weights: Sequence[float], scene: SceneView) -> Self:
        """This term with the given coefficients, as a fit has estimated them."""
        rates = tuple(math.exp(-weight) / len(weights) for weight in weights)
        if not self.indexed:
            return self.replace(beta=rates[0], expected=None, weight=1.0)
        labels = scene.model.object.record_layout.categories()["type"].labels
        beta = dict(zip(labels, rates, strict=True)) if labels else rates
        return self.replace(beta=beta, expected=None, weight=1.0)


def intensity(
    beta: float | Unknown | Sequence[float | Unknown] | Mapping[str, float | Unknown] = 1.0,
    *,
    expected: float | Unknown | None = None,
) -> Intensity:
    """A term that sets the rate of the reference Poisson process. It is never tempered.

    Args:
        beta: the mean number of objects in a unit of length, area or volume. For several types of object it
            may be a list of rates, or a mapping from their labels. A rate may be a parameter with a prior.
        expected: the mean count in the window, whatever its size. `beta` then gives only the types' shares.

    Example:
        >>> intensity(0.01).beta
        0.01
        >>> intensity(expected=50).expected
        50.0
    """
    return Intensity(beta=beta, expected=expected)


count = Count()
