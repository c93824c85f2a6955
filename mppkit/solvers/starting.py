"""A chain's first state: the observations' guesses, or random objects."""

import math
from collections.abc import Mapping

import numpy as np

from mppkit.engine import queries
from mppkit.engine.chain import Chain
from mppkit.errors import InputError
from mppkit.inference.updates import assign_from_prior

MOST_SEARCHES = 200
SEARCH_PROPOSALS = 50


def _add_guesses(chain: Chain, table: Mapping[str, np.ndarray]) -> None:
    """Insert those of the guessed objects that the model allows."""
    objects = chain.scene.model.object.record_layout.records(table)
    allowed_alone = chain.storage.ask(queries.TRY_ADDING, objects).allowed
    if not chain.insert(objects[allowed_alone]).is_allowed:
        # Some of them exclude each other, so try each beside the ones before it.
        chain.clear()
        chain.storage.ask(queries.FILL, objects, until=len(objects))
        chain.storage.recompute()


def _make_data_possible(chain: Chain) -> None:
    """Follow the prior until every observation has a finite likelihood."""
    for _ in range(MOST_SEARCHES):
        impossible = [
            observation.part
            for observation in chain.program.observations
            if not math.isfinite(chain.storage.state.statistics[chain.program.column_of(observation)])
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
    """Give an empty chain its first objects, at which the data are possible, and return it."""
    chain.begin()
    model = chain.scene.model
    if model.start is None and not model.fewest_objects:
        for term in model.observations:
            guesses = term.first_objects(chain.scene)
            if guesses is not None:
                _add_guesses(chain, guesses)
                break
    _make_data_possible(chain)
    return chain
