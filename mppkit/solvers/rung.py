"""A chain at one temperature: its plan, and the updates of its parameters before each sweep."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine.chain import Chain
from mppkit.engine.tiles import Spread
from mppkit.inference.updates import Updates, calibrated_in, has_updates, holds_signal, start_observed
from mppkit.parts import SceneView
from mppkit.solvers.pilot import needs_pilot, pilot
from mppkit.solvers.starting import started


class Rung:
    def __init__(self, solver: Any, scene: SceneView, seed: Any, log: Bundle, spread: Spread) -> None:
        model = scene.model
        self.log, self.moves = log, model.observed is None
        self._update_every = getattr(solver, "update_every", None) or 1
        chain = Chain(scene, seed, solver.max_objects)
        self.chain = started(chain) if self.moves else start_observed(chain)
        self.updates = None
        self._with_noise = not (self.moves and holds_signal(scene))
        if has_updates(scene):
            self.updates = Updates(chain, solver, spread, calibrated_in(scene) if self.moves else ())

    def follow_pilot(self) -> None:
        """For a new run: take the pilot's last state, if an observation needs one."""
        chain = self.chain
        if chain.scene.settled or (self.moves and needs_pilot(chain)):
            state = chain.scene.settled or chain.scene.derived(pilot)
            chain.storage.restore({**state, "random": chain.storage.save()["random"]})

    def _since_update(self) -> int:
        """In draws. The warm-up has an update before each."""
        return max(self.log.draw - self.log.tune, 0) % self._update_every

    def next_update(self) -> int:
        """The next draw before which the parameters change."""
        if self.log.draw < self.log.tune:
            return self.log.draw + 1
        return self.log.draw + self._update_every - self._since_update()

    def prepare(self) -> None:
        """Call this before proposals, of which at least one must follow."""
        if self.updates and not self.log.done and not self._since_update():
            self.updates.apply(
                self.chain, self.log.draw, float(self.log.temperatures[self.log.draw]), self._with_noise
            )

    def count(self, proposals: int) -> None:
        """For proposals that were made elsewhere, or not at all. Records the draw if they end a sweep."""
        self.log.done += proposals
        self.chain.run(self.log, 0)

    def state(self) -> dict[str, np.ndarray]:
        return self.chain.storage.save() | (self.updates.state() if self.updates else {})

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.chain.storage.restore(state)
        if self.updates:
            self.updates.restore(state)
