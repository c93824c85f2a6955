"""The memory behind a chain: it grows, is laid out in a grid, and can be saved and restored."""

import ctypes
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mppkit.engine import queries
from mppkit.engine.bundles import UNDO, clear_grid
from mppkit.engine.move import MOST_CHANGED
from mppkit.engine.observing import ObservationState
from mppkit.engine.program import Program
from mppkit.engine.structs import Question
from mppkit.engine.window import restrict
from mppkit.errors import InputError
from mppkit.parts import Bounds, SceneView
from mppkit.parts.unknowns import flattened, shaped

_ROOM = 2 * MOST_CHANGED
_SPARE_NEIGHBOURS = 100_000
BRIEF = 500  # objects or proposals that take less time than handing the GIL to another thread and back

Seed = int | np.integer | Sequence[int] | np.ndarray | np.random.SeedSequence | None


def gathered(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """The numbers of some arrays, end to end."""
    return np.concatenate([[], *(array.ravel() for array in arrays)])


def scatter(numbers: ArrayLike, arrays: Sequence[np.ndarray]) -> None:
    """Copy numbers from `gathered` back into the arrays."""
    numbers = np.ravel(numbers)
    if len(numbers) != sum(array.size for array in arrays):
        raise InputError(
            "the run was made with a likelihood that has since been mended, so it cannot go on exactly"
        )
    start = 0
    for array in arrays:
        array[...] = numbers[start : start + array.size].reshape(array.shape)
        start += array.size


def new_question(
    action: int, objects: np.ndarray, n_statistics: int, until: int = 0, without: ArrayLike = ()
) -> Question:
    return Question(
        action=action,
        objects=objects,
        until=until,
        without=np.asarray(without, int),
        changes=np.zeros((len(objects), n_statistics)),
        allowed=np.ones(len(objects), bool),
    )


def _program_for(scene: SceneView) -> Program:
    """A new chain's program. With no parameters and no data nothing in it changes, so chains share it."""
    if scene.priors or scene.datasets:
        return Program(scene)
    return scene.derived(Program)


class Storage:
    """Owns `state`, the bundle that compiled code works on. It starts with the model's fixed objects."""

    def __init__(self, scene: SceneView, seed: Seed, program: Program | None = None) -> None:
        """With another chain's `program` it is a tile of that one, and starts with nothing."""
        self.program = program or _program_for(scene)
        self.workspaces = [observation.new_workspace() for observation in self.program.observations]
        self._work = sum(observation.work for observation in self.program.observations)
        self.state = self.program.new_state(self.workspaces)
        move = self.state.move
        self.random = np.random.Generator(np.random.SFC64(seed))
        # Compiled code steps the generator's own state, so that both sides draw from one stream.
        stream = (ctypes.c_uint64 * 4).from_address(self.random.bit_generator.ctypes.state_address)
        move.stream = np.ctypeslib.as_array(stream)
        self._extent = scene.bounds if scene.model.window.periodic else scene.region
        self._linked = False
        self._allocate(2 * _ROOM)
        if program:
            return
        if scene.model.fixed is not None:
            self.ask(queries.FIX, scene.model.object.record_layout.records(scene.model.fixed))
            move.n_fixed = move.n_stored
            self.state.statistics[:] = 0
        self.recompute()

    def recount(self, count: int) -> None:
        """Evaluate the first `count` objects anew. The observations are left as they are."""
        state = self.state
        columns = state.move.observations["column"]
        kept = state.statistics[columns]
        state.move.target = count
        self.call(queries.recount)
        state.statistics[columns] = kept

    def recompute(self, observations: Iterable[ObservationState] | None = None) -> None:
        """Evaluate the observations, or some of them, from scratch."""
        if observations is None:
            observations = self.program.observations
        for observation in observations:
            self.state.statistics[self.program.column_of(observation)] = observation.recompute(self)

    def call(self, query: Callable) -> float:
        """Run a compiled `query(chain, move)`."""
        move = self.state.move
        return self.program.call(query, self.state, move, brief=move.n_stored + self._work < BRIEF)

    def ask(self, action: int, objects: np.ndarray, until: int = 0, without: ArrayLike = ()) -> Question:
        """Put one of the `queries` about each of the objects. The `Question` comes back with its answers."""
        self.reserve(len(objects) if action in (queries.FIX, queries.INSERT) else until)
        question = new_question(action, objects, len(self.state.change), until, without)
        self.program.call(queries.query, self.state, question)
        self.state.crowd = 0
        return question

    def reserve(self, more: int) -> None:
        """Make sure of room for a move after `more` objects, and of an up-to-date grid."""
        move = self.state.move
        count = move.n_stored + more
        if count + MOST_CHANGED >= len(move.objects):
            objects = move.objects[: move.n_stored]
            memory = self.state.memory[: move.n_stored]
            self.load(objects, memory, move.n_fixed, capacity=count * 3 // 2 + 2 * _ROOM)
        if not self._linked:
            clear_grid(move.grid, self._extent, self.program.grid_reach, len(move.objects))
            self._linked = True
            self.program.call(queries.relink, move, move.grid)

    def load(self, objects: np.ndarray, memory: np.ndarray, n_fixed: int, capacity: int = 0) -> None:
        """Take over objects together with what the terms remember about them. Evaluates nothing."""
        count = len(objects)
        self._allocate(capacity or count * 5 // 4 + 2 * _ROOM)
        move = self.state.move
        move.objects[:count] = objects
        self.state.memory[:count] = memory
        move.n_stored = count
        move.n_fixed = n_fixed
        self._linked = False

    def hold(self, objects: np.ndarray, n_fixed: int) -> None:
        """Take over another chain's objects, and evaluate them."""
        move = self.state.move
        # The capacity sets the grid, and so must not depend on what came before.
        capacity = 2 ** (len(objects) * 3 // 2 + 2 * _ROOM).bit_length()
        if len(move.objects) != capacity:
            self.load(objects[:0], self.state.memory[:0], 0, capacity)
        self.reserve(0)
        move.objects[: len(objects)] = objects
        move.n_fixed = n_fixed
        self.recount(len(objects))
        self.recompute()

    def confine(self, extent: Bounds, active: Bounds) -> None:
        """Before a `load`: the objects lie in `extent`, and may change only within `active`."""
        self._extent = extent
        restrict(self.state.move.window, active)

    def save(self) -> dict[str, np.ndarray]:
        """Everything that the chain's future depends on. The keys are those of stored checkpoints."""
        state = self.state
        move = state.move
        saved = {
            "objects": move.objects[: move.n_stored].copy(),
            "memory": state.memory[: move.n_stored].copy(),
            "sizes": np.array([move.n_fixed, len(move.objects), state.n_invalid, state.heading]),
            "random": move.stream.copy(),
            "statistics": state.statistics.copy(),
            "steps": state.steps.copy(),
            "tally": state.tally.copy(),
        }
        if self.program.setting.values:
            saved["values"] = flattened(self.program.setting.values)
        if state.effort.counts.size:
            saved["effort"] = state.effort.memory.copy()
        saved["canvas"] = gathered(observation.memory for observation in self.program.observations)
        return saved

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        """Go back to a state from `save`."""
        n_fixed, capacity, self.state.n_invalid, self.state.heading = saved["sizes"].tolist()
        objects = saved["objects"]
        memory = saved["memory"]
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
            values = shaped(self.program.scene.priors, saved["values"])
            self.program.adopt(self.program.setting_for(values))
        scatter(saved.get("canvas", ()), [observation.memory for observation in self.program.observations])

    def _allocate(self, capacity: int) -> None:
        """Start with empty arrays. Those for scratch are sized for the worst case but barely touched."""
        state = self.state
        move = state.move
        program = self.program
        move.objects = np.zeros(capacity, move.blank.dtype)
        move.floats = move.objects.view(np.float64).reshape(capacity, -1)
        move.integers = move.floats.view(np.int64)
        state.memory = np.zeros((capacity, program.n_unary + program.n_kept))
        if len(move.found) < 2 * capacity + _SPARE_NEIGHBOURS:
            move.found = np.empty(2 * (capacity + _SPARE_NEIGHBOURS), move.blank.dtype)
            state.undo = np.empty(program.n_kept * len(move.found), UNDO)
