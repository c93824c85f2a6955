"""The pilot run that precedes the chains."""

import numpy as np
import pytest

import mppkit as mpp
from mppkit.models import Strauss

SIGMA = mpp.parameter("sigma", mpp.Uniform(0.5, 2, calibrated=True))


@mpp.signal(reach=3, noise=mpp.NormalNoise(sigma=SIGMA))
def bump(a, x, y, height=2.0):
    return height * np.exp(-((x - a.x) ** 2 + (y - a.y) ** 2))


@pytest.mark.slow
def test_a_pilot_can_update_the_parameters_of_an_interaction():
    """Those need the exchange algorithm, whose auxiliary chain reads the solver's settings."""
    repulsion = Strauss(gamma=mpp.parameter("gamma", mpp.Beta(2, 2)), r=2)
    energy = mpp.intensity(expected=3) + repulsion + bump
    model = mpp.Model(energy=energy, solver={"sweep": 20})
    image = np.random.default_rng(0).normal(size=(12, 12))
    run = mpp.sample(model, image, draws=10, tune=10, chains=1, seed=1, progress=False)
    assert np.ptp(run.trace["posterior"]["gamma"].values) > 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", [5, 11, 12])
def test_white_noise_is_not_taken_for_a_texture_by_chance(seed):
    random = np.random.default_rng(seed)
    y, x = np.indices((128, 128))
    spots = sum(90 * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 3.5) for a, b in random.uniform(0, 127, (60, 2)))
    run = mpp.sample("spots", random.poisson(50 + spots), seed=1, draws=4, chains=1, progress=False)
    assert not run.trace["posterior"]["correlation"].any()
