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
from mppkit.engine.structs import ChainState
from mppkit.errors import FieldError, InputError
from mppkit.parts import Part, SceneView, blaming
from mppkit.parts.hooks import hook
from mppkit.parts.instances import Instances
from mppkit.parts.unknowns import Values, first_values
from mppkit.parts.view import sides_of
from mppkit.space import is_flat

Call = tuple[int, int]  # the addresses of an entry and of its part


@hook
def propose_for(kernel: Any, scene: SceneView) -> Callable:
    """The function to compile for a kernel: its `propose`, unless that depends on the scene."""
    return kernel.propose


def weights_of(term: Any, scene: SceneView) -> dict[str, float]:
    """A term's coefficients times its `weight`. A zero switches off even an infinity."""
    return {
        label: term.weight * coefficient if term.weight and coefficient else 0.0
        for label, coefficient in term.coefficients(scene).items()
    }


class Setting(NamedTuple):
    """Values of the parameters, and all that follows from them."""

    values: Values
    readings: dict[Bound, Reading]
    weights: np.ndarray


class Program:
    """What the chains of a scene share or, if it has parameters or observations, the tiles of one chain.

    The chain holds the statistics with the remembered unary ones first.

    Attributes:
        order: where the chain holds each of the scene's statistics.
        n_unary: the number of unary statistics, which each object remembers.
        n_kept: how many further numbers the terms keep for each object.
        shared_reach: the distance within which neighbours are gathered once for all terms, or -1.
        grid_reach: the longest reach that the grid has to serve.
        setting: the parameters' present values.
    """

    def __init__(self, scene: SceneView) -> None:
        # The scene owns the program. With no cycle, its maps are freed as soon as it is dropped.
        self.scene: SceneView = weakref.proxy(scene)
        terms = _terms_of(scene)
        names = [name for term in terms for name in term.weights]
        weights = np.array([weight for term in terms for weight in term.weights.values()])
        self.order = np.array([names.index(name) for name in scene.statistic_names], int)
        self._tempered = np.array(
            [scene.is_tempered(term.part) for term in terms for _ in term.weights], bool
        )
        self.energy_weights = np.where(self._tempered, weights, 0)
        self.reference_weights = np.where(self._tempered, 0, weights)
        self.constants = np.zeros(len(names))
        self.n_unary = sum(len(term.weights) for term in terms if term.is_remembered)
        self.n_kept = sum(term.binding.memory for term in terms)

        shared = [scene.reach_of(term.part) for term in terms if term.binding.neighbours == "shared"]
        on_the_grid = [scene.reach_of(term.part) for term in terms if not term.binding.state]
        self.shared_reach = max(shared, default=-1.0)
        self.grid_reach = max(on_the_grid, default=0.0)

        self.instances = Instances()
        self.observations: list[ObservationState] = []
        self._unary_calls: list[Call] = []
        self._interaction_calls: list[Call] = []
        self._observation_calls: list[Call] = []
        self._bound: list[Bound] = []
        self._columns: dict[Bound, slice] = {}
        self._entries: dict[Callable, Entry] = {}
        self.effort = new_effort(scene.region, 0.0, 0)
        self._sample = new_chain(self.scene, self)  # it gives the types for which entries are compiled
        self._bind_terms(terms)
        self._derive_call = self._bind_derive()
        self._distribution_calls = self._bind_distributions()

        cell_side = max((observation.effort_cell for observation in self.observations), default=0.0)
        if cell_side:
            self.effort = new_effort(scene.region, cell_side, len(scene.model.kernels or ()))
        self.calls_python = any(observation.calls_python for observation in self.observations)
        readings = {bound: bound.reading for bound in self._bound if bound.parameters}
        self.setting = Setting(first_values(scene.priors), readings, weights)

    @cached_property
    def kernels(self) -> np.ndarray:
        """The kernels' calls. They are compiled only once a chain is to move."""
        calls = [
            self._bind_to_move(kernel, entries.kernel_entry, propose_for(kernel, self.scene))
            for kernel in self.scene.model.kernels or ()
        ]
        return np.array(calls, CALLS)

    def new_state(self, workspaces: list[Bundle]) -> ChainState:
        """A chain's state, with no room for objects yet and no kernels."""
        state = new_chain(self.scene, self)
        state.unary = np.array(self._unary_calls, CALLS)
        state.interactions = np.array(self._interaction_calls, CALLS)
        move = state.move
        move.derive_entry, move.derive_part = self._derive_call
        for k, call in self._distribution_calls.items():
            move.all_marks["entry"][k], move.all_marks["part"][k] = call

        observations = self.observations
        rows = [
            (*call, workspace.address, self.column_of(observation))
            for call, workspace, observation in zip(
                self._observation_calls, workspaces, observations, strict=True
            )
        ]
        move.observations = np.array(rows, ROW)
        move.n_observations = len(observations)
        move.lengths = next((own.lengths for own in observations if own.lengths is not None), np.ones(3))
        move.probed = next((own.probed for own in observations if own.probed.size), move.probed)
        return state

    def column_of(self, observation: ObservationState) -> int:
        """Where the chain holds an observation's statistic."""
        return self._columns[observation].start

    def state_of(self, term: Part) -> Any:
        """The `ObservationState` of one of the scene's terms."""
        return next(observation for observation in self.observations if observation.part is term)

    def _bind_terms(self, terms: list["_Term"]) -> None:
        offset = 0  # of a term's first statistic
        column = self.n_unary  # of the first number that it keeps in an object's memory
        for term in terms:
            size = len(term.weights)
            self._require_short_reach(term.part)
            bound = self._bind_term(term, offset, size, column)
            self._columns[bound] = slice(offset, offset + size)
            offset += size
            column += term.binding.memory

    def _bind_term(self, term: "_Term", offset: int, size: int, column: int) -> Bound:
        binding = term.binding
        if not callable(binding.entry):
            constant = Bound(self.scene, term.part, {}, {})
            self._bound.append(constant)
            self.constants[offset + size - 1] = binding.entry
            return constant
        if binding.state:
            with blaming(term.part):
                observation = binding.state(self.scene, term.part, binding.functions)
            self.observations.append(observation)
            self._observation_calls.append(self._compiled(binding.entry, self._sample.move, observation))
            return observation
        place = {"offset": offset, "size": size, "column": column}
        bound = BoundTerm(self.scene, term.part, binding.functions, place)
        calls = self._unary_calls if term.is_remembered else self._interaction_calls
        calls.append(self._compiled(binding.entry, self._sample, bound))
        return bound

    def _bind_to_move(self, part: Part, wrap: Callable, function: Callable) -> Call:
        bound = Bound(self.scene, part, {"arguments": (function, 1)}, {})
        return self._compiled(wrap(function), self._sample.move, bound)

    def _bind_derive(self) -> Call:
        object_type = self.scene.model.object
        if not object_type.derive:
            return 0, 0
        return self._bind_to_move(object_type, entries.derive_entry, object_type.derive)

    def _bind_distributions(self) -> dict[int, Call]:
        """The call for each row of `move.all_marks` that is not flat."""
        calls = {}
        for row, distribution in enumerate(self.scene.model.object.record_layout.mark_distributions()):
            if is_flat(distribution):
                continue
            functions = {"arguments": (distribution.log_density, 1), "draw_arguments": (distribution.draw, 1)}
            bound = Bound(self.scene, distribution, functions, {})
            entry = entries.distribution_entry(distribution.draw, distribution.log_density)
            calls[row] = self._compiled(entry, self._sample.move, bound)
        return calls

    def _compiled(self, entry: Callable, state: Bundle, bound: Bound) -> Call:
        self._bound.append(bound)
        label = f"{bound.part.kind} '{bound.part.type_name}'"
        return compiled(entry, state, bound.bundle, label).address, bound.bundle.address

    def _require_short_reach(self, term: Part) -> None:
        reach = self.scene.reach_of(term)
        if self.scene.model.window.periodic and min(sides_of(self.scene.bounds)) / 2 < reach < math.inf:
            raise InputError(f"term '{term.type_name}' reaches {reach:g}, over half of the periodic window")

    def setting_for(self, values: Values) -> Setting:
        """What follows from these values. It raises `FieldError` for values that some part cannot take."""
        present, readings, weights = self.setting
        changed = {name for name in present if values[name] is not present[name]}
        readings = dict(readings)
        for bound in readings:
            if changed.isdisjoint(bound.parameters):
                continue
            reading = bound.read(self.instances.of(bound.part, values))
            readings[bound] = reading
            if bound in self._columns:
                weights = self._with_weights_of(reading.part, self._columns[bound], weights)
        return Setting(values, readings, weights)

    def _with_weights_of(self, term: Part, columns: slice, weights: np.ndarray) -> np.ndarray:
        """All the weights, with this term's put in. If those are as they were, it is the very same array."""
        own = list(weights_of(term, self.scene).values())
        if own == weights[columns].tolist():
            return weights
        if not all(weight > -math.inf for weight in own):
            raise FieldError("its weight makes the energy minus infinity or NaN")
        weights = weights.copy()
        weights[columns] = own
        return weights

    def adopt(self, setting: Setting) -> list[Bound]:
        """Show a setting to compiled code. Returns the terms whose statistics are now out of date."""
        stale = []
        for bound, reading in setting.readings.items():
            if reading is bound.reading:
                continue
            differs = bound.show(reading)
            if differs and bound in self._columns:
                stale.append(bound)
        if setting.weights is not self.setting.weights:
            np.copyto(self.energy_weights, setting.weights, where=self._tempered)
            np.copyto(self.reference_weights, setting.weights, where=~self._tempered)
        self.setting = setting
        return stale

    def entry(self, function: Callable, first: Bundle, second: Bundle) -> Entry:
        """One of the engine's own functions, compiled for this scene's bundles."""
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
        """If a part's entry raised this error, raise one that names the part."""
        for bound in self._bound:
            if bound.bundle.failed:
                bound.bundle.failed = False
                bound.fail(error)


class _Term(NamedTuple):
    part: Part
    weights: dict[str, float]
    binding: entries.Binding

    @property
    def is_remembered(self) -> bool:
        return self.binding.neighbours == "none" and callable(self.binding.entry) and not self.binding.state


def _terms_of(scene: SceneView) -> list[_Term]:
    """The scene's terms in the chain's order: the remembered ones first."""
    terms = []
    for part, weights in zip(scene.model.energy, scene.weights, strict=True):
        with blaming(part):
            terms.append(_Term(part, weights, scene.derived(part.chain_binding)))
    return sorted(terms, key=lambda term: not term.is_remembered)
