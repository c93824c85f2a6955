"""One configuration and the random stream that moves it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mppkit.common.limits import MOST_OBJECTS
from mppkit.compiler.bundle import Bundle
from mppkit.engine import queries, step
from mppkit.engine.assignment import Assignment
from mppkit.engine.changes import weighted
from mppkit.engine.program import Program
from mppkit.engine.storage import BRIEF, Seed, Storage
from mppkit.engine.structs import Plan
from mppkit.engine.window import ObjectTable
from mppkit.errors import InputError, RunawayError, model_at_fault
from mppkit.parts import SceneView
from mppkit.parts.unknowns import Values
from mppkit.parts.view import area_of
from mppkit.parts.wording import suggestion
from mppkit.space.geometry import ball_volume

_FILL_ATTEMPTS = 30


def new_plan(
    temperatures: Sequence[float] | np.ndarray,
    sweep: int,
    *,
    tune: int = 0,
    rows: np.ndarray | None = None,
    probes: np.ndarray | None = None,
    diagonal: float = 0.0,
) -> Plan:
    """A `Plan` for `step.run`, at its beginning. Without `rows` it records nothing."""
    return Plan(
        draw=0,
        done=0,
        budget=0,
        temperatures=np.asarray(temperatures, float),
        sweep=sweep,
        stop=len(temperatures),
        tune=tune,
        rows=np.zeros((0, 0)) if rows is None else rows,
        probes=np.zeros((0, 2)) if probes is None else probes,
        diagonal=diagonal,
    )


class Chain:
    """A Markov chain on a scene's configurations, to be driven by hand.

    `sample` runs chains for you. Use this class to test a term or a kernel, or to write a solver. A new chain
    holds only the model's fixed objects. Its statistics and energies are those of the free objects given the
    fixed ones, and arrays of statistics follow `scene.statistic_names`.

    Args:
        scene: a model joined to its data.
        seed: the seed of its random numbers.
        max_objects: the count at which it stops with an error. By default this follows the scene's size.
        program: for the library's own use: that of another chain, of which this one is then a tile.

    Example:
        ```python
        chain = mpp.Chain(mpp.Scene(model, image), seed=1).begin()
        chain.advance(10_000)
        print(len(chain.objects), chain.statistics)
        ```
    """

    def __init__(
        self,
        scene: SceneView,
        seed: Seed = None,
        max_objects: int | None = None,
        program: Program | None = None,
    ) -> None:
        self.scene = scene
        self.storage = Storage(scene, seed, program)
        self.program = self.storage.program
        self.random = self.storage.random
        self.max_objects = max_objects
        self._most_objects, self._most_crowded = _limits(scene, max_objects)
        self._one_sweep = new_plan([1.0], 0)

    @property
    def objects(self) -> np.ndarray:
        """A copy of the free objects' records."""
        move = self.storage.state.move
        return move.objects[move.n_fixed : move.n_stored].copy()

    @property
    def fixed(self) -> np.ndarray:
        """A copy of the fixed objects' records."""
        move = self.storage.state.move
        return move.objects[: move.n_fixed].copy()

    @property
    def statistics(self) -> dict[str, float]:
        """The terms' statistics, by name."""
        values = self.storage.state.statistics[self.program.order].tolist()
        return dict(zip(self.scene.statistic_names, values, strict=True))

    @property
    def energy(self) -> float:
        """The running energy. It leaves out terms that are not tempered."""
        return float(weighted(self.storage.state.energy_weights, self.storage.state.statistics))

    @property
    def is_allowed(self) -> bool:
        """Whether the objects have a finite energy."""
        statistics = np.array(list(self.statistics.values()))
        return math.isfinite(self.energies(statistics, reference=True))

    @property
    def values(self) -> Values:
        """The parameters' values. Proposals leave them as they are."""
        return self.program.setting.values

    def assign(self, values: Values) -> "Chain":
        """Give some of the parameters new values, by name, and return the chain."""
        for name in values:
            if name not in self.values:
                raise InputError(f"unknown parameter '{name}'; {suggestion(name, self.values)}")
        Assignment(self.storage, {**self.values, **values})
        return self

    def energies(self, changes: np.ndarray, reference: bool = False) -> np.ndarray:
        """The energy of each row of statistics.

        Args:
            changes: statistics, or changes of them, along the last axis.
            reference: whether to include the terms that are not tempered. The result is then minus the log
                density at a temperature of 1.
        """
        weights = self.program.energy_weights
        if reference:
            weights = weights + self.program.reference_weights
        with np.errstate(invalid="ignore"):
            return (np.where(changes == 0, 0, weights[self.program.order]) * changes).sum(-1)

    def insert(self, table: ObjectTable) -> "Chain":
        """Add a table of objects whatever their energy, and return the chain.

        Raises:
            InputError: if an object is out of range. None is added then.
        """
        objects = self.scene.model.object.record_layout.records(table)
        before = self.storage.save()
        try:
            refused = np.flatnonzero(~self.storage.ask(queries.INSERT, objects).allowed)
            if len(refused):
                raise InputError(
                    f"object {refused[0] + 1} lies outside the window, or has a mark out of range"
                )
        except InputError:
            self.storage.restore(before)
            raise
        return self._refreshed()

    def _refreshed(self) -> "Chain":
        """A running sum does not recover from a likelihood that was not finite on the way."""
        if not np.isfinite(self.storage.state.statistics).all():
            self.storage.recompute()
        return self

    def clear(self) -> "Chain":
        """Take out the free objects."""
        self.storage.hold(self.fixed, self.storage.state.move.n_fixed)
        return self

    def begin(self) -> "Chain":
        """Add the model's start configuration, and random objects up to its `n` or its least count."""
        model = self.scene.model
        move = self.storage.state.move
        if model.start is not None:
            with model_at_fault("start"):
                self.insert(model.start)
            if not self.is_allowed:
                raise InputError("the model forbids its start configuration: the energy is not finite")
        least = model.fewest_objects
        if model.n is None and move.n >= least:
            return self
        for attempt in range(_FILL_ATTEMPTS):
            if attempt:
                self.advance(10 * least)  # shaking makes room
            candidates = self.scene.random_objects(2 * least + 1000, self.random)
            self.storage.ask(queries.FILL, candidates, until=least)
            if move.n >= least:
                break
        if move.n < least or model.n not in (None, move.n):
            wanted = f"n is {least}" if model.n is not None else f"the least count is {least}"
            raise InputError(f"{wanted}, but {move.n} objects were given or found room; give a valid `start`")
        return self._refreshed()

    def adding(self, table: ObjectTable, without: ArrayLike = ()) -> np.ndarray:
        """What the statistics would gain with each candidate alone. The chain does not change.

        Args:
            table: the candidates.
            without: for each candidate, the index of one of `objects` that it would replace.

        Returns:
            A row of statistics for each candidate, which is NaN if the candidate is out of range.
        """
        candidates = self.scene.model.object.record_layout.records(table)
        without = np.arange(self.storage.state.move.n)[np.asarray(without, int)]
        if len(without) not in (0, len(candidates)):
            raise ValueError("`without` needs one index for each candidate")
        answer = self.storage.ask(queries.TRY_ADDING, candidates, without=without)
        answer.changes[~answer.allowed] = np.nan
        return answer.changes[:, self.program.order]

    def removing(self) -> np.ndarray:
        """What the statistics would gain without each free object."""
        self.storage.reserve(0)  # which also numbers the objects
        return self.storage.ask(queries.TRY_REMOVING, self.objects).changes[:, self.program.order]

    def losses(self) -> np.ndarray:
        """What each statistic, and in a last column the energy, would lose without each free object."""
        losses = -self.removing()
        return np.column_stack([losses, self.energies(losses)])

    def advance(self, proposals: int, temperature: float = 1.0) -> "Chain":
        """Make so many proposals, with no tuning, and return the chain."""
        plan = self._one_sweep
        plan.temperatures[0] = temperature
        plan.sweep = proposals
        plan.draw = 0
        plan.done = 0
        self.run(plan, proposals)
        return self

    def run(self, plan: Bundle, budget: int) -> None:
        """Follow a plan from `new_plan` for at most `budget` proposals."""
        state = self.storage.state
        plan.budget = budget
        while True:
            self.get_ready(budget > 0)
            self.program.call(step.run, state, plan, brief=budget + state.move.n_stored < BRIEF)
            self.stop_a_runaway()
            if plan.budget == 0 or plan.draw >= plan.stop:
                return

    def get_ready(self, to_move: bool = True) -> None:
        """Compile the kernels and make room for a move. `step.run` returns early when it needs this again."""
        state = self.storage.state
        if not len(state.kernels):
            state.kernels = self.program.kernels
            state.most_crowded = self._most_crowded
        if to_move:
            self.storage.reserve(0)

    def stop_a_runaway(self) -> None:
        """Raise `RunawayError` if there are too many objects, in all or in one place."""
        state = self.storage.state
        count = state.move.n
        is_crowded = state.crowd > self._most_crowded
        if count <= self._most_objects and not is_crowded:
            return
        piled = f", {state.crowd} of them within one object's reach" if is_crowded else ""
        gains = self.energies(np.diag(list(self.statistics.values())))
        if gains.size and gains.min() < 0:
            name = self.scene.statistic_names[int(gains.argmin())]
            cause = f"'{name}' pays for more of them (energy {gains.min():.3g}): add a hard core or weaken it"
        else:
            cause = "no term holds them back: lower the intensity"
        raise RunawayError(
            f"the count ran away to {count} objects{piled}; {cause}, "
            "or raise solver.max_objects if this is meant"
        )


def _limits(scene: SceneView, asked: int | None) -> tuple[int, int]:
    """More objects than this, in all or within reach of one, mean that the count is running away."""
    if asked:
        return asked, asked
    model = scene.model
    reaches = [scene.reach_of(term) for term in model.energy]
    longest = max((reach for reach in reaches if reach < math.inf), default=0.0)
    share_within_reach = min(ball_volume(longest, scene.dimensions) / area_of(scene.region), 1.0)
    tables = [table for table in (model.start, model.fixed) if table is not None]
    n_given = sum(len(model.object.record_layout.records(table)) for table in tables)
    size = min(scene.size + n_given, MOST_OBJECTS)
    return int(min(20_000 + 20 * size, MOST_OBJECTS)), int(500 + 10 * share_within_reach * size)
