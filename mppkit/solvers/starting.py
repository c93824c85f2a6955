"""A chain's first state: the observations' guesses, or random objects."""

import math
from typing import Any

from mppkit.engine import queries
from mppkit.engine.chain import Chain
from mppkit.errors import InputError
from mppkit.inference.updates import assign_from_prior

MOST_SEARCHES, SEARCH_PROPOSALS = 200, 50


def _add_guesses(chain: Chain, table: Any) -> None:
    """Those that the model allows, each beside the ones before it."""
    if table is not None:
        objects = chain.scene.model.object.record_layout.records(table)
        if not chain.insert(objects[chain.storage.ask(queries.TRY_ADDING, objects).allowed]).is_allowed:
            chain.clear().storage.ask(queries.FILL, objects, until=len(objects))
            chain.storage.recompute()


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


def started(chain: Chain) -> Chain:
    scene = chain.begin().scene
    if scene.model.start is None and not scene.model.fewest_objects:
        guesses = (term.first_objects(scene) for term in scene.model.observations)
        _add_guesses(chain, next((table for table in guesses if table is not None), None))
    _make_data_possible(chain)
    return chain
