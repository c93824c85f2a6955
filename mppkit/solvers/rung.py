"""A chain at one temperature: its plan, and the updates of its parameters before each sweep."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mppkit.compiler.bundle import Bundle
from mppkit.engine import queries
from mppkit.engine.chain import Chain
from mppkit.engine.tiles import Spread
from mppkit.errors import InputError
from mppkit.inference.updates import Updates, has_updates, start_observed
from mppkit.parts import SceneView


def _add_guesses(chain: Chain, table: Any) -> None:
    """Those that the model allows; none if they do not go together."""
    if table is not None:
        objects = chain.scene.model.object.records(table)
        if not chain.insert(objects[chain.storage.ask(queries.TRY_ADDING, objects).allowed]).is_allowed:
            chain.clear()


class Rung:
    def __init__(self, solver: Any, scene: SceneView, seed: Any, log: Bundle, spread: Spread) -> None:
        self.log, self.moves = log, scene.model.observed is None
        chain = Chain(scene, seed, solver.max_objects)
        self.chain = chain.begin() if self.moves else start_observed(chain)
        if self.moves and scene.model.signal and scene.model.start is None and scene.model.n is None:
            _add_guesses(self.chain, scene.model.signal.first_objects(scene))
        if scene.model.signal and not math.isfinite(self.chain.energy):
            cause = "the likelihood is not finite where the chain starts"
            raise InputError(
                f"term '{scene.model.signal.type_name}': {cause}; its noise may need a background above 0"
            )
        self.updates = Updates(self.chain, solver, spread) if has_updates(scene) else None

    def prepare(self) -> None:
        """Call this before proposals, of which at least one must follow."""
        if self.updates and not self.log.done:
            self.updates.apply(self.chain, self.log.draw, float(self.log.temperatures[self.log.draw]))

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
