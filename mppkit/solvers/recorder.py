"""The worker that runs a chain and keeps its draws."""

import math
import time
from collections.abc import Mapping

import numpy as np

from mppkit.common.limits import MOST_TRACE_VALUES
from mppkit.compiler.bundle import Bundle
from mppkit.engine.ahead import prepare_to_move
from mppkit.engine.chain import Chain, new_plan
from mppkit.engine.tiles import PROPOSALS_PER_OBJECT, Spread, Tiling
from mppkit.errors import InputError
from mppkit.inference.observed import conditioned
from mppkit.observations import name_of
from mppkit.parts import SceneView
from mppkit.parts.hooks import hook
from mppkit.parts.view import sides_of
from mppkit.solvers.base import Record
from mppkit.solvers.derived_draws import DerivedDraws
from mppkit.solvers.parameter_draws import ParameterDraws
from mppkit.solvers.rung import ChainSettings, Rung
from mppkit.terms import Term

N_PROBES = 12
# By the number of axes: the golden ratio's reciprocal, and its analogues.
_PROBE_STEPS = [0.6180339887], [0.7548776662, 0.5698402910], [0.8191725134, 0.6710436067, 0.5497004779]
N_TOTALS = 3  # a row of the log begins with the count, the energy and the log density
BATCH_SECONDS = 0.05
FIRST_BATCH = 1000  # proposals
TILED_BATCH = 1_000_000


@hook
def scores(term: Term, objects: np.ndarray, statistics: np.ndarray) -> np.ndarray | None:
    """Each object's `score`, given what this term's statistics would lose without it.

    It is asked when a chain's result is made. The first term that does not return None decides. If all do,
    the score is the energy's rise without the object.
    """
    return None


def _probes(scene: SceneView) -> np.ndarray:
    """Points spread evenly over the window. There are none for objects that have no position."""
    count = 0 if scene.model.object.position == {} else N_PROBES
    shares = (0.5 + np.arange(count)[:, None] * _PROBE_STEPS[scene.dimensions - 1]) % 1
    return shares * sides_of(scene.region) + scene.region[::2]


def _recording_log(solver: ChainSettings, scene: SceneView) -> Bundle:
    """The plan of a whole run, with a row to fill in at each draw."""
    temperatures = solver.temperatures()
    probes = _probes(scene)
    n_columns = N_TOTALS + len(scene.statistic_names) + len(scene.kernel_names) + len(probes)
    n_parameters = sum(math.prod(prior.shape) for prior in scene.priors.values())
    if len(temperatures) * (n_columns + n_parameters) * (scene.model.chains or 1) > MOST_TRACE_VALUES:
        raise InputError(f"the trace would hold over {MOST_TRACE_VALUES:,} values; use fewer, longer draws")
    return new_plan(
        temperatures,
        solver.sweep or 1,
        tune=len(temperatures) - solver.draws,
        rows=np.zeros((len(temperatures), n_columns)),
        probes=probes,
        diagonal=math.dist(scene.region[::2], scene.region[1::2]),
    )


class Recorder:
    """A `Worker` that follows the solver's temperatures, in batches short enough to interrupt.

    Attributes:
        notes_each_draw: whether Python has something to record at each draw, besides the compiled chain.
    """

    def __init__(
        self, solver: ChainSettings, scene: SceneView, seed: np.random.SeedSequence, spread: Spread
    ) -> None:
        scene = conditioned(scene)
        self.solver = solver
        self.scene = scene
        if spread is not map:
            scene.derived(prepare_to_move)
        self.log = _recording_log(solver, scene)
        self.n_warmup: int = self.log.tune
        n_draws = len(self.log.rows)
        self.rung = Rung(solver, scene, seed, self.log, spread)
        self.tiling = Tiling(self.chain, solver.tile, spread) if solver.tile and self.rung.moves else None
        updates = self.rung.updates
        self.parameters = ParameterDraws(self.rung, updates, n_draws) if updates else None
        self.derived = DerivedDraws(self.chain, n_draws) if scene.model.derived else None
        self.notes_each_draw = bool(self.parameters or self.derived)
        self._to_store = self._draws_to_store()
        self._stored: dict[int, np.ndarray] = {}
        self._budget = FIRST_BATCH
        # Whatever has to be compiled is compiled here, on the main thread, where Ctrl-C can stop it.
        self.chain.run(self.log, 0)
        self.chain.removing()

    def _draws_to_store(self) -> np.ndarray:
        """The draws whose objects are kept, in order. The last draw always is."""
        thin = self.solver.thin or 1
        if not self.rung.moves and not self.scene.datasets:  # nothing that is stored ever changes
            thin = self.solver.draws
        n_draws = len(self.log.rows)
        thinned = range(self.n_warmup + thin - 1, n_draws, thin)
        return np.unique([*self.solver.stored_warmup(self.scene), *thinned, n_draws - 1])

    @property
    def chain(self) -> Chain:
        return self.rung.chain

    @property
    def progress(self) -> float:
        log = self.log
        return (log.draw * log.sweep + log.done) / (len(log.rows) * log.sweep)

    def follow_pilot(self) -> None:
        self.rung.follow_pilot()

    def advance(self) -> None:
        deadline = time.perf_counter() + BATCH_SECONDS
        while self.progress < 1 and time.perf_counter() < deadline:
            self._run_batch()

    def _run_batch(self) -> None:
        """Make one batch of proposals. It stops at the next draw at which Python has something to do."""
        log = self.log
        first = log.draw
        next_stored = int(self._to_store[np.searchsorted(self._to_store, first)])
        log.stop = next_stored + 1
        if self.derived:
            log.stop = min(log.stop, first + 1)
        elif self.notes_each_draw:
            log.stop = min(log.stop, self.rung.next_update())

        start_time = time.perf_counter()
        is_spent = self._propose(self._budget)
        self._adapt_budget(time.perf_counter() - start_time, is_spent)

        is_stored = log.draw > next_stored
        if is_stored:
            self._stored[next_stored] = self.chain.objects
        if self.notes_each_draw and log.draw > first:
            self._note(log.draw - 1, is_stored)
            if self.parameters:  # they stayed the same throughout the batch
                self.parameters.rows[first : log.draw] = self.parameters.rows[log.draw - 1]

    def _adapt_budget(self, seconds: float, is_spent: bool) -> None:
        """Aim at batches of `BATCH_SECONDS`."""
        if seconds > BATCH_SECONDS:
            least = FIRST_BATCH if self.notes_each_draw else 1  # Python may be what is slow
            self._budget = max(self._budget // 2, least)
        elif is_spent:
            self._budget += self._budget // 2 + 1

    def _note(self, draw: int, is_stored: bool) -> None:
        """Record what the compiled chain does not record by itself."""
        if self.parameters:
            self.parameters.note(draw, is_stored)
        if self.derived:
            self.derived.note(self.chain, draw)

    def _propose(self, budget: int) -> bool:
        """Go on towards the log's `stop`. Returns whether it was the budget of proposals that ran out."""
        log = self.log
        self.rung.prepare()
        if self.tiling:
            batches = math.ceil(log.sweep / max(TILED_BATCH, PROPOSALS_PER_OBJECT * self.scene.size))
            batch = min(math.ceil(log.sweep / batches), log.sweep - log.done)
            self.tiling.advance(batch, log.temperatures[log.draw])
            self.rung.count(batch)
            return False
        if not self.rung.moves:
            self.rung.count(log.sweep)
            return False
        self.chain.run(log, budget)
        return log.budget == 0

    def state(self) -> dict[str, np.ndarray]:
        state = self.rung.state()
        if self.parameters:
            state |= self.parameters.state(self.log.draw)
        if self.derived:
            state |= self.derived.state(self.log.draw)
        no_objects = self.chain.fixed[:0]
        return state | {
            "rows": self.log.rows[: self.log.draw],
            "done": np.array(self.log.done),
            "stored_counts": np.array([(draw, len(objects)) for draw, objects in self._stored.items()], int),
            "stored": np.concatenate([no_objects, *self._stored.values()]),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.rung.restore(state)
        self.log.draw = len(state["rows"])
        self.log.done = int(state["done"])
        self.log.rows[: self.log.draw] = state["rows"]
        draws, counts = state["stored_counts"].reshape(-1, 2).T
        stored = zip(draws.tolist(), np.split(state["stored"], counts.cumsum())[:-1], strict=True)
        # The old last draw of an extended run was stored only for being the last.
        self._stored = {draw: objects for draw, objects in stored if draw in self._to_store}
        if self.derived:
            self.derived.restore(state)
        if self.parameters:
            self.parameters.restore(state, draws.tolist())
            backgrounds = self.parameters.backgrounds.items()
            self.parameters.backgrounds = {draw: own for draw, own in backgrounds if draw in self._stored}

    def record(self) -> Record:
        scene = self.scene
        rows, temperatures = self._draws_so_far()
        n_draws = len(rows)
        splits = np.cumsum([N_TOTALS, len(scene.statistic_names), len(scene.kernel_names)])
        (count, energy, lp), statistics, acceptance, distances = np.split(rows.T, splits)

        variables = {"n_objects": count.astype(int), "energy": energy}
        stats = {}
        if self.parameters:
            variables |= self.parameters.variables(n_draws)
            stats = self.parameters.stats(n_draws)
        variables.update(zip(scene.statistic_names, statistics[self.chain.program.order], strict=True))
        if self.derived:
            variables |= self.derived.variables(n_draws)
        stats["lp"] = lp + stats.get("lp", 0.0)
        stats["temperature"] = temperatures
        if self.rung.moves:
            stats["acceptance"] = acceptance.T

        result, result_energy = self._result(energy)
        observations = self.chain.program.observations
        probes_a_signal = self.chain.storage.state.move.probed.size > 0
        return Record(
            variables=variables,
            stats=stats,
            backgrounds=self.parameters.backgrounds if self.parameters else {},
            calibrations={name_of(observation.part): observation.calibration for observation in observations},
            n_warmup=min(self.n_warmup, n_draws - 1),
            objects=scored(scene, result.objects, result.losses(), result.fixed),
            energy=result_energy,
            axes={"acceptance": ("kernel", scene.kernel_names)},
            configurations=self._stored,
            probes=None if probes_a_signal else self.log.probes,
            distances=distances.T,
            n_invalid=self.chain.storage.state.n_invalid,
        )

    def _result(self, energies: np.ndarray) -> tuple[Chain, float]:
        """A chain that holds the result, and its energy: the last draw or, after cooling, the lowest."""
        final_draws = [draw for draw in self._stored if draw >= self.n_warmup]
        if self.solver.mode == "cools" and final_draws:
            best = min(final_draws, key=lambda draw: energies[draw])
            return Chain(self.scene).insert(self._stored[best]), energies[best]
        return self.chain, self.chain.energy

    def _draws_so_far(self) -> tuple[np.ndarray, np.ndarray]:
        """The log's rows that are filled in, and their temperatures."""
        log = self.log
        if log.draw:
            return log.rows[: log.draw], log.temperatures[: log.draw]
        # The run was interrupted within its first sweep, so the present state is all that there is to show.
        only = new_plan(
            log.temperatures[:1], 0, rows=log.rows[:1].copy(), probes=log.probes, diagonal=log.diagonal
        )
        self.chain.run(only, 0)
        return only.rows, only.temperatures


def scored(
    scene: SceneView, objects: np.ndarray, losses: np.ndarray, fixed: np.ndarray
) -> dict[str, np.ndarray]:
    """The columns of a result: the objects with their scores, by `Chain.losses`, and then the fixed ones."""
    kind = scene.model.object
    everything = np.concatenate([objects, fixed]) if len(fixed) else objects
    columns = {name: everything[name] for name in [*kind.record_layout.columns, *kind.exported]}
    columns["score"] = np.append(_scores(scene, objects, losses), np.full(len(fixed), np.nan))
    if scene.model.fixed is not None:
        columns["fixed"] = np.arange(len(everything)) >= len(objects)
    return columns


def _scores(scene: SceneView, objects: np.ndarray, losses: np.ndarray) -> np.ndarray:
    ends = np.cumsum([len(weights) for weights in scene.weights])
    *by_term, energies = np.split(losses, ends, axis=1)
    for term, statistics in zip(scene.model.energy, by_term, strict=True):
        offered = scores(term, objects, statistics)
        if offered is not None:
            return offered
    return 0.0 - energies[:, 0]  # a plain minus would write 0 as -0
