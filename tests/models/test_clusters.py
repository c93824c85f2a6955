"""The model `clusters`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import mppkit as mpp
from mppkit.diagnostics import diagnose
from mppkit.models import BirthAtPoints, Cluster, Offspring
from mppkit.models.clusters.guess import guess
from mppkit.observations.reading import read_events
from mppkit.outputs.paper import FAINT
from tests.laws import LIMIT, summaries, z_score

SQUARE = {"x": [0, 1], "y": [0, 1]}


def thomas(seed, spread, count=12, axes=2):
    random = np.random.default_rng(seed)
    centres = random.uniform(0.1, 0.9, (count, axes))
    points = random.normal(centres.repeat(random.poisson(20, count), 0), spread)
    return np.vstack([points, random.uniform(0, 1, (40, axes))]).clip(0, 1), centres


def sampled(points, **options):
    settings = {"overrides": {"window": SQUARE}, "chains": 1, "seed": 1, "progress": False}
    return mpp.sample("clusters", points, **settings | options)


@pytest.mark.parametrize(("axes", "spread"), [(1, 0.003), (2, 0.02), (2, 0.0003), (3, 0.03)])
def test_the_first_guess_is_near_in_any_units(axes, spread):
    first = guess(read_events(7e5 + 300 * thomas(0, spread, axes=axes)[0], None, None, {}))
    assert 0.6 < first.spread / (300 * spread) < 1.5 and 10 < first.size < 40


def test_tight_clusters_are_found_and_judged_to_fit():
    points, centres = thomas(1, 0.0005)
    run = sampled(points)
    posterior, found = run.trace["posterior"], run.catalogue.query("probability > 0.5")
    assert len(found) == 12 and cdist(centres, found[["x", "y"]]).min(1).max() < 0.0005
    assert float(posterior["spread"].mean()) == pytest.approx(0.0005, rel=0.1)
    assert float(posterior["size"].mean()) == pytest.approx(20, rel=0.2)
    assert float(run.trace["fit"]["mean"].sum()) == pytest.approx(len(points), rel=0.04)
    assert diagnose(run).trusted and (run.overlay() == FAINT).all(2).sum() > 100


def test_a_large_and_wide_cluster_is_one():
    points = thomas(4, 0.008)[0] * [0.6, 1]
    wide = np.random.default_rng(0).normal([0.8, 0.5], 0.02, (90, 2))
    found = sampled(np.vstack([points, wide]), draws=100).catalogue.query("probability > 0.5 and x > 0.65")
    assert found["points"].tolist() == pytest.approx([90], rel=0.2) and found["width"].item() > 2


def test_a_centre_may_lie_outside_the_window():
    extra = np.random.default_rng(0).normal([1.015, 0.5], 0.02, (24, 2))
    run = sampled(np.vstack([thomas(2, 0.02)[0], extra[extra[:, 0] < 1]]), draws=100)
    assert len(run.catalogue.query("probability > 0.5 and x > 1 and 0.47 < y < 0.53")) == 1


def test_points_at_random_have_no_clusters():
    run = sampled(np.random.default_rng(0).uniform(size=(300, 2)), draws=100)
    assert not (run.catalogue["probability"] > 0.5).any()


def test_the_example_needs_no_window():
    run = sampled(Path(__file__).parents[2] / "examples/seedlings.csv", overrides={}, draws=100)
    assert float(run.trace["posterior"]["spread"].mean()) == pytest.approx(1.2, rel=0.1)


def _askew(move, points, xs, reach):
    return 0.9 * RIGHT(move, points, xs, reach)


RIGHT = BirthAtPoints.propose
AskewBirth = type("AskewBirth", (BirthAtPoints,), {"propose": staticmethod(_askew), "__module__": __name__})


@pytest.mark.parametrize(("kernel", "is_right"), [(BirthAtPoints, True), (AskewBirth, False)])
def test_births_at_points_keep_the_poisson_law(kernel, is_right):
    energy = mpp.intensity(8) + 0 * Offspring(spread=0.04, background=1, margin=0)
    kernels = [kernel(weight=10), mpp.BirthDeath()]
    model = mpp.Model(Cluster(points=mpp.Gamma(16, 0.1)), window=SQUARE, energy=energy, kernels=kernels)
    points = pd.DataFrame(thomas(3, 0.04)[0], columns=["x", "y"])
    found = summaries(model, lambda chain: (len(chain.objects), chain.objects["x"].sum()), points, sweep=200)
    assert (z_score(found, [8, 4]) < LIMIT) == is_right
