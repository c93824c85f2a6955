"""Windows, fixed counts, starts and fixed objects, each against a law known in closed form."""

import math

import numpy as np
import pytest

import mppkit as mpp
from mppkit.models import AreaInteraction, Geyer, Hardcore, Strauss
from tests.laws import LIMIT, summaries, z_score

SQUARE = {"x": [0, 1], "y": [0, 1]}
TORUS = SQUARE | {"periodic": True}


def draws(summary, **fields):
    return summaries(mpp.Model(**fields), summary, draws=1500, sweep=200)


def count_and_sums(chain):
    objects = chain.objects
    return len(objects), objects["x"].sum(), objects["y"].sum()


@pytest.mark.parametrize(
    "window, area, centre",
    [
        ({"polygon": [[0, 0], [3, 0], [0, 1]]}, 1.5, (1, 1 / 3)),
        ({"polygon": [[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]]}, 3, (5 / 6, 5 / 6)),
        ({"x": [0, 3], "y": [0, 1], "mask": [[1, 1, 0], [0, 0, 1]]}, 1.5, (1.5, 5 / 12)),
    ],
)
def test_a_poisson_process_fills_its_window_evenly(window, area, centre):
    found = draws(count_and_sums, window=window, energy=mpp.intensity(8))
    assert z_score(found, 8 * area * np.array([1, *centre])) < LIMIT


@pytest.mark.parametrize("gamma", [0.3, 3])
@pytest.mark.parametrize(
    "window, chance",
    [(TORUS, math.pi * 0.4**2), (SQUARE, math.pi * 0.4**2 - 8 / 3 * 0.4**3 + 0.4**4 / 2)],
)
def test_two_points_are_close_as_often_as_they_should_be(window, chance, gamma):
    expected = gamma * chance / (gamma * chance + 1 - chance)
    for term, per_pair in (Strauss(gamma=gamma, r=0.4), 1), (Geyer(gamma=gamma**0.5, r=0.4, sat=1), 2):
        found = draws(lambda c: [len(c.objects), *c.statistics.values()], window=window, energy=term, n=2)
        assert z_score(found, [2, per_pair * expected]) < LIMIT


def test_a_torus_has_no_edge():
    def at_edge(chain):
        x = chain.objects["x"]
        return (np.abs(x - 0.5) > 0.45).sum() - 0.1 * len(x)

    for term in Strauss(gamma=0.1, r=0.15), AreaInteraction(eta=0.01, r=0.1):
        assert z_score(draws(at_edge, window=TORUS, energy=mpp.intensity(40) + term), 0) < LIMIT
        assert z_score(draws(at_edge, window=SQUARE, energy=mpp.intensity(40) + term), 0) > LIMIT


def test_fixed_objects_repel_from_inside_and_outside_the_window():
    r, fixed = 0.2, np.array([[0.5, 0.5], [-0.1, 0.5]])

    def near_each(chain):
        assert np.column_stack([chain.fixed["x"], chain.fixed["y"]]).tolist() == fixed.tolist()
        return np.hypot(chain.objects["x"] - fixed[:, 0], chain.objects["y"] - fixed[:, 1]) <= r

    areas = np.array([math.pi * r * r, r * r * (math.pi / 3 - math.sqrt(3) / 4)])
    found = draws(near_each, window=SQUARE, energy=Strauss(gamma=3, r=r), fixed=fixed, n=1)
    assert z_score(found, 3 * areas / (1 + 2 * areas.sum())) < LIMIT


def test_a_start_is_used_and_then_forgotten():
    start = np.random.default_rng(0).uniform(0, 0.1, (300, 2))
    fields = {"window": SQUARE, "energy": mpp.intensity(10), "start": start}
    assert mpp.Chain(mpp.Scene(mpp.Model(**fields))).begin().objects["x"].tolist() == start[:, 0].tolist()
    assert z_score(draws(count_and_sums, **fields), [10, 5, 5]) < LIMIT


def test_a_hard_core_holds_for_a_fixed_count_and_for_a_start():
    model = mpp.Model(window=SQUARE, energy=Hardcore(h=0.1), n=60)
    objects = mpp.Chain(mpp.Scene(model), 1).begin().advance(10_000).objects
    apart = np.hypot(objects["x"] - objects["x"][:, None], objects["y"] - objects["y"][:, None])
    assert len(objects) == 60 and (apart <= 0.1).sum() == 60
    with pytest.raises(mpp.InputError, match="forbids its start"):
        mpp.Chain(mpp.Scene(model.replace(start=[[0.5, 0.5], [0.5, 0.55]]))).begin()
    with pytest.raises(mpp.InputError, match="found room"):
        mpp.Chain(mpp.Scene(model.replace(n=200)), 1).begin()
