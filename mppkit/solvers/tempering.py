"""Replica exchange."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import Field

from mppkit.common.limits import MOST_DRAWS, MOST_TRACE_VALUES
from mppkit.compiler.bundle import Bundle
from mppkit.engine.chain import new_log
from mppkit.engine.tiles import Spread
from mppkit.errors import InputError
from mppkit.parts import SceneView
from mppkit.parts.fields import Positive
from mppkit.solvers.base import Record, Worker
from mppkit.solvers.mcmc import Mcmc
from mppkit.solvers.recorder import Recorder
from mppkit.solvers.rung import Rung

TARGET_SWAP_RATE = 0.4
ROUNDS_PER_DRAW = 4
WIDEST = math.log(1000)  # gaps and spans are in log temperature
# A tuned ladder starts narrow, since too hot a replica can fill up with objects.
FIRST_GAP, UNTUNED_GAP = 0.03, 0.3


class Tempering(Mcmc):
    """Samples a posterior with several modes: each chain swaps states with hotter replicas of itself.

    Tuning spaces the ladder so that neighbours swap about 40% of the time or, if `hottest` is given, so
    that it ends there and all neighbours swap equally often.
    """

    tune: int = Field(300, ge=0, le=MOST_DRAWS)
    replicas: int = Field(8, ge=2, le=256)
    hottest: Positive | None = None

    def check(self, scene: SceneView) -> None:
        super().check(scene)
        if self.tile:
            raise InputError("replicas cannot be tiled")
        # Each replica has a temperature, a rung and a swap rate at every draw.
        if 3 * self.replicas * (self.tune + self.draws) * (scene.model.chains or 1) > MOST_TRACE_VALUES:
            raise InputError(
                f"the trace would hold over {MOST_TRACE_VALUES:,} values; use fewer replicas or draws"
            )
        if self.hottest and self.hottest <= self.temperature:
            raise InputError("'hottest' must be above 'temperature'")

    def for_scene(self, scene: SceneView) -> Self:
        return super().for_scene(scene).replace(tile=0.0, heat=None)

    def worker(self, scene: SceneView, seed: np.random.SeedSequence, spread: Spread) -> Worker:
        return _Ladder(self, scene, seed, spread)


def swap_chances(temperatures: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """The Metropolis probability that each rung exchanges its state with the next."""
    return np.exp(np.minimum(np.diff(1 / temperatures) * np.diff(energies), 0))


class _Ladder(Recorder):
    """Rung 0 is the recorded one. Even and odd pairs swap in turn, which carries states fastest."""

    solver: Tempering

    def __init__(
        self, solver: Tempering, scene: SceneView, seed: np.random.SeedSequence, spread: Spread
    ) -> None:
        super().__init__(solver, scene, seed, spread)
        seeds = seed.spawn(solver.replicas - 1)
        logs = [new_log(solver.temperatures(), self.log.sweep, tune=solver.tune) for _ in seeds]
        self.hot = [Rung(solver, self.scene, *given, spread) for given in zip(seeds, logs, strict=True)]
        self.logs = [self.log, *logs]
        self.gaps = self._fitted(np.full(len(seeds), FIRST_GAP if solver.tune else UNTUNED_GAP))
        self.rounds = min(ROUNDS_PER_DRAW, self.log.sweep)
        self.round = 0  # how many have begun
        self.swap_rates = np.zeros((len(self.log.rows), len(seeds)))
        self.ladders = np.zeros((len(self.log.rows), solver.replicas))
        self._heat(0)

    def _fitted(self, gaps: np.ndarray) -> np.ndarray:
        hottest = self.solver.hottest
        span = math.log(hottest / self.solver.temperature) if hottest else min(gaps.sum(), WIDEST)
        return gaps * (span / gaps.sum())

    def _heat(self, draw: int) -> None:
        self.ladders[draw] = self.solver.temperature * np.exp(np.append(0, self.gaps.cumsum()))
        for log, temperature in zip(self.logs, self.ladders[draw], strict=True):
            log.temperatures[draw] = temperature

    def _behind(self, log: Bundle) -> int:
        """The proposals that a rung has yet to make in this round."""
        return self.round * log.sweep // self.rounds - log.draw * log.sweep - log.done

    def _work(self) -> None:
        """A round is swaps and then proposals, rung 0's last. So a run ends on the state that it recorded."""
        if not self._behind(self.log):
            self._begin_round()
        for rung in self.hot:
            if behind := self._behind(rung.log):
                self.run_briefly(rung, behind)
                if self._behind(rung.log):
                    return
        self.follow(self._behind(self.log))

    def _begin_round(self) -> None:
        draw, within = divmod(self.round, self.rounds)
        if draw and not within:
            if draw <= self.solver.tune:
                surplus = self.swap_rates[draw - 1] - TARGET_SWAP_RATE
                self.gaps = self._fitted(self.gaps * np.exp(surplus / math.sqrt(3 + draw)))
            self._heat(draw)
        self._swap(draw)
        self.round += 1

    def _swap(self, draw: int) -> None:
        rungs = [self.rung, *self.hot]
        chains = [rung.chain for rung in rungs]
        chances = swap_chances(self.ladders[draw], np.array([chain.energy for chain in chains]))
        self.swap_rates[draw] += chances / self.rounds
        for k in range(self.round % 2, len(chances), 2):
            if self.chain.random.random() < chances[k]:
                # Step sizes and their tallies belong to the rung, not to the configuration.
                low, high = chains[k].storage.state, chains[k + 1].storage.state
                low.steps, high.steps, low.tally, high.tally = high.steps, low.steps, high.tally, low.tally
                chains[k], chains[k + 1] = chains[k + 1], chains[k]
        for rung, chain in zip(rungs, chains, strict=True):
            rung.chain = chain

    def state(self) -> dict[str, np.ndarray]:
        saved = enumerate(rung.state() for rung in self.hot)
        return {
            **super().state(),
            **{f"{k}.{name}": value for k, own in saved for name, value in own.items()},
            "places": np.array([(log.draw, log.done) for log in self.logs]),
            "round": np.array(self.round),
            "gaps": self.gaps.copy(),
            "swap_rates": self.swap_rates[: self.log.draw + 1].copy(),
            "ladders": self.ladders[: self.log.draw + 1].copy(),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        for k, rung in enumerate(self.hot):
            own = {key.partition(".")[2]: state[key] for key in state if key.startswith(f"{k}.")}
            rung.restore(own)
        for log, place in zip(self.logs, state["places"], strict=True):
            log.draw, log.done = place
        self.round, self.gaps = int(state["round"]), state["gaps"].copy()
        self.swap_rates[: len(state["swap_rates"])] = state["swap_rates"]
        self.ladders[: len(state["ladders"])] = state["ladders"]
        self._heat(max(self.round - 1, 0) // self.rounds)

    def record(self) -> Record:
        record = super().record()
        draws, rungs = len(record.stats["lp"]), list(range(self.solver.replicas))
        return dataclasses.replace(
            record,
            stats={**record.stats, "swap_rate": self.swap_rates[:draws], "ladder": self.ladders[:draws]},
            axes={**record.axes, "swap_rate": ("pair", rungs[:-1]), "ladder": ("replica", rungs)},
            n_invalid=sum(rung.chain.storage.state.n_invalid for rung in [self.rung, *self.hot]),
        )
