"""One configuration and the random stream that moves it."""

import math
from typing import Any

import numpy as np

from mppkit.common.limits import MOST_OBJECTS
from mppkit.compiler.bundle import Bundle, State
from mppkit.engine import queries, step
from mppkit.engine.assignment import Assignment
from mppkit.engine.changes import weighted
from mppkit.engine.storage import BRIEF, Storage
from mppkit.errors import InputError, RunawayError, model_at_fault
from mppkit.parts import SceneView
from mppkit.parts.unknowns import Values
from mppkit.parts.view import area_of
from mppkit.parts.wording import suggestion
from mppkit.space.geometry import ball_volume

_FILL_ATTEMPTS = 30


def new_log(temperatures: Any, sweep: int, **recording: Any) -> Bundle:
    """A plan for `step.run`, and its place in that plan. Without `rows` it records nothing."""
    blank = {"tune": 0, "rows": np.zeros((0, 0)), "probes": np.zeros((0, 2)), "diagonal": 0.0}
    plan = {"temperatures": np.asarray(temperatures, float), "sweep": sweep, "stop": len(temperatures)}
    return State(draw=0, done=0, budget=0, **plan, **blank | recording)


class Chain:
    """A Markov chain on a scene's configurations. It starts with the model's fixed objects alone.

    Statistics and energies are those of the free objects given the fixed ones. Arrays of statistics follow
    `scene.statistic_names`.
    """

    def __init__(
        self, scene: SceneView, seed: Any = None, max_objects: int | None = None, program: Any = None
    ) -> None:
        self.scene, self.storage = scene, Storage(scene, seed, program)
        self.program, self.random = self.storage.program, self.storage.random
        self.max_objects = max_objects
        self._most_objects, self._most_crowded = _limits(scene, max_objects)
        self._one_sweep = new_log([1.0], 0)

    @property
    def objects(self) -> np.ndarray:
        """A copy of the free objects' records."""
        move = self.storage.state.move
        return move.objects[move.n_fixed : move.n_stored].copy()

    @property
    def fixed(self) -> np.ndarray:
        return self.storage.state.move.objects[: self.storage.state.move.n_fixed].copy()

    @property
    def statistics(self) -> dict[str, float]:
        values = self.storage.state.statistics[self.program.order].tolist()
        return dict(zip(self.scene.statistic_names, values, strict=True))

    @property
    def energy(self) -> float:
        """The running energy. It leaves out terms that are not tempered."""
        return float(weighted(self.storage.state.energy_weights, self.storage.state.statistics))

    @property
    def is_allowed(self) -> bool:
        """Whether the objects have a finite energy."""
        return math.isfinite(self.energies(np.array([*self.statistics.values()]), reference=True))

    @property
    def values(self) -> Values:
        """The parameters' values. Proposals leave them as they are."""
        return self.program.setting.values

    def assign(self, values: Values) -> "Chain":
        """Give some of the parameters new values."""
        for name in values.keys() - self.values.keys():
            raise InputError(f"unknown parameter '{name}'; {suggestion(name, self.values)}")
        Assignment(self.storage, {**self.values, **values})
        return self

    def energies(self, changes: np.ndarray, reference: bool = False) -> np.ndarray:
        """The energy of each row of statistics; with `reference`, minus the log density at T = 1."""
        weights = self.program.energy_weights + (self.program.reference_weights if reference else 0.0)
        with np.errstate(invalid="ignore"):
            return (np.where(changes == 0, 0, weights[self.program.order]) * changes).sum(-1)

    def insert(self, table: Any) -> "Chain":
        """Add objects whatever their energy: all or, after an error, none."""
        objects, before = self.scene.model.object.record_layout.records(table), self.storage.save()
        try:
            for row in np.flatnonzero(~self.storage.ask(queries.INSERT, objects).allowed)[:1]:
                raise InputError(f"object {row + 1} lies outside the window, or has a mark out of range")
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
        model, move = self.scene.model, self.storage.state.move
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

    def adding(self, table: Any, without: Any = ()) -> np.ndarray:
        """What the statistics would gain with each candidate alone. NaN for one that is out of range.

        `without` gives, for each candidate, the index of one of `objects` that it would replace.
        """
        candidates = self.scene.model.object.record_layout.records(table)
        without = np.arange(self.storage.state.move.n)[np.asarray(without, int)]
        if len(without) not in (0, len(candidates)):
            raise ValueError("`without` needs one index for each candidate")
        ask = self.storage.ask(queries.TRY_ADDING, candidates, without=without)
        ask.changes[~ask.allowed] = np.nan
        return ask.changes[:, self.program.order]

    def removing(self) -> np.ndarray:
        """What the statistics would gain without each free object."""
        self.storage.reserve(0)  # which also numbers the objects
        return self.storage.ask(queries.TRY_REMOVING, self.objects).changes[:, self.program.order]

    def losses(self) -> np.ndarray:
        """What each statistic, and in a last column the energy, would lose without each free object."""
        losses = -self.removing()
        return np.column_stack([losses, self.energies(losses)])

    def advance(self, proposals: int, temperature: float = 1.0) -> "Chain":
        """Make some proposals, with no tuning."""
        plan = self._one_sweep
        plan.temperatures[0], plan.sweep, plan.draw, plan.done = temperature, proposals, 0, 0
        self.run(plan, proposals)
        return self

    def run(self, log: Bundle, budget: int) -> None:
        """Follow a plan from `new_log` for at most `budget` proposals."""
        state, log.budget = self.storage.state, budget
        while True:
            self.get_ready(budget > 0)
            self.program.call(step.run, state, log, brief=budget + state.move.n_stored < BRIEF)
            self.stop_a_runaway()
            if log.budget == 0 or log.draw >= log.stop:
                return

    def get_ready(self, to_move: bool = True) -> None:
        """For `step.run`, which returns early when it needs this again."""
        state = self.storage.state
        if not len(state.kernels):
            state.kernels, state.most_crowded = self.program.kernels, self._most_crowded
        if to_move:
            self.storage.reserve(0)

    def stop_a_runaway(self) -> None:
        state = self.storage.state
        count = state.move.n
        if count <= self._most_objects and state.crowd <= self._most_crowded:
            return
        piled = f", {state.crowd} of them within one object's reach" * (state.crowd > self._most_crowded)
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
    reaches = [reach for term in scene.model.energy if (reach := scene.reach_of(term)) < math.inf]
    share = min(ball_volume(max(reaches, default=0.0), scene.dimensions) / area_of(scene.region), 1.0)
    tables = [table for table in (scene.model.start, scene.model.fixed) if table is not None]
    given = sum(len(scene.model.object.record_layout.records(table)) for table in tables)
    size = min(scene.size + given, MOST_OBJECTS)
    return int(min(20_000 + 20 * size, MOST_OBJECTS)), int(500 + 10 * share * size)
