"""Correlated noise: its density, its updates, the least significance, and the pilot run."""

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

import mppkit as mpp
from mppkit.diagnostics import diagnose
from mppkit.inference.updates import Updates
from mppkit.observations.levels import GAP_UNIT, LEVEL_SIGMA
from mppkit.observations.significance import SOFTNESS
from tests.laws import LIMIT, z_score

Bump = mpp.object_type("lump", height=mpp.LogUniform(0.5, 80))


@mpp.signal(noise="correlated", reach=5.0)
def lumps(a, at):
    return a.height * math.exp(-mpp.squared_distance(a, at) / 4.5)


def chain_on(data, seed=0, **fields):
    model = mpp.Model(Bump, energy=mpp.intensity(expected=3) + lumps(**fields))
    chain = mpp.Chain(mpp.Scene(model, data), seed)
    return chain, chain.program.observations[0]


def light_of(objects, shape):
    light, places = np.zeros(shape), np.indices(shape)[::-1]
    for a in objects:
        gaps = np.array([along - a[axis] for along, axis in zip(places, "xyz", strict=False)])
        light += a["height"] * np.exp(-(gaps**2).sum(0) / 4.5) * (np.abs(gaps) <= 5).all(0)
    return light


def innovations_of(residuals, lags, weights):
    known = np.nan_to_num(residuals).reshape((1, 1, *residuals.shape)[-3:])
    wide = np.pad(known, 3)
    earlier = sum(w * np.roll(wide, lag, (0, 1, 2)) for w, lag in zip(weights, lags, strict=True))
    return residuals - (earlier + 0 * wide)[3:-3, 3:-3, 3:-3].reshape(residuals.shape)


@pytest.mark.parametrize("shape", [(40,), (21, 9), pytest.param((5, 12, 13), marks=pytest.mark.slow)])
@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.sampled_from([0, 1, 2.3]), st.integers(0, 99))
def test_the_running_energy_is_that_of_the_innovations(shape, order, seed):
    random = np.random.default_rng(seed)
    values, errors = random.normal(3, 2, shape), random.uniform(0.5, 2, shape)
    values[random.random(shape) < 0.05] = np.nan
    noise = mpp.CorrelatedNoise(sigma=1.5, nu=7, order=order, spacing=8, gain=3, relative=0.1)
    ground = mpp.Smooth(spacing=15, mu=2, sigma=3)
    data = values if len(shape) > 1 else {"x": np.arange(40.0), "y": values}
    model = mpp.Model(
        Bump(dimensions=len(shape)),
        energy=mpp.intensity(expected=6) + lumps(noise=noise, background=ground, errors=errors),
    )
    chain = mpp.Chain(mpp.Scene(model, data), seed)
    [state], energy = chain.program.observations, chain.energy
    energy += sum(state.update_noise(chain.storage, 1.0) for _ in range(5))
    energy += state.update(chain.storage, state.first_steps() * 5, 1.0, 0.0)
    energy -= chain.energy - chain.advance(400, 300.0).energy
    light, part = light_of(chain.objects, shape), state.bundle
    innovations = innovations_of(values - light - part.beneath.reshape(shape), part.lags, part.weights)
    squares = part.levels.reshape(shape) * ((1.5 * errors) ** 2 + light / 3) + (0.1 * light) ** 2
    wanted = -np.nansum(stats.t.logpdf(innovations, 7, scale=np.sqrt(squares)))
    assert energy == pytest.approx(wanted)
    chain.storage.recompute()
    assert chain.energy == pytest.approx(wanted) == -state.log_likelihoods().sum()


@pytest.mark.parametrize(("temperature", "is_right"), [(2.0, True), (1.4, False)])
def test_the_weights_and_the_level_follow_their_posterior(temperature, is_right):
    """At a temperature of 2, against importance sampling from the prior."""
    random = np.random.default_rng(0)
    y = signal.lfilter([1], [1, -0.6], random.standard_t(4, 16))
    chain, state = chain_on(
        {"x": np.arange(16.0), "y": y}, noise=mpp.CorrelatedNoise(sigma=1, nu=4, order=1, spacing=8)
    )
    found = []
    for _ in range(2000):
        state.update_noise(chain.storage, temperature)
        found.append([state.bundle.weights[0], *state.bundle.level_coefficients])
    drawn = random.normal(0, [1, *[LEVEL_SIGMA] * 4], (100_000, 5))
    hats = np.array([np.interp(np.linspace(0, 2, 16), range(3), knot) for knot in np.eye(3)])
    scales = np.exp(drawn[:, 2:] @ hats + GAP_UNIT * drawn[:, [1]] * (np.arange(16) == 0))
    chances = np.exp(stats.t.logpdf(y - drawn[:, [0]] * np.r_[0, y[:-1]], 4, scale=scales).sum(1) / 2)
    chances /= chances.sum()
    features, found = np.c_[drawn, drawn**2], np.c_[found, np.square(found)]
    wanted = chances @ features
    errors = np.sqrt(chances**2 @ (features - wanted) ** 2)
    assert (z_score(found, wanted, errors) < LIMIT) == is_right


@pytest.mark.parametrize("height", [2.0, 4.0, 30.0])
def test_an_object_pays_for_being_faint_beside_the_correlated_noise(height):
    image, a = np.full((24, 24), 1e-9), pd.DataFrame({"x": [11.3], "y": 12.4, "height": height})
    costs = []
    for least in 0, 9:
        chain, state = chain_on(image, noise=mpp.CorrelatedNoise(sigma=1, nu=1e6, order=1, least_snr=least))
        state.bundle.weights[:2] = 0.4
        state.calibrate()
        chain.storage.recompute()
        costs.append(chain.adding(a)[0, -1])
    light = light_of(a.to_records(), image.shape)
    white = 1 / (light**2).sum()
    whole = 1 / (innovations_of(light, state.bundle.lags, state.bundle.weights) ** 2).sum()
    snr = (whole - (1 - state.bundle.reference_share[0] ** 2) * white) ** -0.5
    assert costs[1] - costs[0] == pytest.approx(
        0.5 * (min(math.log(snr / 9), 0) / SOFTNESS) ** 2, rel=1e-3, abs=1e-6
    )


class Spread(mpp.Carrier, mpp.ObjectType):
    height: mpp.Law
    error: float = 0.0

    def marks(self):
        return {"height": self.height}

    def carried(self):
        return ["spread"]

    def carry(self, objects, moved):
        fault = self.error * math.log(moved.height.sigma / self.height.sigma)
        return self.height.carry(objects, "height", moved.height) + fault


@pytest.mark.parametrize("error", [0, 1])
def test_carrying_the_marks_keeps_the_prior(error):
    kind = Spread(height=mpp.LogNormal(0, mpp.parameter("spread", mpp.LogNormal(-1, 0.5))), error=error)
    model = mpp.Model(kind, energy=mpp.intensity(expected=4) + 0 * lumps(noise=mpp.NormalNoise(sigma=1)))
    chain = mpp.Chain(mpp.Scene(model, np.zeros((8, 8))), 1)
    updates, found = Updates(chain, SimpleNamespace(tune=50, sweep=100), map), []
    for draw in range(1500):
        updates.apply(chain.advance(100), draw, 1.0)
        score = (math.log(chain.values["spread"]) + 1) / 0.5
        found.append(
            [score, score**2, ((np.log(chain.objects["height"]) / chain.values["spread"]) ** 2).sum()]
        )
    assert (z_score(found[50:], [0, 1, 4]) < LIMIT) == (error == 0)


@pytest.mark.parametrize(
    ("law", "others"), [(mpp.Normal, {}), (mpp.LogNormal, {}), (mpp.StudentT, {"nu": 3})]
)
def test_a_law_carries_a_mark_to_the_same_place(law, others):
    old, new = law(mu=1, sigma=0.5, **others), law(mu=-2, sigma=3, **others)
    before = np.array([0.4, 2.0])
    objects = before.astype([("size", float)])
    log_jacobian = old.carry(objects, "size", new)
    assert new.log_densities(objects["size"]) + log_jacobian == pytest.approx(old.log_densities(before))
    assert new.tails(objects["size"][0], *new.arguments(new.tails)) == pytest.approx(
        old.tails(before[0], *old.arguments(old.tails))
    )


@pytest.mark.slow
def test_a_wandering_baseline_is_noise_and_a_calibrated_parameter_is_held(tmp_path):
    random, x = np.random.default_rng(0), np.arange(600.0)
    y = signal.lfilter([1], [1, -0.9], random.normal(size=600)) + sum(
        25 * np.exp(-((x - at) ** 2) / 4.5) for at in (100, 350)
    )
    nu = mpp.parameter("nu", mpp.LogUniform(3, 100, calibrated=True))
    noise = mpp.CorrelatedNoise(sigma=1, nu=nu, order=1, least_snr=6)
    model, curve = mpp.Model(Bump, energy=mpp.intensity(expected=5) + lumps(noise=noise)), {"x": x, "y": y}
    options = {"seed": 1, "chains": 2, "tune": 40, "progress": False}
    run = mpp.sample(model, curve, draws=200, **options)
    rows, posterior = run.catalogue.query("probability > 0.5").sort_values("x"), run.trace["posterior"]
    assert rows["x"].tolist() == pytest.approx([100, 350], abs=0.3) and diagnose(run).trusted
    assert float(posterior["correlation"].mean()) == pytest.approx(0.9, abs=0.05)
    assert rows["snr"].values == pytest.approx(rows["height"] / rows["height_sd"], rel=0.35)
    assert np.ptp(posterior["nu"].values) == 0 and posterior["nu"][0, 0] > 8
    mpp.sample(model, curve, draws=100, output=tmp_path, **options)
    again = mpp.resume(tmp_path, curve, draws=200, progress=False)
    assert again.trace["posterior"]["energy"].equals(posterior["energy"])
    free = mpp.sample(model, curve, draws=20, overrides={"solver.sample_all": True}, **options)
    assert np.ptp(free.trace["posterior"]["nu"].values) > 0


def test_a_row_takes_the_sum_of_a_sources_fragments():
    x = np.arange(60.0)
    y = np.random.default_rng(0).normal(40 * np.exp(-((x - 30) ** 2) / 4.5))
    model = mpp.Model(Bump, energy=mpp.intensity(expected=8) + lumps(noise=mpp.NormalNoise(sigma=1)))
    run = mpp.sample(model, {"x": x, "y": y}, seed=1, chains=2, draws=200, progress=False)
    [row] = run.catalogue.query("probability > 0.5 & abs(x - 30) < 3").itertuples()
    least_squares = np.exp(-((x - 30) ** 2) / 2.25).sum() ** -0.5
    assert row.height == pytest.approx(40, abs=2.5) and row.height_sd < 1.6 * least_squares


@pytest.mark.parametrize(
    ("fields", "data", "message"),
    [
        ({"link": "exp"}, np.zeros((9, 9)), "no link or exposure"),
        ({}, {"x": [1, 2, 3], "y": [3, 1, 2], "value": [0, 1, 2]}, "a table along x alone"),
        ({"noise": {"type": "correlated", "sigma": 1, "order": 9}}, np.zeros((30, 30)), "lower its order"),
    ],
)
def test_what_it_cannot_do_is_refused(fields, data, message):
    energy = mpp.intensity(expected=3) + lumps(**{"noise": mpp.CorrelatedNoise(sigma=1)} | fields)
    with pytest.raises(mpp.InputError, match=message):
        mpp.Scene(mpp.Model(Bump(dimensions=2), energy=energy), data)
