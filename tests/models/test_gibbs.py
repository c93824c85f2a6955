"""The classic terms against spatstat's moments, their definitions, and the rules of validity."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mppkit as mpp
from mppkit.models import (
    AreaInteraction,
    DiggleGratton,
    Geyer,
    Hardcore,
    ImageTrend,
    MultitypeStrauss,
    Softcore,
    Strauss,
    Trend,
    Triplets,
)
from mppkit.models.gibbs.area import bare_area
from tests.laws import LIMIT, summaries, z_score
from tests.models.gibbs_reference import CASES

SQUARE = {"x": [0, 1], "y": [0, 1]}


def model(energy, types=1, window=SQUARE, **more):
    return mpp.Model(mpp.Point(types=types), window=window, energy=energy, **more)


def statistics(name, energy, draws=1000):
    def summary(chain):
        values = {"n_objects": len(chain.objects)} | chain.statistics
        return [values[key] for key in CASES[name][1]]

    return summaries(model(energy, 1 + ("multitype" in name)), summary, draws=draws, sweep=400)


@pytest.mark.parametrize("name", CASES)
def test_moments_match_spatstat(name):
    energy, moments = CASES[name]
    mean, mean_error, sd, sd_error = np.transpose(list(moments.values()))
    draws = statistics(name, energy)
    assert z_score(draws, mean, mean_error) < 4
    assert z_score((draws - mean) ** 2, sd**2, 2 * sd * sd_error) < 4


def test_the_comparison_notices_a_wrong_model():
    (intensity, strauss), moments = CASES["strauss"]
    mean, mean_error, _, _ = np.transpose(list(moments.values()))
    assert z_score(statistics("strauss", [intensity, strauss | {"gamma": 0.55}]), mean, mean_error) > 4


# A coarse lattice makes ties, coincident points and circles that meet in one place.
coordinates = st.one_of(st.integers(0, 8).map(lambda k: k / 8), st.floats(0, 1).map(lambda x: round(x, 9)))
patterns = st.lists(st.tuples(coordinates, coordinates), min_size=1, max_size=9).map(np.array)
quick = settings(max_examples=60, deadline=None, derandomize=True)


def union_area(points, r):
    """By lines across the discs."""
    ys = np.linspace(-r, 1 + r, 20_001)[:, None]
    halves = np.sqrt(np.maximum(r * r - (ys - points[:, 1]) ** 2, 0))
    starts, stops = np.sort(points[:, 0] - halves), np.sort(points[:, 0] + halves)
    starts[:, 1:] = np.maximum(starts[:, 1:], stops[:, :-1])
    return (stops - starts).sum() * (1 + 2 * r) / 20_000


@quick
@given(patterns)
def test_statistics_follow_their_definitions(points):
    r = 0.25
    terms = Strauss(gamma=0.5, r=r) + Geyer(gamma=2, r=r, sat=1.5) + Triplets(gamma=0.5, r=r)
    scene = mpp.Scene(model(terms + AreaInteraction(eta=2, r=r)))
    found = mpp.Chain(scene).insert({"x": points[:, 0], "y": points[:, 1]}).statistics
    close = (((points[:, None] - points) ** 2).sum(-1) <= r * r) & ~np.eye(len(points), dtype=bool)
    triples = itertools.combinations(range(len(points)), 3)
    assert found["strauss"] == close.sum() / 2
    assert found["geyer"] == np.minimum(close.sum(1), 1.5).sum()
    assert found["triplets"] == sum(close[i, j] & close[j, k] & close[i, k] for i, j, k in triples)
    discs = union_area(points, r) / (math.pi * r * r)
    assert found["area_interaction"] == pytest.approx(discs - len(points), abs=1e-4)


@quick
@given(patterns, st.sampled_from([0.125, 0.3, 0.625]))
def test_areas_do_not_depend_on_the_order(points, r):
    def total(rows):
        discs = np.rec.fromarrays(rows.T, names="x,y")
        return sum(bare_area(discs[k], discs[:k], r) for k in range(len(discs)))

    assert total(points) == pytest.approx(total(points[::-1]), abs=1e-7)


@mpp.pair_term(reach=0.02)
def own_core(a, b):
    return math.inf


ATTRACTIVE = Strauss(gamma=1.5, r=0.05)


@pytest.mark.parametrize(
    "energy, types",
    [
        (ATTRACTIVE, 1),
        (-1 * Strauss(gamma=0.5, r=0.05), 1),
        (ATTRACTIVE + Strauss(gamma=0.5, r=0.01), 1),  # one pile loses, but two side by side gain
        (ATTRACTIVE + Geyer(gamma=0.1, r=0.05, sat=2), 1),
        (ATTRACTIVE + 0 * Hardcore(h=0.01), 1),
        (Triplets(gamma=1.1, r=0.05) + Strauss(gamma=0.1, r=0.05), 1),
        (MultitypeStrauss(gamma=[[0.9, 2], [2, 0.9]], r=0.05), 2),
        (MultitypeStrauss(gamma=[[0, 1], [1, 1.1]], r=0.05), 2),
    ],
)
def test_unstable_models_are_refused_unless_n_is_fixed(energy, types):
    with pytest.raises(mpp.InputError, match="pile up.*hardcore"):
        mpp.Scene(model(energy, types))
    assert mpp.Scene(model(energy, types, n=10)).model.n == 10


@pytest.mark.parametrize(
    "energy, types",
    [
        (ATTRACTIVE + Hardcore(h=0.01), 1),
        (ATTRACTIVE + own_core, 1),
        (ATTRACTIVE + Softcore(sigma=0.03, kappa=0.5), 1),
        (ATTRACTIVE + DiggleGratton(delta=0.01, rho=0.02), 1),
        (ATTRACTIVE + Strauss(gamma=0.5, r=0.06), 1),
        (ATTRACTIVE + Triplets(gamma=0.5, r=0.05), 1),
        (Triplets(gamma=1.1, r=0.05) + Hardcore(h=0.03), 1),
        (MultitypeStrauss(gamma=[[0.3, 1.5], [1.5, 0.3]], r=0.05), 2),
    ],
)
def test_attraction_that_is_held_down_can_be_sampled(energy, types):
    chain = mpp.Chain(mpp.Scene(model(mpp.intensity(30) + energy, types)), 1).advance(5000)
    assert 10 < len(chain.objects) < 100


@pytest.mark.parametrize(
    "term, types, cause",
    [
        ({"type": "multitype_strauss", "gamma": [[1, 0.5], [0.4, 1]], "r": 0.1}, 2, "symmetric"),
        ({"type": "multitype_strauss", "gamma": [[1, 0.5], [0.5]], "r": 0.1}, 2, "symmetric"),
        ({"type": "multitype_strauss", "gamma": [[1, 0.5], [0.5, 1]], "r": 0.1}, 3, "2 rows.*3 types"),
        ({"type": "multitype_strauss", "gamma": 0.5, "r": 0.1}, 1, "object with types"),
        ({"type": "diggle_gratton", "delta": 0.1, "rho": 0.1}, 1, "less than rho"),
        ({"type": "softcore", "sigma": 0.1, "kappa": 1}, 1, "less than 1"),
        ({"type": "strauss", "gamma": -1, "r": 0.1}, 1, "greater than or equal to 0"),
    ],
)
def test_bad_parameters_are_named(term, types, cause):
    with pytest.raises(ValueError, match=cause):
        mpp.Scene(model([term], types))


def test_a_soft_core_cut_off_loses_what_its_formula_says():
    density, sigma, kappa, cutoff = 10_000, 0.01, 0.25, 0.1
    x, y = (np.indices((100, 100)).reshape(2, -1) + 0.5) / 100
    terms = Softcore(sigma=sigma, kappa=kappa) + Softcore(sigma=sigma, kappa=kappa, cutoff=cutoff)
    chain = mpp.Chain(mpp.Scene(model(terms))).insert({"x": [0.5], "y": [0.5]})
    whole, cut = chain.adding({"x": x, "y": y}).T
    stated = density * math.pi * cutoff**2 * (sigma / cutoff) ** (2 / kappa) * kappa / (1 - kappa)
    assert (whole - cut).sum() == pytest.approx(stated, rel=0.05)


@pytest.mark.parametrize("log", [False, True])
def test_a_trend_from_an_image_sets_each_pixels_intensity(log):
    picture = np.array([[0.0, 0.5], [1.0, 0.25]])
    expected = 5 * (picture**2 if log else np.exp(2 * picture))

    def counts(chain):
        return np.histogram2d(chain.objects["y"], chain.objects["x"], [[-0.5, 0.5, 1.5]] * 2)[0].ravel()

    trend = ImageTrend(b=2, log=log)
    from_image = summaries(model(mpp.intensity(5) + trend, window=None), counts, picture, 500)
    mapped = model(mpp.intensity(5) + trend(map=picture), window={"x": [-0.5, 1.5], "y": [-0.5, 1.5]})
    assert z_score(from_image, expected.ravel()) < LIMIT
    assert z_score(summaries(mapped, counts, draws=500), expected.ravel()) < LIMIT


def test_a_trend_far_from_the_origin_can_be_sampled():
    far = model(mpp.intensity(math.exp(30)) + Trend(bx=-0.03), window={"x": [1000, 1100], "y": [0, 1]})
    counts = summaries(far, lambda chain: len(chain.objects), draws=500)
    assert z_score(counts, (1 - math.exp(-3)) / 0.03) < LIMIT


def test_the_built_in_model():
    assert mpp.load_model("strauss").energy == (mpp.intensity(200), Strauss(gamma=0.5, r=0.05))
