"""The model `clusters`."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist

import mppkit as mpp
from mppkit.diagnostics import diagnose
from mppkit.models import (
    BirthAtPoints,
    Cluster,
    LogLogistic,
    Offspring,
    RedrawMarks,
    SharedBirth,
    SplitLengthwise,
)
from mppkit.models.clusters import scatter
from mppkit.models.clusters.guess import guess
from mppkit.observations.event_reading import read_events
from mppkit.outputs.paper import FAINT
from tests.laws import LIMIT, summaries, z_score

SQUARE = {"x": [0, 1], "y": [0, 1]}
CLOSE = 0.15
CHANCE_CLOSE = np.pi * CLOSE**2 - 8 / 3 * CLOSE**3 + CLOSE**4 / 2  # for two points of the square
LOG_ELONGATION = stats.fisk(1).expect(np.log, lb=1, ub=12, conditional=True)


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
    first = guess(read_events(7e5 + 300 * thomas(0, spread, axes=axes)[0], mpp.Window(), None, {}))
    assert 0.6 < first.spread / (300 * spread) < 1.5 and 10 < first.size < 40


@pytest.mark.slow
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


def test_long_clusters_are_whole_and_outermost_points_get_no_centres():
    random = np.random.default_rng(1)
    centres = np.array([(40, 40), (40, 60), (60, 40), (60, 60)])
    points = centres.repeat(40, 0) + random.normal(size=(160, 2)) @ [[2, 2], [-0.5, 0.5]]
    run = sampled(np.vstack([points, [(0, 70), (100, 30), (55, 100), (35, 0)]]), overrides={}, draws=100)
    found = run.catalogue.query("probability > 0.5")
    assert len(found) == 4 and cdist(centres, found[["x", "y"]]).min(1).max() < 1.5
    assert found["angle"].tolist() == pytest.approx([np.pi / 4] * 4, abs=0.15)
    assert found["elongation"].tolist() == pytest.approx([4] * 4, rel=0.4)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_cluster_is_normal_and_its_integral_is_over_the_box(axes):
    a = SimpleNamespace(**dict(zip("xyz"[:axes], (0.2, 0.9, -0.1), strict=False)), points=7.0, across=0.5)
    a.along_x, a.along_y, a.along_z = along = np.array([1.0, -0.8, 0.6]) * (np.arange(3) < axes)
    errors, scales = np.array([0.1, 0.0, 0.2]), 0.3 * np.array([1, 1, 2])
    covariance = np.diag((0.5 * scales) ** 2 + errors**2) + np.outer(scales * along, scales * along)
    laws = [stats.multivariate_normal(mpp.position(a), k * covariance[:axes, :axes], seed=0) for k in (1, 16)]
    at, low, high, arguments = (0.4,) * axes, (0.0,) * axes, (1.0,) * axes, (0.3, 2.0, 0.01, *errors)
    assert scatter.rate(a, at, *arguments) == pytest.approx(
        np.dot([6.93, 0.07], [law.pdf(at) for law in laws])
    )
    in_box = np.dot([6.93, 0.07], [law.cdf(high, lower_limit=low) for law in laws])
    assert scatter.expected_in_box(a, low, high, *arguments) == pytest.approx(in_box, abs=0.003)


def test_carried_marks_come_back_and_have_their_jacobian():
    kind = Cluster().for_data(read_events(thomas(0, 0.02)[0], mpp.Window(), None, {}))
    old, new = (
        kind.with_values({"size": size} | dict.fromkeys(set(kind.carried()) - {"size"}, scale))
        for size, scale in [(20.0, 0.2), (30.0, 0.4)]
    )
    before = np.array([(25.0, 1.3, 2.0)], [(name, float) for name in ("points", "width", "elongation")])
    after, nudged = before.copy(), (before.view(float) + 1e-6).view(before.dtype)
    log_jacobian = old.carry(after, new)
    old.carry(nudged, new)
    slopes = (nudged.view(float) - after.view(float)) / 1e-6
    assert (np.abs(slopes - 1) > 0.1).all()
    assert log_jacobian == pytest.approx(np.log(slopes).sum(), abs=1e-4)
    assert new.carry(after, old) == pytest.approx(-log_jacobian)
    assert after.view(float) == pytest.approx(before.view(float))


def _tilted(kernel):
    """With a tenth of its log ratio lost or, for `SharedBirth`, with births favoured by half."""
    right = kernel.propose

    def with_arguments(move, points, xs, reach):
        return 0.9 * right(move, points, xs, reach)

    def without(move):
        return 0.9 * right(move)

    def with_donors(move, donors):
        ratio = right(move, donors)
        return ratio + 0.4 * (move.n_added - move.n_removed)

    propose = {BirthAtPoints: with_arguments, SharedBirth: with_donors}.get(kernel, without)
    return type(
        f"Wrong{kernel.__name__}", (kernel,), {"propose": staticmethod(propose), "__module__": __name__}
    )


@pytest.mark.parametrize("is_right", [True, False])
@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        (BirthAtPoints, {}),
        (RedrawMarks, {}),
        (SplitLengthwise, {}),
        (SharedBirth, {"donors": 1}),
        (SharedBirth, {"donors": 2}),
    ],
)
def test_kernels_keep_the_poisson_law(kernel, options, is_right):
    laws = {"points": mpp.Gamma(3, 0.1), "width": mpp.Uniform(0.5, 2), "elongation": LogLogistic(1, 1, 1, 12)}
    energy = mpp.intensity(8) + 0 * Offspring(spread=0.06, background=1, margin=0)
    kernels = [(kernel if is_right else _tilted(kernel))(weight=20, **options), mpp.BirthDeath()]
    model = mpp.Model(Cluster(**laws), window=SQUARE, energy=energy, kernels=kernels)
    points = pd.DataFrame(thomas(3, 0.04)[0][::5], columns=["x", "y"])

    def summary(chain):
        objects = chain.objects
        logs = np.log(objects["elongation"]) - LOG_ELONGATION
        squares = (objects["points"] - 30) ** 2 - 300
        marks = logs, squares, np.cos(2 * objects["angle"]), objects["width"] - 1.25
        pairs = (pdist(np.c_[objects["x"], objects["y"]]) < CLOSE).sum() - 8**2 / 2 * CHANCE_CLOSE
        return len(objects), objects["x"].sum(), pairs, *map(np.sum, marks)

    sweep = 600 if kernel is SharedBirth else 200  # most of its proposals find no neighbour
    found = summaries(model, summary, points, draws=1000, sweep=sweep)
    assert (z_score(found, [8, 4, 0, 0, 0, 0, 0]) < LIMIT) == is_right


def test_none_is_the_same_as_leaving_a_setting_out():
    points = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["x", "y"])
    data = mpp.Scene(mpp.load_model("clusters"), points).data
    assert Offspring(spread=None, typical_errors=None).for_data(data) == Offspring().for_data(data)
