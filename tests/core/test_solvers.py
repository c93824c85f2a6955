import math

import numpy as np
import pytest
import xarray as xr

import mppkit as mpp
from tests.laws import LIMIT, z_score

# spatstat 3.6-0 (Baddeley, Rubak and Turner) on the unit square: means and their standard errors.
STRAUSS = {"type": "strauss", "gamma": 0.5, "r": 0.07}, 100, [62.2731, 15.6268], [0.0321, 0.0243]
GEYER = {"type": "geyer", "gamma": 1.4, "r": 0.07, "sat": 2}, 40, [72.9282, 90.9606], [0.0814, 0.162]


def gibbs(term=STRAUSS[0], beta=100, side=1, **fields):
    return mpp.Model(window={"x": [0, side], "y": [0, side]}, energy=[mpp.intensity(beta), term], **fields)


def run(model, **options):
    return mpp.sample(model, **{"seed": 1, "progress": False} | options)


@pytest.mark.parametrize(("term", "beta", "means", "errors"), [STRAUSS, GEYER])
@pytest.mark.parametrize("tile", [0, 0.6])
def test_reference_moments_whole_and_in_tiles(term, beta, means, errors, tile):
    solver = mpp.Mcmc(tune=50, draws=2000, sweep=1500, tile=tile)
    posterior = run(gibbs(term, beta, solver=solver), chains=1, threads=1).trace.posterior.isel(chain=0)
    assert z_score(np.column_stack([posterior.n_objects, posterior[term["type"]]]), means, errors) < LIMIT


def test_tiles_keep_a_birth_map_exact():
    births = mpp.BirthDeath(map=np.random.default_rng(0).random((9, 9)) ** 4, floor=0.3)
    model = gibbs(kernels=[births], solver=mpp.Mcmc(tune=50, draws=1500, sweep=1500, tile=0.55))
    posterior = run(model, chains=1, threads=1).trace.posterior.isel(chain=0)
    assert z_score(np.column_stack([posterior.n_objects, posterior.strauss]), *STRAUSS[2:]) < LIMIT


def test_tiles_keep_the_running_energy_and_the_fixed_objects():
    fixed = np.random.default_rng(0).uniform(-0.05, 2.05, (50, 2))
    result = run(
        gibbs(*GEYER[:2], side=2, fixed=fixed, solver=mpp.Mcmc(tune=0, draws=30, tile=0.7)), chains=1
    )
    recomputed = mpp.Chain(result.scene).insert(result.configuration()).energy
    assert result.trace.posterior.energy[0, -1] == pytest.approx(recomputed)
    assert np.array_equal(result.objects.query("fixed")[["x", "y"]], fixed)


def test_tiles_are_chosen_where_they_pay():
    small, large = (mpp.Scene(gibbs(side=side)) for side in (1, 30))
    assert mpp.Mcmc().for_scene(small).tile == mpp.Mcmc(sweep=1000).for_scene(large).tile == 0
    assert mpp.Mcmc().for_scene(large).tile > 0
    middling = mpp.Scene(gibbs(side=10))
    assert (
        mpp.Mcmc(sweep=50_000).for_scene(middling).tile == 0 < mpp.Mcmc(sweep=10**6).for_scene(middling).tile
    )


@pytest.mark.parametrize(
    "solver", [mpp.Mcmc(tune=5, draws=20), mpp.Mcmc(tune=5, draws=20, tile=0.5), mpp.Anneal(steps=9)]
)
def test_one_seed_gives_one_result_on_any_number_of_threads(solver):
    one, many, other = (run(gibbs(solver=solver), threads=t, seed=s) for t, s in [(1, 1), (3, 1), (3, 2)])
    xr.testing.assert_identical(one.trace, many.trace)
    assert one.objects.equals(many.objects) and not one.objects.equals(other.objects)
    assert len(np.unique(one.trace.warmup_posterior.n_objects, axis=0)) == one.trace.posterior.sizes["chain"]


def test_steps_adapt_during_tuning_only():
    def steps(tune, draws):
        scene = mpp.Scene(gibbs())
        worker = (
            mpp.Mcmc(tune=tune, draws=draws).for_scene(scene).worker(scene, np.random.SeedSequence(1), map)
        )
        while worker.progress < 1:
            worker.advance()
        return worker.state()["steps"].tolist()

    assert steps(0, 20) == [1, 1] != steps(10, 1) == steps(10, 20)


def test_intensity_is_not_tempered_and_count_is():
    model = gibbs(3 * mpp.count, beta=20, solver=mpp.Mcmc(temperature=3))
    counts = run(model, chains=1).trace.posterior.n_objects[0]
    assert z_score(counts, 20 / math.e) < LIMIT


def test_schedules():
    assert mpp.Schedule(start=8, end=1, steps=3).cooling() == pytest.approx([8, 4, 2, 1])
    logarithmic = mpp.Schedule(schedule="logarithmic", start=2, steps=2)
    assert logarithmic.cooling() == pytest.approx([2, 2 / (1 + math.log(2)), 2 / (1 + math.log(3))])
    assert logarithmic.replace(end=0.1).cooling()[[0, -1]] == pytest.approx([2, 0.1])


@mpp.unary_term
def spots(a, image):
    return 0.5 - mpp.pixel(image, a.x, a.y)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_annealing_finds_its_own_temperature_at_any_scale_of_energy(scale):
    centres = np.array([[8, 30], [20, 9], [31, 25]])
    y, x = np.mgrid[:40, :40]
    image = sum(np.exp(-((x - cx) ** 2 + (y - cy) ** 2) / 8) for cx, cy in centres)
    energy = [mpp.intensity(0.01), scale * spots, {"type": "hardcore", "h": 6}]
    result = run(mpp.Model(energy=energy, solver="anneal"), image=image)
    assert result.objects.sort_values("x")[["x", "y"]].to_numpy() == pytest.approx(centres, abs=0.4)
    assert (result.objects.score / scale).to_numpy() == pytest.approx(0.5, abs=0.05)
    assert mpp.Chain(result.scene).insert(result.objects).energy == pytest.approx(
        result.trace.posterior.energy.min()
    )


def test_effort_grows_with_the_image():
    model = mpp.Model(energy=spots)
    small, large = (
        mpp.Anneal(start=1).for_scene(mpp.Scene(model, np.eye(side))).sweep for side in (100, 200)
    )
    assert large == 4 * small


def test_stored_draws_match_the_trace():
    result = run(gibbs(solver=mpp.Mcmc(tune=3, draws=10, thin=4)), chains=2)
    stored = list(result.configurations())
    assert [(chain, draw) for chain, draw, _ in stored] == [(c, d) for c in (0, 1) for d in (3, 7, 9)]
    probes = result.trace.probes
    for chain, draw, a in stored:
        assert len(a["x"]) == result.trace.posterior.n_objects[chain, draw]
        nearest = np.hypot(a["x"] - probes.x.values[:, None], a["y"] - probes.y.values[:, None]).min(1)
        assert probes.distance[chain, draw].values == pytest.approx(nearest)
    assert result.configuration().equals(result.objects[["x", "y"]])
    with pytest.raises(mpp.InputError, match="nearest is 3"):
        result.configuration(0, 2)
