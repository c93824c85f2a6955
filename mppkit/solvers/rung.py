"""A chain at one temperature: its plan, and the updates of its parameters before each sweep."""

from collections.abc import Mapping
from typing import ClassVar, Literal, Protocol

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.chain import Chain
from mppkit.engine.tiles import Spread
from mppkit.inference.updates import (
    Updates,
    UpdateSettings,
    calibrated_in,
    has_updates,
    holds_signal,
    start_observed,
)
from mppkit.parts import SceneView
from mppkit.solvers.pilot import needs_pilot, pilot
from mppkit.solvers.starting import started


class ChainSettings(Protocol):
    """What a worker reads of its `ChainSolver`, which documents each member."""

    mode: ClassVar[Literal["samples", "cools"]]

    @property
    def draws(self) -> int: ...
    @property
    def sweep(self) -> int | None: ...
    @property
    def thin(self) -> int | None: ...
    @property
    def tile(self) -> float | None: ...
    @property
    def max_objects(self) -> int | None: ...
    def temperatures(self) -> np.ndarray: ...
    def stored_warmup(self, scene: SceneView) -> list[int]: ...


class Rung:
    """One step of a ladder of temperatures. A solver without replicas has just one.

    Attributes:
        chain: the chain that is now at this temperature.
        log: its plan of sweeps, and its place in that plan.
        moves: whether the objects move. They do not if they are observed.
        updates: what updates the parameters, or None if there are none.
    """

    def __init__(
        self,
        solver: ChainSettings,
        scene: SceneView,
        seed: np.random.SeedSequence,
        log: Bundle,
        spread: Spread,
    ) -> None:
        self.log = log
        self.moves = scene.model.observed is None
        self._update_every = getattr(solver, "update_every", None) or 1
        chain = Chain(scene, seed, solver.max_objects)
        self.chain = started(chain) if self.moves else start_observed(chain)
        self._with_noise = not (self.moves and holds_signal(scene))
        self.updates: Updates | None = None
        if has_updates(scene):
            assert isinstance(solver, UpdateSettings), "a solver that infers parameters needs `tune`"
            held = calibrated_in(scene) if self.moves else []
            self.updates = Updates(chain, solver, spread, held)

    def follow_pilot(self) -> None:
        """For a new run: take the pilot's last state, if an observation needs one."""
        chain = self.chain
        if chain.scene.settled or (self.moves and needs_pilot(chain)):
            state = chain.scene.settled or chain.scene.derived(pilot)
            chain.storage.restore({**state, "random": chain.storage.save()["random"]})

    def _draws_since_update(self) -> int:
        """This is always 0 in the warm-up, which has an update before each draw."""
        return max(self.log.draw - self.log.tune, 0) % self._update_every

    def next_update(self) -> int:
        """The next draw before which the parameters change."""
        if self.log.draw < self.log.tune:
            return self.log.draw + 1
        return self.log.draw + self._update_every - self._draws_since_update()

    def prepare(self) -> None:
        """Update the parameters if that is due. Call it before proposals; at least one must follow."""
        log = self.log
        starts_a_sweep = log.done == 0
        if self.updates and starts_a_sweep and self._draws_since_update() == 0:
            self.updates.apply(self.chain, log.draw, float(log.temperatures[log.draw]), self._with_noise)

    def count(self, proposals: int) -> None:
        """Count proposals that were made elsewhere, or not at all. Record the draw if they end a sweep."""
        self.log.done += proposals
        self.chain.run(self.log, 0)

    def state(self) -> dict[str, np.ndarray]:
        state = self.chain.storage.save()
        if self.updates:
            state |= self.updates.state()
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.chain.storage.restore(state)
        if self.updates:
            self.updates.restore(state)
