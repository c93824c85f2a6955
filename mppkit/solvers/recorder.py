"""The worker that runs a chain and keeps its draws."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from mppkit.common.limits import MOST_TRACE_VALUES
from mppkit.engine.ahead import prepare_to_move
from mppkit.engine.chain import Chain, new_log
from mppkit.engine.tiles import PROPOSALS_PER_OBJECT, Spread, Tiling
from mppkit.errors import InputError
from mppkit.inference.observed import conditioned
from mppkit.observations import name_of
from mppkit.parts import SceneView
from mppkit.parts.hooks import hook
from mppkit.parts.view import sides_of
from mppkit.solvers.base import Record
from mppkit.solvers.derived_draws import DerivedDraws
from mppkit.solvers.rung import Rung
from mppkit.solvers.unknown_draws import UnknownDraws

N_PROBES = 12
_PROBE_STEPS = [0.6180339887], [0.7548776662, 0.5698402910], [0.8191725134, 0.6710436067, 0.5497004779]
BATCH_SECONDS = 0.05
TILED_BATCH = 1_000_000


@hook
def scores(term: Any, objects: np.ndarray, statistics: np.ndarray) -> np.ndarray | None:
    """Each object's `score`, given what this term's statistics would lose without it.

    The first term that answers decides. If none does, the score is the energy's rise without the object.
    """
    return None


def _probes(scene: SceneView) -> np.ndarray:
    """Points spread evenly over the window, by the additive recurrence of the golden ratio or its kin."""
    count = 0 if scene.model.object.position == {} else N_PROBES
    shares = (0.5 + np.arange(count)[:, None] * _PROBE_STEPS[scene.dimensions - 1]) % 1
    return shares * sides_of(scene.region) + scene.region[::2]


class Recorder:
    """Follows the solver's temperatures, in batches short enough to interrupt."""

    def __init__(self, solver: Any, scene: SceneView, seed: np.random.SeedSequence, spread: Spread) -> None:
        self.solver = solver
        self.scene = scene = conditioned(scene)
        if spread is not map:
            scene.derived(prepare_to_move)
        temperatures = solver.temperatures()
        self.n_warmup, probes = len(temperatures) - solver.draws, _probes(scene)
        shape = len(temperatures), 3 + len(scene.statistic_names) + len(scene.kernel_names) + len(probes)
        unknowns = sum(math.prod(prior.shape) for prior in scene.priors.values())
        if shape[0] * (shape[1] + unknowns) * (scene.model.chains or 1) > MOST_TRACE_VALUES:
            raise InputError(
                f"the trace would hold over {MOST_TRACE_VALUES:,} values; use fewer, longer draws"
            )
        self.log = new_log(
            temperatures,
            solver.sweep or 1,
            tune=self.n_warmup,
            rows=np.zeros(shape),
            probes=probes,
            diagonal=math.dist(scene.region[::2], scene.region[1::2]),
        )
        self.rung = Rung(solver, scene, seed, self.log, spread)
        self.tiling = Tiling(self.chain, solver.tile, spread) if solver.tile and self.rung.moves else None
        self.unknowns = UnknownDraws(self.rung, len(temperatures)) if self.rung.updates else None
        self.derived = DerivedDraws(self.chain, len(temperatures)) if scene.model.derived else None
        self.notes_each_draw = bool(self.unknowns or self.derived)
        thin = (solver.thin or 1) if self.rung.moves or scene.datasets else solver.draws
        thinned = range(self.n_warmup + thin - 1, len(temperatures), thin)
        self._to_store = np.unique([*solver.stored_warmup(scene), *thinned, len(temperatures) - 1])
        self._stored: dict[int, np.ndarray] = {}
        self._budget = 1000
        # Whatever has to be compiled is compiled here, on the main thread, where Ctrl-C can stop it.
        self.chain.run(self.log, 0)
        self.chain.removing()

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
            self._work()

    def _work(self) -> None:
        """One batch of proposals."""
        log = self.log
        stored = int(self._to_store[np.searchsorted(self._to_store, log.draw)])
        first, log.stop = log.draw, stored + 1
        if self.notes_each_draw:
            log.stop = min(log.stop, first + 1 if self.derived else self.rung.next_update())
        started, budget = time.perf_counter(), self._budget
        is_spent = self._propose(budget)
        if time.perf_counter() - started > BATCH_SECONDS:
            self._budget = max(budget // 2, 1000 if self.notes_each_draw else 1)  # Python may be what is slow
        elif is_spent:
            self._budget += budget // 2 + 1
        if log.draw > stored:
            self._stored[stored] = self.chain.objects
        if self.notes_each_draw and log.draw > first:
            self._note(log.draw - 1, log.draw > stored)
            if self.unknowns:
                self.unknowns.rows[first : log.draw] = self.unknowns.rows[log.draw - 1]

    def _note(self, draw: int, is_stored: bool) -> None:
        """What the compiled chain does not record by itself."""
        if self.unknowns:
            self.unknowns.note(draw, is_stored)
        if self.derived:
            self.derived.note(self.chain, draw)

    def _propose(self, budget: int) -> bool:
        """Go on towards the log's `stop`. Returns whether the budget was what ended that."""
        log = self.log
        self.rung.prepare()
        if self.tiling:
            batches = math.ceil(log.sweep / max(TILED_BATCH, PROPOSALS_PER_OBJECT * self.scene.size))
            batch = min(math.ceil(log.sweep / batches), log.sweep - log.done)
            self.tiling.advance(batch, log.temperatures[log.draw])
            self.rung.count(batch)
        elif self.rung.moves:
            self.chain.run(log, budget)
            return log.budget == 0
        else:
            self.rung.count(log.sweep)
        return False

    def state(self) -> dict[str, np.ndarray]:
        return {
            **self.rung.state(),
            **(self.unknowns.state(self.log.draw) if self.unknowns else {}),
            **(self.derived.state(self.log.draw) if self.derived else {}),
            "rows": self.log.rows[: self.log.draw],
            "done": np.array(self.log.done),
            "stored_counts": np.array([(draw, len(objects)) for draw, objects in self._stored.items()], int),
            "stored": np.concatenate([self.chain.fixed[:0], *self._stored.values()]),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.rung.restore(state)
        self.log.draw, self.log.done = len(state["rows"]), int(state["done"])
        self.log.rows[: self.log.draw] = state["rows"]
        draws, counts = state["stored_counts"].reshape(-1, 2).T
        stored = zip(draws.tolist(), np.split(state["stored"], counts.cumsum())[:-1], strict=True)
        # The old last draw of an extended run was stored only for being the last.
        self._stored = {draw: objects for draw, objects in stored if draw in self._to_store}
        if self.derived:
            self.derived.restore(state)
        if self.unknowns:
            self.unknowns.restore(state, draws.tolist())
            self.unknowns.backgrounds = {
                k: v for k, v in self.unknowns.backgrounds.items() if k in self._stored
            }

    def record(self) -> Record:
        rows, temperatures = self._draws_so_far()
        n_warmup = min(self.n_warmup, len(rows) - 1)
        splits = np.cumsum([3, len(self.scene.statistic_names), len(self.scene.kernel_names)])
        (count, energy, lp), statistics, acceptance, distances = np.split(rows.T, splits)
        statistics = statistics[self.chain.program.order]
        chain, best = self.chain, self.chain.energy
        if self.solver.mode == "cools" and (
            final := [draw for draw in self._stored if draw >= self.n_warmup]
        ):
            draw = min(final, key=lambda draw: energy[draw])
            chain, best = Chain(self.scene).insert(self._stored[draw]), energy[draw]
        unknowns, stats = (
            (self.unknowns.variables(len(rows)), self.unknowns.stats(len(rows)))
            if self.unknowns
            else ({}, {})
        )
        stats |= {"lp": lp + stats.get("lp", 0.0), "temperature": temperatures}
        return Record(
            variables={"n_objects": count.astype(int), "energy": energy, **unknowns}
            | dict(zip(self.scene.statistic_names, statistics, strict=True))
            | (self.derived.variables(len(rows)) if self.derived else {}),
            stats=stats | ({"acceptance": acceptance.T} if self.rung.moves else {}),
            backgrounds=self.unknowns.backgrounds if self.unknowns else {},
            calibrations={name_of(own.part): own.calibration for own in self.chain.program.observations},
            n_warmup=n_warmup,
            objects=scored(self.scene, chain.objects, chain.losses(), chain.fixed),
            energy=best,
            axes={"acceptance": ("kernel", self.scene.kernel_names)},
            configurations=self._stored,
            probes=None if self.chain.storage.state.move.probed.size else self.log.probes,
            distances=distances.T,
            n_invalid=self.chain.storage.state.n_invalid,
        )

    def _draws_so_far(self) -> tuple[np.ndarray, np.ndarray]:
        log = self.log
        if log.draw:
            return log.rows[: log.draw], log.temperatures[: log.draw]
        # Interrupted within the first sweep: the present state is all that there is to show.
        only = new_log(
            log.temperatures[:1], 0, rows=log.rows[:1].copy(), probes=log.probes, diagonal=log.diagonal
        )
        self.chain.run(only, 0)
        return only.rows, only.temperatures


def scored(
    scene: SceneView, objects: np.ndarray, losses: np.ndarray, fixed: np.ndarray
) -> dict[str, np.ndarray]:
    """The columns of a result: the objects with their scores, by `Chain.losses`, and then the fixed ones."""
    kind, everything = scene.model.object, np.concatenate([objects, fixed]) if len(fixed) else objects
    *shares, energies = np.split(losses, np.cumsum([len(weights) for weights in scene.weights]), axis=1)
    offers = (scores(term, objects, share) for term, share in zip(scene.model.energy, shares, strict=True))
    chosen = next((offer for offer in offers if offer is not None), 0.0 - energies[:, 0])
    columns = {name: everything[name] for name in [*kind.record_layout.columns, *kind.exported]}
    columns["score"] = np.append(chosen, np.full(len(fixed), np.nan))
    if scene.model.fixed is not None:
        columns["fixed"] = np.arange(len(everything)) >= len(objects)
    return columns
