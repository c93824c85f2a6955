"""Drifting noise: its filter against dense algebra, and what its pilot run estimates."""

import math

import numpy as np
import pytest
from scipy import ndimage, stats

import mppkit as mpp
from mppkit.observations.drift.kalman import CURVATURE, LEVEL, NOISE, SHAPE, SLOPE
from tests.laws import LIMIT, z_score

Line = mpp.object_type("line", height=mpp.LogUniform(1, 300))


@mpp.signal(noise=mpp.DriftingNoise(), reach=20.0)
def lines(a, x):
    return a.height * math.exp(-((x - a.x) ** 2) / 32)


def bumps(x, objects):
    return sum(h * np.exp(-((x - at) ** 2) / 32) * (abs(x - at) <= 20) for at, h in objects)


def calibrated_chain():
    """On uneven samples with a gap, a spike and a step, and with every kind of variance in use."""
    random = np.random.default_rng(0)
    x = np.sort(random.uniform(0, 120, 90))
    y = random.normal(bumps(x, [(30, 40), (80, 25)]) + 5 * np.sin(x / 20) + 15 * (x > 105))
    y[10], y[50:53] = 30, np.nan
    model = mpp.Model(Line, energy=mpp.intensity(0.02) + lines(noise=mpp.DriftingNoise(least_snr=0)))
    chain = mpp.Chain(mpp.Scene(model, {"x": x, "y": y}), 0).insert({"x": [30, 80], "height": [30, 30]})
    chain.storage.recompute()
    (state,) = chain.program.observations
    state.calibrate()
    chain.storage.recompute()
    return chain, state, x, y


def covariances(kalman):
    """Of the baseline and of the values, by following each kick."""
    count, levels, shapes = len(kalman.steps), [], []
    spreads = np.zeros((4, count, 4))
    for t in range(count):
        spreads[:, t] = np.diag(np.sqrt(kalman.variances[t, :NOISE]))
        levels.append(spreads[LEVEL].flatten())
        shapes.append(spreads[SHAPE].flatten())
        step = kalman.steps[t]
        spreads[LEVEL] += step * spreads[SLOPE] + step**2 / 2 * spreads[CURVATURE]
        spreads[SLOPE] += step * spreads[CURVATURE]
        spreads[SHAPE] *= kalman.decays[t]
    baseline = np.inner(levels, levels)
    return baseline, baseline + np.inner(shapes, shapes) + np.diag(kalman.variances[:, NOISE])


def test_the_running_energy_is_that_of_the_dense_normal_law():
    chain, state, x, y = calibrated_chain()
    part, known = state.bundle, np.isfinite(y)
    assert part.variances[:, SHAPE].any()
    law = stats.multivariate_normal(
        part.offsets / part.per_unit, covariances(part.kalman)[1] / part.per_unit**2
    )
    for temperature in 5.0, 1.0:
        objects = chain.advance(3000, temperature).objects
        residuals = y - bumps(x, zip(objects["x"], objects["height"], strict=True))
        depths = (part.floors + part.offsets - residuals[known] * part.per_unit).clip(0) * part.per_slack
        wanted = depths @ depths / 2 - law.logpdf(residuals[known])
        assert len(objects) and chain.energy == pytest.approx(wanted, abs=1e-4)


def test_objects_that_need_the_baseline_to_sink_pay_for_it():
    """A row of them adds up to a plateau, which the baseline alone would cancel at no cost."""
    x = np.arange(100.0)
    model = mpp.Model(Line, energy=mpp.intensity(0.02) + lines(noise=mpp.DriftingNoise(least_snr=0)))
    y = np.random.default_rng(0).normal(size=100)
    chain = mpp.Chain(mpp.Scene(model, {"x": x, "y": y}), 0)
    empty = chain.energy
    assert chain.insert({"x": np.arange(1.0, 99, 4), "height": [8] * 25}).energy > empty + 300
    (state,) = chain.program.observations
    for _ in range(40):
        running = chain.advance(3, 30.0).energy
        if (state.bundle.residuals < state.bundle.floors).any():
            last_sunk = running, mpp.Chain(chain.scene).insert(chain.objects).energy
    assert last_sunk[0] == pytest.approx(last_sunk[1])


def test_the_baseline_is_drawn_from_its_conditional():
    chain, state, x, y = calibrated_chain()
    part, known = state.bundle, np.isfinite(y)
    baseline, values = covariances(part.kalman)
    gain = np.linalg.solve(values, baseline).T
    residuals = (y - bumps(x, [(30, 30), (80, 30)]))[known] * part.per_unit - part.offsets

    def drawn():
        chain.storage.recompute()
        state.draw_background(chain.random, True)
        return state.baseline()[known] * part.per_unit

    offsets = np.array([drawn() for _ in range(600)]) - part.offsets - gain @ residuals
    assert z_score(offsets, 0) < LIMIT
    assert z_score(offsets**2, (baseline - gain @ baseline).diagonal()) < LIMIT


def sampled(x, y):
    model = mpp.Model(
        Line, energy=mpp.intensity(0.005) + lines(), start={"x": [100, 300], "height": [40, 40]}
    )
    settings = {"solver.tune": 10, "solver.sweep": 300, "solver.heat": 1}
    return mpp.sample(model, {"x": x, "y": y}, overrides=settings, draws=40, chains=1, seed=1, progress=False)


X = np.arange(400.0)
TWO = bumps(X, [(100, 50), (300, 30)])


@pytest.mark.parametrize(
    "ground",
    [-25 * np.exp(-((X - 190) ** 2) / 50), 8.0 * (X > 200), 90.0 * np.isin(X, [40, 210]), 1e7 + X**2 / 500],
    ids=["dip", "step", "spikes", "offset"],
)
def test_a_users_signal_leaves_the_ground_to_the_baseline(ground):
    run = sampled(X, np.random.default_rng(1).normal(TWO + ground))
    found = run.catalogue.query("probability > 0.5").sort_values("x")
    assert found["x"].values == pytest.approx([100, 300], abs=0.5)
    assert found["height"].values == pytest.approx([50, 30], abs=2)
    assert float(run.trace["posterior"]["noise"].mean()) == pytest.approx(1, rel=0.12)


def test_filtered_noise_counts_as_the_white_noise_that_it_was():
    run = sampled(X, TWO + ndimage.gaussian_filter1d(np.random.default_rng(1).normal(0, 2, 400), 1))
    assert len(run.catalogue.query("probability > 0.5")) == 2
    assert float(run.trace["posterior"]["noise"].mean()) == pytest.approx(2, rel=0.25)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"noise": mpp.DriftingNoise(sigma=2)}, "its own scale"), ({"link": "exp"}, "no link")],
)
def test_what_does_not_suit_is_refused(settings, message):
    with pytest.raises(mpp.InputError, match=message):
        mpp.Scene(mpp.Model(Line, energy=mpp.intensity(0.01) + lines(**settings)), {"x": X, "y": TWO})
