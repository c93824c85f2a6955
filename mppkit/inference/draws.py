"""Whole states of a model, apart from any chain: drawn from the prior, and put into a chain."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.engine.storage import scatter
from mppkit.inference.constant import prior_of
from mppkit.inference.updates import assign_from_prior, follow_prior
from mppkit.observations import name_of
from mppkit.parts import SceneView
from mppkit.parts.unknowns import Values

PROPOSALS_PER_OBJECT = 20.0


class Draw(NamedTuple):
    """One state of a model.

    Attributes:
        values: the parameters' values.
        objects: the records of the free objects.
        unknowns: the coefficients of all the observations, end to end, or None to draw them from the prior.
        calibrations: what a pilot run fixed, by the observation's name.
    """

    values: Values
    objects: np.ndarray
    unknowns: np.ndarray | None
    calibrations: Mapping[str, np.ndarray] = MappingProxyType({})


def hold(chain: Chain, draw: Draw, random: np.random.Generator) -> None:
    """Put a draw in place of the chain's state."""
    program = chain.program
    fixed = chain.fixed
    program.adopt(program.setting_for(draw.values))
    for observation in program.observations:
        observation.calibration[:] = draw.calibrations.get(name_of(observation.part), observation.calibration)
    if draw.unknowns is not None:
        scatter(draw.unknowns, [observation.unknowns for observation in program.observations])
    else:
        for observation in program.observations:
            observation.draw_unknowns(random)
    chain.storage.hold(np.concatenate([fixed, draw.objects]), len(fixed))


def prior_chain(scene: SceneView, random: np.random.Generator) -> Chain:
    """A chain without the data terms. It raises `RunawayError` for far more objects than are expected."""
    prior = prior_of(scene)
    return Chain(prior, random.integers(2**63), int(10_000 + 10 * prior.size))


def from_prior(scene: SceneView, random: np.random.Generator) -> Iterator[Draw]:
    """Yield draws of the parameters and the objects from the prior, without end."""
    chain = prior_chain(scene, random).begin()
    while True:
        assign_from_prior(chain, scene)
        follow_prior(chain, chain, PROPOSALS_PER_OBJECT)
        yield Draw(chain.values, chain.objects, None)
