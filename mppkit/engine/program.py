"""A scene's parts, compiled and laid out for the chain."""

import inspect
import math
import weakref
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mppkit.compiler.bundle import Bundle, bundled
from mppkit.compiler.cache import Entry, compiled
from mppkit.engine import entries
from mppkit.engine.bundles import CALLS, new_chain
from mppkit.errors import InputError
from mppkit.parts import Part, SceneView, blaming
from mppkit.parts.functions import IMAGE_ARGUMENTS
from mppkit.parts.view import sides_of

Call = tuple[int, int]  # the addresses of an entry and of its part


class Program:
    """What all the chains of one scene share. Statistics are held with the remembered unary ones first."""

    def __init__(self, scene: SceneView) -> None:
        # The scene owns the program. With no cycle, its maps are freed as soon as it is dropped.
        self.scene: SceneView = weakref.proxy(scene)
        terms = [_Term.of(*given, scene) for given in zip(scene.model.energy, scene.weights, strict=True)]
        terms.sort(key=lambda term: not term.is_remembered)
        names = [name for term in terms for name in term.weights]
        self.order = np.array([names.index(name) for name in scene.statistic_names], int)
        """Where each of the scene's statistics is held."""
        weights = np.array([weight for term in terms for weight in term.weights.values()])
        tempered = np.array([term.part.tempered for term in terms for _ in term.weights], bool)
        self.energy_weights = np.where(tempered, weights, 0)
        self.reference_weights = np.where(tempered, 0, weights)
        self.n_unary = sum(len(term.weights) for term in terms if term.is_remembered)
        self.n_kept = sum(term.binding.memory for term in terms)
        self.constants = np.zeros(len(names))  # what every object adds to a statistic, whatever it is
        shared = [scene.reach_of(term.part) for term in terms if term.binding.neighbours == "shared"]
        self.shared_reach = max(shared, default=-1.0)
        self._bound: list[tuple[Part, Bundle]] = []
        self._entries: dict[Callable, Entry] = {}
        self._sample = self.new_state()
        self.unary, self.interactions = self._bind_terms(terms)
        kind = scene.model.object
        self.derive = self._bind_to_move(kind, entries.derive_entry, kind.derive) if kind.derive else (0, 0)

    @cached_property
    def kernels(self) -> np.ndarray:
        """Compiled only once a chain is to move."""
        kernels = self.scene.model.kernels or ()
        return np.array([self._bind_to_move(k, entries.kernel_entry, k.propose) for k in kernels], CALLS)

    def new_state(self) -> Bundle:
        """A chain's state, with no room for objects yet and no entries."""
        shared = "n_unary", "shared_reach", "energy_weights", "reference_weights", "constants"
        return new_chain(self.scene, {name: getattr(self, name) for name in shared})

    def _bind_terms(self, terms: list["_Term"]) -> tuple[np.ndarray, np.ndarray]:
        unary, interactions = list[Call](), list[Call]()
        offset, column = 0, self.n_unary
        for term in terms:
            (entry, functions, _, kept), size, weight = term.binding, len(term.weights), term.part.weight
            if callable(entry):
                place = {"offset": offset, "size": size, "column": column, "reach": self._reach(term.part)}
                call = self._bind(term.part, entry, functions, self._sample, place | {"off": not weight})
                (unary if term.is_remembered else interactions).append(call)
            else:
                self.constants[offset + size - 1] = entry
            offset, column = offset + size, column + kept
        return np.array(unary, CALLS), np.array(interactions, CALLS)

    def _bind_to_move(self, part: Part, wrap: Callable, function: Callable) -> Call:
        return self._bind(part, wrap(function), {"arguments": (function, 1)}, self._sample.move, {})

    def _bind(self, part: Part, entry: Callable, functions: Mapping, state: Bundle, place: dict) -> Call:
        arguments = {field: self._arguments(part, *call) for field, call in functions.items()}
        bundle = Bundle(failed=False, **arguments, **place)
        self._bound.append((part, bundle))
        return compiled(entry, state, bundle, f"{part.kind} '{part.type_name}'").address, bundle.address

    def _reach(self, term: Part) -> float:
        reach = self.scene.reach_of(term)
        if self.scene.model.window.periodic and min(sides_of(self.scene.bounds)) / 2 < reach < math.inf:
            raise InputError(f"term '{term.type_name}' reaches {reach:g}, over half of the periodic window")
        return reach

    def _arguments(self, part: Part, function: Callable, skip: int) -> Bundle:
        known = self.scene.arguments(part)
        values = {}
        with blaming(part):
            for name, parameter in list(inspect.signature(function).parameters.items())[skip:]:
                if name in IMAGE_ARGUMENTS and name not in known:
                    values[name] = self.scene.placed(
                        getattr(self.scene.require_image(), IMAGE_ARGUMENTS[name])
                    )
                elif name in known or parameter.default is not parameter.empty:
                    value = known.get(name, parameter.default)
                    values[name] = self.scene.model.object.number_of(value) if type(value) is str else value
                else:
                    raise InputError(f"its argument '{name}' is neither a field nor a key of `prepare`")
            try:
                return bundled(values)
            except TypeError as error:
                raise InputError(str(error)) from None

    def call(self, function: Callable, first: Bundle, second: Bundle) -> None:
        """Run one of the engine's entries. An exception inside a part is reported under its name."""
        if function not in self._entries:
            label = f"the chain for '{self.scene.model.object.type_name}'"
            self._entries[function] = compiled(function, first, second, label)
        try:
            self._entries[function](first, second)
        except Exception as error:
            for part, bundle in self._bound:
                if bundle.failed:
                    bundle.failed = False
                    cause = f"{type(error).__name__}: {error}"
                    raise InputError(f"{part.kind} '{part.type_name}' failed with {cause}") from None
            raise


class _Term(NamedTuple):
    part: Any
    weights: dict[str, float]
    binding: entries.Binding

    @classmethod
    def of(cls, term: Any, weights: dict[str, float], scene: SceneView) -> "_Term":
        with blaming(term):
            return cls(term, weights, term.binding(scene))

    @property
    def is_remembered(self) -> bool:
        return self.binding.neighbours == "none" and callable(self.binding.entry)
