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
from mppkit.inference.updates import Updates, assign_from_prior, has_updates, start_observed
from mppkit.parts import SceneView

MOST_SEARCHES, SEARCH_PROPOSALS = 200, 50


def _add_guesses(chain: Chain, table: Any) -> None:
    """Those that the model allows; none if they do not go together."""
    if table is not None:
        objects = chain.scene.model.object.records(table)
        if not chain.insert(objects[chain.storage.ask(queries.TRY_ADDING, objects).allowed]).is_allowed:
            chain.clear()


def _make_data_possible(chain: Chain) -> None:
    """Follow the prior until every observation has a finite likelihood."""
    for _ in range(MOST_SEARCHES):
        impossible = [
            own.part
            for own in chain.program.observations
            if not math.isfinite(chain.storage.state.statistics[chain.program.column_of(own)])
        ]
        if not impossible:
            return
        if chain.scene.priors and chain.random.random() < 0.5:
            assign_from_prior(chain)
        chain.advance(SEARCH_PROPOSALS).storage.recompute()
    raise InputError(
        f"term '{impossible[0].type_name}': the likelihood is not finite where the chain starts, nor for "
        "other draws from the prior; its noise may need a background above 0, or the model a `start`"
    )


class Rung:
    def __init__(self, solver: Any, scene: SceneView, seed: Any, log: Bundle, spread: Spread) -> None:
        model = scene.model
        self.log, self.moves = log, model.observed is None
        self._update_every = getattr(solver, "update_every", None) or 1
        chain = Chain(scene, seed, solver.max_objects)
        self.chain = chain.begin() if self.moves else start_observed(chain)
        if self.moves:
            if model.start is None and not model.fewest_objects:
                guesses = (term.first_objects(scene) for term in model.observations)
                _add_guesses(chain, next((table for table in guesses if table is not None), None))
            _make_data_possible(chain)
        self.updates = Updates(self.chain, solver, spread) if has_updates(scene) else None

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
