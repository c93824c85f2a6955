"""A signal's own functions, and the bundle that holds their arguments."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.bound import Bound, Functions
from mppkit.observations import events, traits
from mppkit.observations.base import columns_for
from mppkit.observations.footprint import Footprint, leading_arguments, new_footprint
from mppkit.observations.layouts import corners_of
from mppkit.observations.noise import Events
from mppkit.observations.trial import identity
from mppkit.observations.view import SignalView
from mppkit.parts import SceneView
from mppkit.parts.data_arguments import Column
from mppkit.parts.record import ObjectRecord


class Arguments(Bound):
    """Keeps the bundle of arguments that a signal's own functions take.

    A chain's `SignalState` adds the data to that bundle, as the further fields `place`.
    """

    def __init__(
        self,
        scene: SceneView,
        part: Any,
        functions: Functions,
        columns: Mapping[str, np.ndarray] | None = None,
        **place: object,
    ) -> None:
        data = scene.data_of(part)
        low, high = corners_of(data)
        self._has_own_reach = part.own_reach_for(scene) is not None
        if self._has_own_reach and not place:
            self._reach = math.inf  # the longest reach is found by calling `own_reach` with this very bundle
        else:
            self._reach = scene.reach_of(part)
        if columns is None:
            columns = columns_for(part, data)
        super().__init__(scene, part, functions, {"low": low, "high": high, **place}, columns)

    def fields(self, part: Any) -> dict[str, Any]:
        fields = super().fields(part)
        if self.parameters and not self._has_own_reach:
            return fields | {"reach": float(part.reach(self.scene))}
        return fields | {"reach": self._reach}


def _unbounded(a: ObjectRecord) -> float:
    return math.inf


def _exponential(value: float) -> float:
    return math.exp(value)


def _takes_medians(medians: tuple[float, ...]) -> None:
    """Never called: a bundle is filled from a function's arguments, and this one's are the medians."""


@lru_cache(maxsize=16)
def _with_medians(medians: tuple[float, ...]) -> Callable:
    return partial(_takes_medians, medians=medians)


def link_function(signal: SignalView) -> Callable:
    """Return the compiled function that turns background plus objects into the mean."""
    if signal.link == "exp":
        return _exponential
    return signal.own_link or identity


def event_columns(signal: SignalView) -> dict[str, Column]:
    """Return the columns that a signal of events reads. Its integral is taken at their medians."""
    return signal.wanted_columns() if isinstance(signal.noise, Events) else {}


def footprint_of(signal: SignalView, scene: SceneView) -> Footprint:
    """Return the functions that give one object's values, reach and spread."""
    return new_footprint(
        signal.statistic_for(scene),
        signal.own_reach_for(scene) or _unbounded,
        dimensions=len(scene.data_of(signal).axes),
        columns=signal.wanted_columns(),
        at_medians=bool(event_columns(signal)),
    )


def functions_of(signal: SignalView, scene: SceneView) -> dict[str, tuple[Callable, int]]:
    """Return, for each field of the bundle, the function whose further arguments it holds."""
    statistic = signal.statistic_for(scene)
    functions: dict[str, tuple[Callable, int]] = {
        "arguments": (statistic, leading_arguments(statistic)),
        "reach_arguments": (signal.own_reach_for(scene) or _unbounded, 1),
        "link_arguments": (link_function(signal), 1),
    }
    if columns := event_columns(signal):
        medians = events.medians_of(scene.data_of(signal), columns)
        functions["typical_arguments"] = _with_medians(medians), 0
    return functions


def as_python(signal: SignalView, scene: SceneView) -> tuple[Footprint, Bundle]:
    """Return a signal's functions and their bundle, ready to be called as plain Python."""
    footprint = traits.tolerant(footprint_of(signal, scene))
    return footprint, Arguments(scene, signal, functions_of(signal, scene)).bundle
