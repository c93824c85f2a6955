"""The derived quantities of a recorded chain, at each draw."""

from collections.abc import Mapping, Sequence

import numpy as np

from mppkit.common.limits import MOST_TRACE_VALUES
from mppkit.engine.chain import Chain
from mppkit.errors import InputError
from mppkit.observations.likelihoods import Objects
from mppkit.parts import blaming
from mppkit.parts.unknowns import Values
from mppkit.solvers.derived import Derived


def quantities(parts: Sequence[Derived], objects: np.ndarray, values: Values) -> dict[str, np.ndarray]:
    """Each derived quantity by its name, for these objects and these values of the parameters."""
    in_order = np.sort(objects, order="x")
    return {part.label: _quantity(part, in_order, values) for part in parts}


def _of_chain(chain: Chain) -> dict[str, np.ndarray]:
    return quantities(chain.scene.model.derived, np.concatenate([chain.fixed, chain.objects]), chain.values)


def _quantity(part: Derived, objects: np.ndarray, values: Values) -> np.ndarray:
    with blaming(part):
        try:
            with np.errstate(all="ignore"):
                value = np.asarray(part.at(Objects(objects.copy()), values))
        except Exception as error:  # the user's own code
            raise InputError(f"with {len(objects)} objects it raised {error!r}") from error
        if value.dtype.kind not in "biuf":
            raise InputError(f"it should return a number or an array of numbers, not {value.tolist()!r:.40}")
    return value


class DerivedDraws:
    """Notes the derived quantities at each draw. The chain's first state settles the shape of each."""

    def __init__(self, chain: Chain, draws: int) -> None:
        first = _of_chain(chain)
        if draws * sum(value.size for value in first.values()) > MOST_TRACE_VALUES:
            raise InputError(f"the derived quantities would hold over {MOST_TRACE_VALUES:,} values")
        self._draws = {name: np.full((draws, *value.shape), value, float) for name, value in first.items()}

    def note(self, chain: Chain, draw: int) -> None:
        for name, value in _of_chain(chain).items():
            shape = self._draws[name].shape[1:]
            if value.shape != shape:
                raise InputError(
                    f"derived '{name}': its shape went from {shape} to {value.shape}, but must stay the same"
                )
            self._draws[name][draw] = value

    def variables(self, draws: int) -> dict[str, np.ndarray]:
        return {name: values[:draws] for name, values in self._draws.items()}

    def state(self, draws: int) -> dict[str, np.ndarray]:
        return {f"derived_{name}": values for name, values in self.variables(max(draws, 1)).items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, values in self._draws.items():
            saved = state[f"derived_{name}"]
            values[: len(saved)] = saved
