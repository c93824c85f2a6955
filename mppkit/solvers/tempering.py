"""Replica exchange."""

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field

from mppkit.engine.chain import Chain, new_log
from mppkit.engine.tiles import Spread
from mppkit.errors import InputError
from mppkit.limits import MOST_DRAWS
from mppkit.solvers.base import Record, Worker
from mppkit.solvers.mcmc import Mcmc
from mppkit.solvers.recorder import Recorder
from mppkit.spec import Positive

if TYPE_CHECKING:
    from mppkit.scene import Scene

TARGET_SWAP_RATE = 0.4
ROUNDS_PER_DRAW = 4


class Tempering(Mcmc):
    """Samples a posterior with several modes: each chain swaps states with hotter replicas of itself.

    Tuning spaces the ladder so that neighbours swap about 40% of the time, up to `hottest` at the most.
    """

    tune: int = Field(300, ge=0, le=MOST_DRAWS)
    replicas: int = Field(8, ge=2, le=256)
    hottest: Positive | None = None

    def check(self, scene: "Scene") -> None:
        super().check(scene)
        if self.tile:
            raise InputError("replicas cannot be tiled")
        if self.hottest and self.hottest <= self.temperature:
            raise InputError("'hottest' must be above 'temperature'")

    def for_scene(self, scene: "Scene") -> Self:
        return super().for_scene(scene).replace(tile=0.0, hottest=self.hottest or 1000 * self.temperature)

    def worker(self, scene: "Scene", seed: np.random.SeedSequence, spread: Spread) -> Worker:
        return _Ladder(self, scene, seed, spread)


class _Ladder(Recorder):
    """Rung 0 is the recorded one. Even and odd pairs swap in turn, which carries states fastest."""

    solver: Tempering

    def __init__(
        self, solver: Tempering, scene: "Scene", seed: np.random.SeedSequence, spread: Spread
    ) -> None:
        super().__init__(solver, scene, seed, spread)
        seeds = seed.spawn(solver.replicas - 1)
        self.hot = [Chain(scene, seed, solver.max_objects).begin() for seed in seeds]
        self.logs = [
            self.log,
            *(new_log(solver.temperatures(), self.log.sweep, tune=solver.tune) for _ in seeds),
        ]
        self.widest = math.log((solver.hottest or math.inf) / solver.temperature)
        self.gaps = np.full(len(seeds), min(0.3, self.widest / len(seeds)))  # in log temperature
        self.rounds = min(ROUNDS_PER_DRAW, self.log.sweep)
        self.round = 0
        self.swap_rates = np.zeros((len(self.log.rows), len(seeds)))
        self.ladders = np.zeros((len(self.log.rows), solver.replicas))
        self._heat()

    def _heat(self) -> None:
        draw = min(self.round // self.rounds, len(self.ladders) - 1)
        self.ladders[draw] = self.solver.temperature * np.exp(np.append(0, self.gaps.cumsum()))
        for log, temperature in zip(self.logs, self.ladders[draw], strict=True):
            log.temperatures[draw] = temperature

    def _work(self) -> None:
        """Bring each rung up to the next round of swaps. Rung 0 goes last, so a finished run has swapped."""
        sweep = self.log.sweep
        goal = (self.round + 1) * sweep // self.rounds
        for chain, log in zip(self.hot, self.logs[1:], strict=True):
            if behind := goal - log.draw * sweep - log.done:
                self.run_briefly(chain, log, behind)
                if log.draw * sweep + log.done < goal:
                    return
        self.follow(goal - self.log.draw * sweep - self.log.done)
        if self.log.draw * sweep + self.log.done == goal:
            self._swap()

    def _swap(self) -> None:
        draw, chains = self.round // self.rounds, [self.chain, *self.hot]
        gains = np.diff(1 / self.ladders[draw]) * np.diff([chain.energy for chain in chains])
        chances = np.exp(np.minimum(gains, 0))
        self.swap_rates[draw] += chances / self.rounds
        for k in range(self.round % 2, len(chances), 2):
            if self.chain.random.random() < chances[k]:
                low, high = chains[k].state, chains[k + 1].state
                low.steps, high.steps, low.tally, high.tally = high.steps, low.steps, high.tally, low.tally
                chains[k], chains[k + 1] = chains[k + 1], chains[k]
        self.chain, *self.hot = chains
        self.round += 1
        if self.round % self.rounds == 0 and draw + 1 < len(self.ladders):
            if draw < self.solver.tune:
                self.gaps *= np.exp((self.swap_rates[draw] - TARGET_SWAP_RATE) / math.sqrt(4 + draw))
                self.gaps *= min(self.widest / self.gaps.sum(), 1)
            self._heat()

    def state(self) -> dict[str, np.ndarray]:
        return {
            **super().state(),
            **{
                f"{k}.{name}": value
                for k, chain in enumerate(self.hot)
                for name, value in chain.save().items()
            },
            "places": np.array([(log.draw, log.done) for log in self.logs]),
            "round": np.array(self.round),
            "gaps": self.gaps.copy(),
            "swap_rates": self.swap_rates[: self.log.draw + 1].copy(),
            "ladders": self.ladders[: self.log.draw + 1].copy(),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        for k, chain in enumerate(self.hot):
            chain.restore({key.partition(".")[2]: state[key] for key in state if key.startswith(f"{k}.")})
        for log, place in zip(self.logs, state["places"], strict=True):
            log.draw, log.done = place
        self.round, self.gaps = int(state["round"]), state["gaps"].copy()
        self.swap_rates[: len(state["swap_rates"])] = state["swap_rates"]
        self.ladders[: len(state["ladders"])] = state["ladders"]
        self._heat()

    def record(self) -> Record:
        record = super().record()
        draws, rungs = len(record.stats["lp"]), list(range(self.solver.replicas))
        return dataclasses.replace(
            record,
            stats={**record.stats, "swap_rate": self.swap_rates[:draws], "ladder": self.ladders[:draws]},
            axes={**record.axes, "swap_rate": ("pair", rungs[:-1]), "ladder": ("replica", rungs)},
        )
