"""Replica exchange."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import Field

from mppkit.common.limits import MOST_DRAWS, MOST_TRACE_VALUES
from mppkit.compiler.bundle import State
from mppkit.engine import step
from mppkit.engine.chain import new_plan
from mppkit.engine.ladder import climb
from mppkit.engine.tiles import Spread
from mppkit.errors import InputError
from mppkit.parts import SceneView
from mppkit.parts.fields import Positive
from mppkit.solvers.base import Record, Worker
from mppkit.solvers.mcmc import Mcmc
from mppkit.solvers.recorder import Recorder
from mppkit.solvers.rung import Rung

TARGET_SWAP_RATE = 0.4
WIDEST = math.log(1000)  # gaps and spans are in log temperature
# A tuned ladder starts narrow, since too hot a replica can fill up with objects.
FIRST_GAP = 0.03
UNTUNED_GAP = 0.3


class Tempering(Mcmc):
    """Parallel tempering, for a posterior with several modes.

    Each chain swaps states with hotter replicas of itself. It takes the fields of `Mcmc` too, but for `tile`
    and `update_every`.

    Attributes:
        tune: the number of draws of warm-up, in which the temperatures are spaced.
        replicas: the number of temperatures for each chain, the coldest included.
        hottest: the highest temperature. If it is given, all neighbours are tuned to swap equally often.
            If not, they are tuned to swap about 40% of the time.

    Example:
        ```python
        run = mpp.sample(model.replace(solver=mpp.Tempering(replicas=12)), data)
        ```
    """

    tune: int = Field(300, ge=0, le=MOST_DRAWS)
    replicas: int = Field(8, ge=2, le=256)
    hottest: Positive | None = None

    def check(self, scene: SceneView) -> None:
        super().check(scene)
        if self.update_every:
            raise InputError("replicas update their parameters at every draw: leave out `update_every`")
        if self.tile:
            raise InputError("replicas cannot be tiled")
        # Each replica has a temperature, a rung and a swap rate at every draw.
        n_values = 3 * self.replicas * (self.tune + self.draws) * (scene.model.chains or 1)
        if n_values > MOST_TRACE_VALUES:
            raise InputError(
                f"the trace would hold over {MOST_TRACE_VALUES:,} values; use fewer replicas or draws"
            )
        if self.hottest and self.hottest <= self.temperature:
            raise InputError("'hottest' must be above 'temperature'")

    def for_scene(self, scene: SceneView) -> Self:
        return super().for_scene(scene).replace(tile=0.0, heat=None)

    def worker(self, scene: SceneView, seed: np.random.SeedSequence, spread: Spread) -> Worker:
        if scene.model.observed is not None:  # objects that are observed have no modes to cross
            return Recorder(self, scene, seed, spread)
        return _Ladder(self, scene, seed, spread)


class _Ladder(Recorder):
    """The worker of `Tempering`: a rung for each temperature, of which the coldest is recorded.

    The sweeps and the swaps are compiled. Python has a turn before a draw only to tune or update parameters.

    Attributes:
        gaps: the differences in log temperature between neighbouring rungs.
        ladder: the state that the compiled `climb` works on.
    """

    solver: Tempering
    rounds_per_draw = 4

    def __init__(
        self, solver: Tempering, scene: SceneView, seed: np.random.SeedSequence, spread: Spread
    ) -> None:
        super().__init__(solver, scene, seed, spread)
        self.rungs = [self.rung]
        for replica_seed in seed.spawn(solver.replicas - 1):
            log = new_plan(solver.temperatures(), self.log.sweep, tune=solver.tune)
            self.rungs.append(Rung(solver, scene, replica_seed, log, spread))
        draws = len(self.log.rows)
        n_pairs = solver.replicas - 1
        self._chains = {rung.chain.storage.state.address: rung.chain for rung in self.rungs}
        self.gaps = self._first_gaps()
        self.ladder = State(
            round=0,  # how many have begun
            rounds=min(self.rounds_per_draw, self.log.sweep),
            budget=0,
            run_entry=self.chain.program.entry(step.run, self.chain.storage.state, self.log).address,
            log=self.log,
            logs=np.array([rung.log.address for rung in self.rungs]),
            chains=np.array([*self._chains]),
            temperatures=np.zeros((draws, solver.replicas)),
            swap_rates=np.zeros((draws, n_pairs)),
            chances=np.zeros(n_pairs),
        )
        self._climb = self.chain.program.entry(climb, self.ladder, self.chain.storage.state)
        self._heat(0)

    def _first_gaps(self) -> np.ndarray:
        gap = FIRST_GAP if self.solver.tune else UNTUNED_GAP
        return self._within_span(np.full(self.solver.replicas - 1, gap))

    def _tuned(self, swap_rates: np.ndarray, speed: float) -> np.ndarray:
        """New gaps: wider where neighbours swap too often, and narrower where they swap too seldom."""
        return self._within_span(self.gaps * np.exp(speed * (swap_rates - TARGET_SWAP_RATE)))

    def _within_span(self, gaps: np.ndarray) -> np.ndarray:
        """The gaps, scaled to end at `hottest` or, without that, to span at most `WIDEST`."""
        hottest = self.solver.hottest
        span = math.log(hottest / self.solver.temperature) if hottest else min(gaps.sum(), WIDEST)
        return gaps * (span / gaps.sum())

    def _heat(self, draw: int) -> None:
        """Set the rungs' temperatures from `gaps`, for this draw and, once tuning is over, for the rest."""
        draws = slice(draw, draw + 1 if draw < self.solver.tune else None)
        self.ladder.temperatures[draws] = self.solver.temperature * np.exp(np.append(0, self.gaps.cumsum()))
        for rung, temperature in zip(self.rungs, self.ladder.temperatures[draw].tolist(), strict=True):
            rung.log.temperatures[draws] = temperature

    def _propose(self, budget: int) -> bool:
        ladder = self.ladder
        draw = self.log.draw
        starts_a_draw = ladder.round == draw * ladder.rounds
        if starts_a_draw:
            if 0 < draw <= self.solver.tune:
                self.gaps = self._tuned(ladder.swap_rates[draw - 1], 1 / math.sqrt(3 + draw))
                self._heat(draw)
            for rung in self.rungs:
                rung.prepare()
        for chain in self._chains.values():
            chain.get_ready()
        ladder.budget = budget
        if draw < self.solver.tune:
            self.log.stop = draw + 1
        try:
            self._climb(ladder, self.chain.storage.state, self.chain.program.calls_python)
        except Exception as error:
            for chain in self._chains.values():
                chain.program.blame(error)
            raise
        for rung, address in zip(self.rungs, ladder.chains.tolist(), strict=True):
            rung.chain = self._chains[address]
            rung.chain.stop_a_runaway()
        return ladder.budget == 0

    def follow_pilot(self) -> None:
        for rung in self.rungs:
            rung.follow_pilot()

    def state(self) -> dict[str, np.ndarray]:
        state = super().state()
        for k, rung in enumerate(self.rungs[1:]):
            state |= {f"{k}.{name}": value for name, value in rung.state().items()}
        begun = self.log.draw + 1
        return state | {
            "places": np.array([(rung.log.draw, rung.log.done) for rung in self.rungs]),
            "round": np.array(self.ladder.round),
            "gaps": self.gaps.copy(),
            "swap_rates": self.ladder.swap_rates[:begun].copy(),
            "ladders": self.ladder.temperatures[:begun].copy(),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        for k, rung in enumerate(self.rungs[1:]):
            prefix = f"{k}."
            rung.restore({key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)})
        for rung, place in zip(self.rungs, state["places"], strict=True):
            rung.log.draw, rung.log.done = place
        ladder = self.ladder
        self.gaps = state["gaps"].copy()
        ladder.round = int(state["round"])
        ladder.swap_rates[: len(state["swap_rates"])] = state["swap_rates"]
        ladder.temperatures[: len(state["ladders"])] = state["ladders"]
        self._heat(max(ladder.round - 1, 0) // ladder.rounds)

    def record(self) -> Record:
        record = super().record()
        ladder = self.ladder
        draws = len(record.stats["lp"])
        rungs = list(range(self.solver.replicas))
        return dataclasses.replace(
            record,
            stats={
                **record.stats,
                "swap_rate": ladder.swap_rates[:draws],
                "ladder": ladder.temperatures[:draws],
            },
            axes={**record.axes, "swap_rate": ("pair", rungs[:-1]), "ladder": ("replica", rungs)},
            n_invalid=sum(chain.storage.state.n_invalid for chain in self._chains.values()),
        )
