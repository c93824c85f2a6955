"""Replica exchange is exact, and crosses between modes."""

import numpy as np
import pytest

import mppkit as mpp
from mppkit.diagnostics import diagnose
from mppkit.solvers import tempering
from tests.laws import LIMIT, z_score
from tests.rivals import rivals, rivals_weight, second_type_leads

MEAN = 30 * np.exp(-2.0)


def costly_points(**solver):
    """Poisson at every temperature, with a mean that the hotter rungs would raise."""
    model = mpp.Model(
        "point",
        window={"x": [0, 1], "y": [0, 1]},
        energy=mpp.intensity(30) + 2.0 * mpp.count,
        solver={"type": "tempering", "replicas": 4, "tune": 100, "draws": 1500, "sweep": 4} | solver,
    )
    return mpp.sample(model, seed=1, chains=1, progress=False)


def distance_from_poisson(run):
    counts = run.trace["posterior"]["n_objects"].values[0]
    return z_score(np.column_stack([counts, (counts - MEAN) ** 2]), MEAN)


def test_the_cold_rung_keeps_its_law():
    assert distance_from_poisson(costly_points(hottest=4)) < LIMIT


def test_a_wrong_swap_ratio_would_be_seen(monkeypatch):
    heat = tempering._Ladder._heat

    def halve_the_odds(self, draw):
        heat(self, draw)
        self.ladder.temperatures[draw:] *= 2

    monkeypatch.setattr(tempering._Ladder, "_heat", halve_the_odds)
    assert distance_from_poisson(costly_points(hottest=4)) > LIMIT


def test_the_ladder_is_tuned_in_the_warm_up_only():
    trace = costly_points(replicas=3, tune=300, draws=400, sweep=100).trace
    assert np.ptp(trace["warmup_sample_stats"]["ladder"].values[0, :, -1]) > 0.5
    assert not np.ptp(trace["sample_stats"]["ladder"].values, axis=1).any()
    assert (trace["sample_stats"]["temperature"] == 1).all()
    assert trace["sample_stats"]["swap_rate"].mean("draw").values == pytest.approx(0.4, abs=0.12)


def test_a_given_top_is_reached_with_even_swap_rates():
    stats = costly_points(hottest=5, tune=300, draws=400, sweep=100).trace["sample_stats"]
    assert stats["ladder"].values[0, -1, [0, -1]] == pytest.approx([1, 5])
    assert np.ptp(stats["swap_rate"].mean("draw").values) < 0.15


@pytest.mark.parametrize("draws", [2, 3])
def test_the_result_is_the_last_draw(draws):
    run = costly_points(draws=draws, tune=0, sweep=51, hottest=1.01)
    assert len(run.objects) and run.objects[["x", "y"]].equals(run.configuration())


def test_a_broken_ladder_fails_the_verdict():
    assert "ladder" in [
        problem.name for problem in diagnose(costly_points(replicas=2, hottest=1e3, draws=200)).problems
    ]


def test_mcmc_sticks_in_a_mode_and_the_verdict_says_so():
    run = mpp.sample(rivals({"type": "mcmc", "draws": 200, "sweep": 300}), seed=1, chains=8, progress=False)
    assert set(second_type_leads(run).mean(axis=1)) == {0, 1}
    assert "stuck in different modes" in diagnose(run).line and "tempering" in diagnose(run).line


def test_tempering_weighs_the_modes():
    solver = {"type": "tempering", "replicas": 6, "tune": 200, "draws": 1200, "sweep": 200}
    run = mpp.sample(rivals(solver), seed=1, chains=2, threads=1, progress=False)
    leads = second_type_leads(run).ravel()
    assert z_score(leads, rivals_weight()) < LIMIT < z_score(leads, 0.5)
    assert diagnose(run).trusted
