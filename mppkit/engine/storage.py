"""The memory behind a chain: it grows, is laid out in a grid, and can be saved and restored."""

import ctypes
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine import queries
from mppkit.engine.bundles import UNDO, clear_grid
from mppkit.engine.move import MOST_CHANGED
from mppkit.engine.observing import ObservationState
from mppkit.engine.program import Program
from mppkit.engine.window import restrict
from mppkit.errors import InputError
from mppkit.parts import Bounds, SceneView
from mppkit.parts.unknowns import flattened, shaped

_ROOM = 2 * MOST_CHANGED
_SPARE_NEIGHBOURS = 100_000
BRIEF = 500  # objects or proposals that take less time than handing the GIL to another thread and back


def gathered(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """The numbers of some arrays, end to end."""
    return np.concatenate([[], *(array.ravel() for array in arrays)])


def scatter(numbers: Any, arrays: Sequence[np.ndarray]) -> None:
    """The reverse of `gathered`."""
    numbers, start = np.ravel(numbers), 0
    if len(numbers) != sum(array.size for array in arrays):
        raise InputError(
            "the run was made with a likelihood that has since been mended, so it cannot go on exactly"
        )
    for array in arrays:
        array[...] = numbers[start : start + array.size].reshape(array.shape)
        start += array.size


def new_question(
    action: int, objects: np.ndarray, statistics: int, until: int = 0, without: Any = ()
) -> Bundle:
    answers = {"changes": np.zeros((len(objects), statistics)), "allowed": np.ones(len(objects), bool)}
    return Bundle(action=action, objects=objects, until=until, without=np.asarray(without, int), **answers)


class Storage:
    """Owns `state`, the bundle that compiled code works on. It starts with the model's fixed objects."""

    def __init__(self, scene: SceneView, seed: Any, program: Program | None = None) -> None:
        """With another chain's `program` it is a tile of that one, and starts with nothing."""
        is_own = scene.priors or scene.datasets  # else it holds nothing that a chain changes
        self.program = program or (Program(scene) if is_own else scene.derived(Program))
        self.workspaces = [own.new_workspace() for own in self.program.observations]
        self._work = sum(own.work for own in self.program.observations)
        self.state = state = self.program.new_state(self.workspaces)
        self.random = np.random.Generator(np.random.SFC64(seed))
        stream = (ctypes.c_uint64 * 4).from_address(self.random.bit_generator.ctypes.state_address)
        state.move.stream = np.ctypeslib.as_array(stream)
        self._extent = scene.bounds if scene.model.window.periodic else scene.region
        self._linked = False
        self._allocate(2 * _ROOM)
        if program:
            return
        if scene.model.fixed is not None:
            self.ask(queries.FIX, scene.model.object.record_layout.records(scene.model.fixed))
            state.move.n_fixed, state.statistics[:] = state.move.n_stored, 0
        self.recompute()

    def recount(self, count: int) -> None:
        """Evaluate the first `count` objects anew. The observations are left as they are."""
        state = self.state
        columns = state.move.observations["column"]
        kept, state.move.target = state.statistics[columns], count
        self.call(queries.recount)
        state.statistics[columns] = kept

    def recompute(self, observations: Iterable[ObservationState] | None = None) -> None:
        """Evaluate the observations, or some of them, from scratch."""
        for own in self.program.observations if observations is None else observations:
            self.state.statistics[self.program.column_of(own)] = own.recompute(self)

    def call(self, query: Callable) -> float:
        """Run a compiled `query(chain, move)`."""
        move = self.state.move
        return self.program.call(query, self.state, move, brief=move.n_stored + self._work < BRIEF)

    def ask(self, action: int, objects: np.ndarray, until: int = 0, without: Any = ()) -> Bundle:
        """Put one of the `queries` about each of the objects."""
        self.reserve(len(objects) if action < queries.FILL else until)
        ask = new_question(action, objects, len(self.state.change), until, without)
        self.program.call(queries.query, self.state, ask)
        self.state.crowd = 0
        return ask

    def reserve(self, more: int) -> None:
        """Make sure of room for a move after `more` objects, and of an up-to-date grid."""
        state, move = self.state, self.state.move
        count = move.n_stored + more
        if count + MOST_CHANGED >= len(move.objects):
            objects, memory = move.objects[: move.n_stored], state.memory[: move.n_stored]
            self.load(objects, memory, move.n_fixed, capacity=count * 3 // 2 + 2 * _ROOM)
        if not self._linked:
            clear_grid(move.grid, self._extent, self.program.grid_reach, len(move.objects))
            self._linked = True
            self.program.call(queries.relink, move, move.grid)

    def load(self, objects: np.ndarray, memory: np.ndarray, n_fixed: int, capacity: int = 0) -> None:
        """Take over objects together with what the terms remember about them. Evaluates nothing."""
        state, move, count = self.state, self.state.move, len(objects)
        self._allocate(capacity or count * 5 // 4 + 2 * _ROOM)
        move.objects[:count], state.memory[:count] = objects, memory
        move.n_stored, move.n_fixed, self._linked = count, n_fixed, False

    def hold(self, objects: np.ndarray, n_fixed: int) -> None:
        """Take over another chain's objects, and evaluate them."""
        move, capacity = self.state.move, 1 << (len(objects) * 3 // 2 + 2 * _ROOM).bit_length()
        if len(move.objects) != capacity:  # which sets the grid, and so must not depend on what came before
            self.load(objects[:0], self.state.memory[:0], 0, capacity)
        self.reserve(0)
        move.objects[: len(objects)], move.n_fixed = objects, n_fixed
        self.recount(len(objects))
        self.recompute()

    def confine(self, extent: Bounds, active: Bounds) -> None:
        """Before a `load`: the objects lie in `extent`, and may change only within `active`."""
        self._extent = extent
        restrict(self.state.move.window, active)

    def save(self) -> dict[str, np.ndarray]:
        """Everything that the chain's future depends on."""
        state, move = self.state, self.state.move
        return {
            "objects": move.objects[: move.n_stored].copy(),
            "memory": state.memory[: move.n_stored].copy(),
            "sizes": np.array([move.n_fixed, len(move.objects), state.n_invalid, state.heading]),
            "random": move.stream.copy(),
            **{name: getattr(state, name).copy() for name in ("statistics", "steps", "tally")},
            **({"values": flattened(values)} if (values := self.program.setting.values) else {}),
            **({"effort": state.effort.memory.copy()} if state.effort.counts.size else {}),
            "canvas": gathered(own.memory for own in self.program.observations),
        }

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        n_fixed, capacity, self.state.n_invalid, self.state.heading = saved["sizes"].tolist()
        objects, memory = saved["objects"], saved["memory"]
        if memory.shape[1] != self.state.memory.shape[1]:  # a checkpoint of 0.1.0, whose totals were rounded
            self.load(objects[:0], self.state.memory[:0], 0)
            self.ask(queries.FIX, objects)
            memory = self.state.memory[: len(objects)]
        self.load(objects, memory, n_fixed, capacity)
        self.state.move.stream[:] = saved["random"]
        for name in "statistics", "steps", "tally":
            getattr(self.state, name)[:] = saved[name]
        if "effort" in saved:
            self.state.effort.memory[:] = saved["effort"]
        if "values" in saved:
            self.program.adopt(self.program.setting_for(shaped(self.program.scene.priors, saved["values"])))
        scatter(saved.get("canvas", ()), [own.memory for own in self.program.observations])

    def _allocate(self, capacity: int) -> None:
        """Start with empty arrays. Those for scratch are sized for the worst case but barely touched."""
        state, move, program = self.state, self.state.move, self.program
        move.objects = np.zeros(capacity, move.blank.dtype)
        move.floats = move.objects.view(np.float64).reshape(capacity, -1)
        move.integers = move.floats.view(np.int64)
        state.memory = np.zeros((capacity, program.n_unary + program.n_kept))
        if len(move.found) < 2 * capacity + _SPARE_NEIGHBOURS:
            move.found = np.empty(2 * (capacity + _SPARE_NEIGHBOURS), move.blank.dtype)
            state.undo = np.empty(program.n_kept * len(move.found), UNDO)
