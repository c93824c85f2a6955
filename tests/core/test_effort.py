"""Effort goes where the doubt is: the map of each kernel's use, a pilot on a part, and mixing row by row."""

import math

import numpy as np
import pandas as pd
import pytest

import mppkit as mpp
from mppkit.common.convergence import MixingRule, bulk_mixing, mixing, unmixed_share
from mppkit.diagnostics import diagnose
from mppkit.outputs.catalogue import catalogue
from mppkit.outputs.matching import Stack
from mppkit.runs import stages
from mppkit.solvers import Record
from mppkit.solvers.mcmc import have_settled
from mppkit.solvers.pilot_part import part_of
from tests.laws import LIMIT, z_score

Dot = mpp.object_type("dot", height=mpp.LogUniform(5, 80))


@mpp.signal(noise=mpp.NormalNoise(sigma=1), reach=5.0)
def glow(a, x, y):
    return a.height * math.exp(-((x - a.x) ** 2 + (y - a.y) ** 2) / 4)


@mpp.kernel
def lopsided_jump(move):
    """It is thinned by where the object was alone, as a wrong map of effort would."""
    a = move.replace(move.pick())
    is_refused = a.x < 12 and move.uniform() < 0.9
    a.x, a.y = move.anywhere()
    return -math.inf if is_refused else 0.0


def field(side, places):
    y, x = np.mgrid[:side, :side]
    light = sum(30 * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 4) for a, b in places)
    return np.random.default_rng(0).normal(light)


@pytest.mark.parametrize(("kernel", "is_right"), [(mpp.Translate(), True), (lopsided_jump(), False)])
def test_an_uneven_map_of_effort_keeps_the_poisson_law(kernel, is_right):
    model = mpp.Model(Dot, energy=mpp.intensity(6 / 24**2) + 0 * glow(), kernels=[mpp.BirthDeath(), kernel])
    chain = mpp.Chain(mpp.Scene(model, field(24, [(5, 5)])), 0)
    effort = chain.program.effort
    effort.acceptances[:] = 0.0
    effort.counts[:] = 10.0 * (np.arange(len(effort.counts)) % 3 == 0)[:, None, None]
    draws = [chain.advance(600).objects for _ in range(1000)]
    found = np.array([[len(own), (own["x"] < 11.5).sum(), (own["y"] < 5.5).sum()] for own in draws])
    assert (z_score(found, [6, 3, 1.5]) < LIMIT) == is_right
    proposed, tried, _ = chain.storage.state.tally[:, 0]
    assert 0.2 < tried / proposed < 0.6


def test_the_warm_up_learns_where_births_are_of_no_use_and_then_holds_that():
    model = mpp.Model(Dot, energy=mpp.intensity(1e-3) + glow())
    scene = mpp.Scene(model, field(24, [(5, 5), (17, 12)]))
    worker = mpp.Mcmc(tune=20, draws=10, sweep=500, heat=1).worker(scene, np.random.SeedSequence(0), map)
    while worker.progress < 1:
        worker.advance()
    chain, learnt = worker.chain, worker.chain.program.effort.memory.copy()
    proposed, tried, _ = chain.advance(5000).storage.state.tally
    shares = dict(zip(scene.kernel_names, tried / proposed, strict=True))
    assert shares["residual_birth"] < 0.3 and shares["scaled_shift"] > 0.9
    assert (chain.program.effort.memory == learnt).all()


def test_many_variables_at_once_mix_as_each_does_alone():
    draws = np.random.default_rng(0).normal(size=(5, 2, 90)).cumsum(axis=2) * [
        [[1]],
        [[1]],
        [[1]],
        [[1]],
        [[0]],
    ]
    r_hats, sizes = bulk_mixing(draws)
    assert sizes[:4] == pytest.approx([mixing(own).ess_bulk for own in draws[:4]])
    assert (r_hats[:4] > 1.05).all() and np.isnan([r_hats[4], sizes[4]]).all()


def test_a_row_says_how_well_it_mixed():
    """The first is drawn afresh each time, the second crawls, and only one chain has the third."""
    random = np.random.default_rng(0)
    places = np.column_stack(
        [random.normal(10, 0.1, 400), 50 + 0.1 * np.sin(np.arange(400) / 50), random.normal(90, 0.1, 400)]
    )
    is_there = np.column_stack([np.ones((400, 2), bool), np.arange(400) < 200])
    stack = Stack({"x": places[is_there]}, is_there.sum(axis=1), (0, 100), {})
    rows = catalogue(stack, {}, chains=2, judged=["x"]).sort_values("x")
    assert (rows["ess"] > 100).tolist() == (rows["r_hat"] < 1.05).tolist() == [True, False, False]


def test_a_few_stubborn_sources_hold_nothing_up_unless_the_rows_miss_most_objects():
    rows = pd.DataFrame({"probability": 1.0, "snr": 9.0, "r_hat": 1.0, "ess": [20] + [300] * 19})
    assert unmixed_share(rows, 2, 22) == pytest.approx(0.05)
    assert unmixed_share(rows.assign(ess=30, r_hat=1.2), 2, 22, spent=0.25) == 0
    assert unmixed_share(rows.assign(ess=20), 2, 22, spent=0.25) == 1
    assert unmixed_share(rows, 2, 50) == unmixed_share(rows.drop(columns="snr"), 2, 22) == 1


def test_sources_stand_in_for_the_totals_but_not_for_what_is_inferred():
    assert MixingRule(False, True, lambda: 0.1).is_met and not MixingRule(False, True, lambda: 0.11).is_met
    assert MixingRule(True, True, pytest.fail).is_met and not MixingRule(False, False, pytest.fail).is_met


def test_a_large_images_pilot_runs_on_its_busiest_part_and_its_findings_are_held():
    random = np.random.default_rng(1)
    places = np.mgrid[6:120:9, 6:120:9].reshape(2, -1).T + random.uniform(-1, 1, (169, 2))
    places = places[places[:, 0] > 40]
    image = random.poisson(50 + 4 * field(120, places).clip(0) ** 1.0)
    settings = {"solver.pilot_size": 4000, "solver.tune": 4}
    run = mpp.sample("spots", image, overrides=settings, draws=20, chains=1, seed=1, progress=False)
    part = part_of(run.scene)
    assert 4000 * 0.9 < part.data.values.size < 120**2 / 2
    assert np.nanmean(part.data.values) > image.mean()
    assert mpp.score(run, pd.DataFrame(places, columns=["x", "y"])).f > 0.98
    posterior = run.trace["posterior"]
    assert "width_x" in posterior.coords and float(posterior["width_x"].mean()) == pytest.approx(
        1.38, rel=0.1
    )
    assert "width_x" not in diagnose(run).variables and np.ptp(posterior["density"].values) > 0


@pytest.mark.parametrize(("late_until", "n_warmup"), [(0, 110), (300, 410)])
def test_more_of_a_long_run_is_warmup_if_its_start_was_drifting(late_until, n_warmup):
    def record(seed):
        counts = np.random.default_rng(seed).normal(50, 1, 910) - 5 * (np.arange(910) < late_until)
        variables = {"n_objects": counts, "energy": -counts}
        return Record(variables=variables, stats={"lp": counts}, n_warmup=10, objects={}, energy=0.0)

    records = stages._with_longer_warmup([record(1), record(2)], planned_length=110)
    assert [record.n_warmup for record in records] == [n_warmup] * 2
    assert have_settled(records)


def test_a_run_does_not_end_while_it_is_still_drifting(monkeypatch):
    def length():
        solver = {"draws": "auto", "first_draws": 200}
        model = mpp.Model(
            mpp.Point(), energy=mpp.intensity(20), solver=solver, window={"x": (0, 1), "y": (0, 1)}
        )
        return mpp.sample(model, seed=1, progress=False).trace["posterior"].sizes["draw"]

    assert length() == 200
    monkeypatch.setattr(stages, "have_settled", lambda records: len(records[0].stats["lp"]) >= 600)
    assert length() == 375
