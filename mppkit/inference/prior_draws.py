"""Parameters and objects from the prior."""

from collections.abc import Iterator

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.inference.constant import prior_of
from mppkit.inference.updates import assign_from_prior, follow_prior
from mppkit.observations import Smooth
from mppkit.observations.signal_state import SignalState
from mppkit.parts import SceneView

PROPOSALS_PER_OBJECT = 20.0


def from_prior(scene: SceneView, random: np.random.Generator) -> Iterator[Chain]:
    """One chain without the data terms, again and again, each time at a new draw."""
    prior = prior_of(scene)
    chain = Chain(prior, random.integers(2**63), int(10_000 + 10 * prior.size)).begin()
    while True:
        assign_from_prior(chain, scene)
        follow_prior(chain, chain, PROPOSALS_PER_OBJECT)
        yield chain


def hold_prior_draw(chain: Chain, draw: Chain, random: np.random.Generator) -> None:
    """Give a chain with data such a draw, and backgrounds from their priors."""
    program = chain.program
    program.adopt(program.setting_for(draw.values))
    for own in program.observations:
        if isinstance(own, SignalState) and isinstance(smooth := own.reading.part.background, Smooth):
            own.unknowns[:] = smooth.draw(random, own.unknowns.shape, own.form.is_rate)
    chain.storage.hold(np.concatenate([draw.fixed, draw.objects]), len(draw.fixed))
