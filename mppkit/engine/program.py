"""Lays a scene's parts out for the compiled chain, and builds each chain's storage."""

import inspect
import math
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.engine import entries
from mppkit.engine.bundle import Bundle, bundled
from mppkit.engine.compiler import Entry, compiled
from mppkit.engine.storage import CALLS, new_chain
from mppkit.errors import InputError
from mppkit.parts import Part
from mppkit.scene import blaming
from mppkit.terms import LocalTerm, NeighbourhoodTerm, PairTerm, Term, UnaryTerm

if TYPE_CHECKING:
    from mppkit.scene import Scene


def _is_remembered(term: Term) -> bool:
    return isinstance(term, UnaryTerm) and callable(term.statistic)


class Program:
    """What all the chains of one scene share. Statistics are held with the remembered unary ones first."""

    def __init__(self, scene: "Scene") -> None:
        # The scene owns the program. With no cycle, its maps are freed as soon as it is dropped.
        self.scene: Scene = weakref.proxy(scene)
        terms = scene.model.energy
        order = sorted(range(len(terms)), key=lambda k: not _is_remembered(terms[k]))
        self._terms = [(terms[k], scene.weights[k]) for k in order]
        names = [name for _, own in self._terms for name in own]
        self.order = np.array([names.index(name) for name in scene.statistic_names], int)
        """Where each of the scene's statistics is held."""
        weights = np.array([weight for _, own in self._terms for weight in own.values()])
        tempered = np.array([term.tempered for term, own in self._terms for _ in own], bool)
        self.energy_weights, self.reference_weights = (
            np.where(tempered, weights, 0),
            np.where(tempered, 0, weights),
        )
        self.n_unary = sum(len(own) for term, own in self._terms if _is_remembered(term))
        self.n_totals = sum(term.totals for term in terms if isinstance(term, NeighbourhoodTerm))
        self.constants = np.zeros(len(names))  # what every object adds to a statistic, whatever it is
        shared = [scene.reach_of(term) for term in terms if isinstance(term, (PairTerm, NeighbourhoodTerm))]
        self.shared_reach = max(shared, default=-1.0)
        self._bound: list[tuple[Part, Bundle]] = []
        self._entries: dict[Callable, Entry] = {}
        self._sample = new_chain(self)
        self.unary, self.interactions = self._bind_terms()
        kind = scene.model.object
        self.derive = (
            self._bind(kind, entries.derive_entry(kind.derive), kind.derive, 1) if kind.derive else (0, 0)
        )

    @cached_property
    def kernels(self) -> np.ndarray:
        """Compiled only once a chain is to move."""
        kernels = self.scene.model.kernels or ()
        return np.array(
            [self._bind(k, entries.kernel_entry(k.propose), k.propose, 1) for k in kernels], CALLS
        )

    def _bind_terms(self) -> tuple[np.ndarray, np.ndarray]:
        unary, interactions = [], []
        offset, column = 0, self.n_unary
        for term, own in self._terms:
            place = {"offset": offset, "size": len(own), "reach": self._reach(term)}
            offset += len(own)
            if isinstance(term, UnaryTerm) and not callable(term.statistic):
                self.constants[offset - 1] = term.statistic
                continue
            if isinstance(term, UnaryTerm):
                entry = entries.unary_entry(term.statistic, term.indexed)
                unary.append(self._bind(term, entry, term.statistic, 1, **place))
                continue
            if isinstance(term, NeighbourhoodTerm):
                entry = entries.neighbourhood_entry(
                    term.statistic, term.indexed, term.contribution, term.totals
                )
                extra = self._arguments(term, term.contribution, 2)
                place |= {"column": column, "totals": term.totals, "contribution_arguments": extra}  # type: ignore[dict-item]
                column += term.totals
            elif isinstance(term, PairTerm):
                entry = entries.pair_entry(term.statistic, term.indexed)
            elif isinstance(term, LocalTerm):
                entry = entries.local_entry(term.statistic, term.indexed)
            else:
                raise InputError(
                    f"term '{term.type_name}' cannot be sampled by a chain; choose another solver"
                )
            interactions.append(self._bind(term, entry, term.statistic, 2, **place))
        return np.array(unary, CALLS), np.array(interactions, CALLS)

    def _reach(self, term: Term) -> float:
        reach = self.scene.reach_of(term)
        xmin, xmax, ymin, ymax = self.scene.bounds
        if self.scene.model.window.periodic and min(xmax - xmin, ymax - ymin) / 2 < reach < math.inf:
            raise InputError(f"term '{term.type_name}' reaches {reach:g}, over half of the periodic window")
        return reach

    def _arguments(self, part: Part, function: Callable, skip: int) -> Bundle:
        known = dict(part) | self.scene.prepared(part)
        values = {}
        with blaming(part):
            for name, parameter in list(inspect.signature(function).parameters.items())[skip:]:
                if name == "image" and name not in known:
                    values[name] = self.scene.require_image().grey
                elif name in known or parameter.default is not parameter.empty:
                    values[name] = known.get(name, parameter.default)
                else:
                    raise InputError(f"its argument '{name}' is neither a field nor a key of `prepare`")
            try:
                return bundled(values)
            except TypeError as error:
                raise InputError(str(error)) from None

    def _bind(
        self, part: Part, entry: Callable, function: Callable, skip: int, **place: Any
    ) -> tuple[int, int]:
        bundle = Bundle(failed=False, arguments=self._arguments(part, function, skip), **place)
        self._bound.append((part, bundle))
        state = self._sample if isinstance(part, Term) else self._sample.move
        return compiled(entry, state, bundle, f"{part.kind} '{part.type_name}'").address, bundle.address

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
