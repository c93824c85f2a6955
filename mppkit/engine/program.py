"""A scene's parts, compiled and laid out for the chain."""

import math
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.cache import Entry, compiled
from mppkit.engine import entries
from mppkit.engine.bound import Bound, BoundTerm, Reading
from mppkit.engine.bundles import CALLS, new_chain
from mppkit.engine.effort import new_effort
from mppkit.engine.observing import ROW, ObservationState
from mppkit.errors import FieldError, InputError
from mppkit.parts import Part, SceneView, blaming
from mppkit.parts.instances import Instances
from mppkit.parts.unknowns import Values, first_values
from mppkit.parts.view import sides_of
from mppkit.space import is_flat

Call = tuple[int, int]  # the addresses of an entry and of its part


def weights_of(term: Any, scene: SceneView) -> dict[str, float]:
    """The coefficients times `weight`. A zero switches off even an infinity."""
    own = term.coefficients(scene).items()
    return {label: term.weight * value if term.weight and value else 0.0 for label, value in own}


class Setting(NamedTuple):
    """Values of the parameters, and all that follows from them."""

    values: Values
    readings: dict[Bound, Reading]
    weights: np.ndarray


class Program:
    """What the chains of a scene share or, if it has parameters or observations, the tiles of one chain.

    Statistics are held with the remembered unary ones first.
    """

    def __init__(self, scene: SceneView) -> None:
        # The scene owns the program. With no cycle, its maps are freed as soon as it is dropped.
        self.scene: SceneView = weakref.proxy(scene)
        terms = [_Term.of(*given, scene) for given in zip(scene.model.energy, scene.weights, strict=True)]
        terms.sort(key=lambda term: not term.is_remembered)
        names = [name for term in terms for name in term.weights]
        self.order = np.array([names.index(name) for name in scene.statistic_names], int)
        """Where each of the scene's statistics is held."""
        weights = np.array([weight for term in terms for weight in term.weights.values()])
        self._tempered = np.array([scene.is_tempered(t.part) for t in terms for _ in t.weights], bool)
        self.energy_weights = np.where(self._tempered, weights, 0)
        self.reference_weights = np.where(self._tempered, 0, weights)
        self.n_unary = sum(len(term.weights) for term in terms if term.is_remembered)
        self.n_kept = sum(term.binding.memory for term in terms)
        self.constants = np.zeros(len(names))  # what every object adds to a statistic, whatever it is
        shared = [scene.reach_of(term.part) for term in terms if term.binding.neighbours == "shared"]
        self.shared_reach = max(shared, default=-1.0)
        self.grid_reach = max((scene.reach_of(t.part) for t in terms if not t.binding.state), default=0.0)
        self.instances = Instances()
        self.observations: list[ObservationState] = []
        self._observation_calls: list[Call] = []
        self._bound: list[Bound] = []
        self._columns: dict[Bound, slice] = {}
        self._entries: dict[Callable, Entry] = {}
        self.effort = new_effort(scene.region, 0.0, 0)
        self._sample = self._blank_state()
        self._bind_terms(terms)
        if side := max((own.effort_cell for own in self.observations), default=0.0):
            self.effort = new_effort(scene.region, side, len(scene.model.kernels or ()))
        self.calls_python = any(own.calls_python for own in self.observations)
        kind = scene.model.object
        self._derive = self._bind_to_move(kind, entries.derive_entry, kind.derive) if kind.derive else (0, 0)
        self._laws = {
            k: self._bind_law(law) for k, law in enumerate(kind.record_layout.mark_laws()) if not is_flat(law)
        }
        readings = {bound: bound.reading for bound in self._bound if bound.parameters}
        self.setting = Setting(first_values(scene.priors), readings, weights)

    @cached_property
    def kernels(self) -> np.ndarray:
        """Compiled only once a chain is to move."""
        kernels = self.scene.model.kernels or ()
        calls = [self._bind_to_move(k, entries.kernel_entry, k.propose_for(self.scene)) for k in kernels]
        return np.array(calls, CALLS)

    def _blank_state(self) -> Bundle:
        shared = "n_unary", "shared_reach", "energy_weights", "reference_weights", "constants", "effort"
        return new_chain(self.scene, {name: getattr(self, name) for name in shared})

    def new_state(self, workspaces: list[Bundle]) -> Bundle:
        """A chain's state, with no room for objects yet and no kernels."""
        move = (state := self._blank_state()).move
        state.unary, state.interactions = self._unary, self._interactions
        move.derive_entry, move.derive_part = self._derive
        for k, call in self._laws.items():
            move.all_marks["entry"][k], move.all_marks["part"][k] = call
        rows = zip(self._observation_calls, workspaces, self.observations, strict=True)
        move.observations = np.array(
            [(*call, workspace.address, self.column_of(own)) for call, workspace, own in rows], ROW
        )
        move.n_observations = len(self.observations)
        move.lengths = next((own.lengths for own in self.observations if own.lengths is not None), np.ones(3))
        move.probed = next((own.probed for own in self.observations if own.probed.size), move.probed)
        return state

    def column_of(self, observation: ObservationState) -> int:
        """Where its statistic is held."""
        return self._columns[observation].start

    def state_of(self, term: Any) -> Any:
        """The `ObservationState` of one of the scene's terms."""
        return next(own for own in self.observations if own.part is term)

    def _bind_terms(self, terms: list["_Term"]) -> None:
        unary, interactions = list[Call](), list[Call]()
        offset, column = 0, self.n_unary
        for term in terms:
            (entry, functions, _, kept, state), size = term.binding, len(term.weights)
            place = {"offset": offset, "size": size, "column": column}
            self._require_short_reach(term.part)
            if state and callable(entry):
                with blaming(term.part):
                    bound = state(self.scene, term.part, functions)
                self.observations.append(bound)
                self._observation_calls.append(self._compiled(entry, self._sample.move, bound))
            elif callable(entry):
                bound = BoundTerm(self.scene, term.part, functions, place)
                (unary if term.is_remembered else interactions).append(
                    self._compiled(entry, self._sample, bound)
                )
            else:
                self._bound.append(bound := Bound(self.scene, term.part, {}, {}))
                self.constants[offset + size - 1] = entry
            self._columns[bound] = slice(offset, offset + size)
            offset, column = offset + size, column + kept
        self._unary, self._interactions = np.array(unary, CALLS), np.array(interactions, CALLS)

    def _bind_to_move(self, part: Part, wrap: Callable, function: Callable) -> Call:
        bound = Bound(self.scene, part, {"arguments": (function, 1)}, {})
        return self._compiled(wrap(function), self._sample.move, bound)

    def _bind_law(self, law: Any) -> Call:
        bound = Bound(
            self.scene, law, {"arguments": (law.log_density, 1), "draw_arguments": (law.draw, 1)}, {}
        )
        return self._compiled(entries.law_entry(law.draw, law.log_density), self._sample.move, bound)

    def _compiled(self, entry: Callable, state: Bundle, bound: Bound) -> Call:
        self._bound.append(bound)
        label = f"{bound.part.kind} '{bound.part.type_name}'"
        return compiled(entry, state, bound.bundle, label).address, bound.bundle.address

    def _require_short_reach(self, term: Part) -> None:
        reach = self.scene.reach_of(term)
        if self.scene.model.window.periodic and min(sides_of(self.scene.bounds)) / 2 < reach < math.inf:
            raise InputError(f"term '{term.type_name}' reaches {reach:g}, over half of the periodic window")

    def setting_for(self, values: Values) -> Setting:
        """Raises `FieldError` for values that some part cannot take."""
        now, readings, weights = self.setting
        changed = {name for name in now if values[name] is not now[name]}
        readings = dict(readings)
        for bound in readings:
            if not changed.isdisjoint(bound.parameters):
                readings[bound] = reading = bound.read(self.instances.of(bound.part, values))
                if bound in self._columns:
                    weights = self._with_weights_of(reading.part, self._columns[bound], weights)
        return Setting(values, readings, weights)

    def _with_weights_of(self, term: Any, columns: slice, weights: np.ndarray) -> np.ndarray:
        """The very same array, if the term's are as they were."""
        own = [*weights_of(term, self.scene).values()]
        if own == weights[columns].tolist():
            return weights
        if not all(weight > -math.inf for weight in own):
            raise FieldError("its weight makes the energy minus infinity or NaN")
        weights = weights.copy()
        weights[columns] = own
        return weights

    def adopt(self, setting: Setting) -> list[Bound]:
        """Show a setting to compiled code. Returns the terms whose statistics are now out of date."""
        stale = [b for b, reading in setting.readings.items() if reading is not b.reading and b.show(reading)]
        if setting.weights is not self.setting.weights:
            np.copyto(self.energy_weights, setting.weights, where=self._tempered)
            np.copyto(self.reference_weights, setting.weights, where=~self._tempered)
        self.setting = setting
        return [bound for bound in stale if bound in self._columns]

    def entry(self, function: Callable, first: Bundle, second: Bundle) -> Entry:
        if function not in self._entries:
            label = f"the chain for '{self.scene.model.object.type_name}'"
            self._entries[function] = compiled(function, first, second, label)
        return self._entries[function]

    def call(self, function: Callable, first: Bundle, second: Bundle, brief: bool = False) -> float:
        """Run one of the engine's entries. An exception inside a part is reported under its name."""
        entry = self.entry(function, first, second)
        try:
            return entry(first, second, brief or self.calls_python)
        except Exception as error:
            self.blame(error)
            raise

    def blame(self, error: Exception) -> None:
        for bound in self._bound:
            if bound.bundle.failed:
                bound.bundle.failed = False
                bound.fail(error)


class _Term(NamedTuple):
    part: Any
    weights: dict[str, float]
    binding: entries.Binding

    @classmethod
    def of(cls, term: Any, weights: dict[str, float], scene: SceneView) -> "_Term":
        with blaming(term):
            return cls(term, weights, scene.derived(term.chain_binding))

    @property
    def is_remembered(self) -> bool:
        return self.binding.neighbours == "none" and callable(self.binding.entry) and not self.binding.state
