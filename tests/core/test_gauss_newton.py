"""The moves that are fitted to the data, or drawn from the marks' own laws."""

import math

import numpy as np
import pytest

import mppkit as mpp
from mppkit.observations.gauss_newton import GaussNewton
from mppkit.observations.moves import FreshMarks
from tests.laws import LIMIT, mean_and_error, summaries, z_score

Lump = mpp.object_type(
    "lump", height=mpp.LogNormal(mu=1.5, sigma=0.4), size=mpp.LogNormal(mu=1.2, sigma=0.15)
)
NOISES = {"plain": mpp.NormalNoise(sigma=1), "correlated": mpp.CorrelatedNoise(sigma=1, order=1.5)}


@mpp.signal(noise="normal", reach=5.0)
def lumps(a, x, y):
    return a.height * math.exp(-((x - a.x) ** 2 + (y - a.y) ** 2) / a.size)


def field(height, places, side=12):
    y, x = np.mgrid[:side, :side]
    light = sum(height * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 3.3) for a, b in places)
    return np.random.default_rng(0).normal(light)


def biased(kernel):
    """With a share of its log ratio."""
    right = kernel.propose

    def fitted(move, roles, most, share=1.0):
        return share * right(move, roles, most)

    def fresh(move, roles, share=1.0):
        return share * right(move, roles)

    members = {"propose": staticmethod(fitted if kernel is GaussNewton else fresh), "__module__": __name__}
    return type(f"Biased{kernel.__name__}", (kernel,), members | {"__annotations__": {"share": float}})


BiasedGaussNewton, BiasedFreshMarks = biased(GaussNewton), biased(FreshMarks)


def blend(noise, kernels, seed=0):
    """Three lumps, two of which overlap, with a filter that is not white and a missing pixel."""
    places = [(3.5, 4), (5.5, 4.5), (8, 8)]
    image = field(5, places)
    image[4, 5] = np.nan
    start = {"x": [x for x, _ in places], "y": [y for _, y in places], "height": [5] * 3, "size": [3.3] * 3}
    model = mpp.Model(Lump, energy=lumps(noise=NOISES[noise]), kernels=kernels, n=3, start=start)
    chain = mpp.Chain(mpp.Scene(model, image), seed).begin()
    if noise == "correlated":
        chain.program.observations[0].bundle.weights[:2] = 0.3, 0.2
        chain.storage.recompute()
    return chain


def moments(chain, draws, sweep):
    def features(objects):
        return [objects["height"].sum(), objects["size"].sum(), objects["x"].var(), chain.energy]

    return np.array([features(chain.advance(sweep).objects) for _ in range(draws)])


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.slow
def test_a_blend_has_the_posterior_that_a_random_walk_finds_and_with_a_wrong_ratio_has_not(noise):
    walked = moments(blend(noise, [mpp.Translate(), mpp.Perturb()]), 2000, 300)
    scores = [
        z_score(moments(blend(noise, [BiasedGaussNewton(share=share)]), 2000, 15), *mean_and_error(walked))
        for share in (1.0, 0.8)
    ]
    assert scores[0] < LIMIT < scores[1]


@pytest.mark.parametrize("noise", NOISES)
def test_most_draws_of_a_clear_object_are_accepted(noise):
    start = {"x": [6], "y": [6], "height": [100], "size": [3.3]}
    Bright = mpp.object_type("bright", height=mpp.LogUniform(1, 1000), size=mpp.Uniform(1, 9))
    model = mpp.Model(Bright, energy=lumps(noise=NOISES[noise]), kernels=[GaussNewton()], n=1, start=start)
    chain = mpp.Chain(mpp.Scene(model, field(100, [(6, 6)])), 0).begin().advance(500)
    proposed, _, accepted = chain.storage.state.tally[:, 0]
    assert accepted / proposed > 0.9


@pytest.mark.parametrize(
    ("kernel", "is_right"),
    [
        (BiasedGaussNewton(share=1, most=2), True),
        (BiasedGaussNewton(share=0.5, most=2), False),
        (BiasedFreshMarks(share=1), True),
        (BiasedFreshMarks(share=0.5), False),
    ],
)
def test_with_data_that_only_steer_it_the_poisson_law_is_kept(kernel, is_right):
    """A quarter of all gaps are under 0.134 of a side."""

    def features(chain):
        x, logs = chain.objects["x"] / 12, (np.log(chain.objects["size"]) - 1.2) / 0.15
        return len(x), (logs**2).sum(), (np.abs(x - x[:, None]) < 1 - 0.75**0.5).sum() - len(x)

    energy = mpp.intensity(4 / 144) + 0 * lumps(noise=mpp.NormalNoise(sigma=8))
    model = mpp.Model(Lump, energy=energy, kernels=[mpp.BirthDeath(weight=0.1), kernel])
    found = summaries(model, features, field(5, [(4, 4)]), sweep=100)
    assert (z_score(found, [4, 4, 4]) < LIMIT) == is_right


def test_it_needs_an_amplitude():
    Dot = mpp.object_type("dot", height=mpp.Normal(0, 1), size=mpp.Uniform(3, 3))
    with pytest.raises(mpp.InputError, match="a mark that the signal goes as"):
        mpp.Chain(
            mpp.Scene(
                mpp.Model(Dot, energy=lumps(noise=NOISES["plain"]), kernels=[GaussNewton()]),
                field(5, [(4, 4)]),
            )
        ).advance(1)
