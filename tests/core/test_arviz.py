"""A saved trace is at home in ArviZ 0.23 and 1.x, and loads back whole."""

import math

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import mppkit as mpp
from mppkit.diagnostics import diagnose, reading
from mppkit.models import Strauss

SOLVERS = {
    "mcmc": {"tune": 20, "draws": 100, "sweep": 500, "thin": 10},
    "anneal": {"start": 4, "end": 1, "steps": 20, "draws": 100, "sweep": 500, "thin": 10},
    "tempering": {"tune": 20, "draws": 100, "sweep": 200, "thin": 10, "replicas": 2},
}


def strauss(**solver):
    return mpp.sample("strauss", seed=1, chains=2, overrides={"solver": solver}, progress=False)


@pytest.fixture(scope="module", params=SOLVERS)
def saved(request, tmp_path_factory):
    run, folder = strauss(type=request.param, **SOLVERS[request.param]), tmp_path_factory.mktemp("run")
    run.save(folder)
    return run, folder


def test_summaries(saved):
    run, folder = saved
    data = az.from_netcdf(folder / "trace.nc")
    assert list(az.summary(data).index) == ["n_objects", "energy", "intensity", "strauss"]
    assert 0.9 < az.rhat(data)["n_objects"].item() < 2
    assert az.ess(data)["energy"].item() > 1
    assert "energy" not in data["sample_stats"]  # ArviZ would take it for a Hamiltonian
    assert data["sample_stats"]["acceptance"].dims == ("chain", "draw", "kernel")
    assert data["warmup_posterior"].sizes["draw"] == 20
    assert data["posterior"].attrs["seed"] == 1


@pytest.mark.parametrize("saved", ["mcmc"], indirect=True)
def test_the_verdict_shows_arviz_numbers(saved):
    run, table = saved[0], diagnose(saved[0]).table
    counts, probes = run.trace["posterior"].to_dataset(), run.trace["probes"].to_dataset()
    assert table.loc["n_objects", "r_hat"] == pytest.approx(az.rhat(counts)["n_objects"].item())
    assert table["ess_bulk"].filter(like="probe").to_numpy() == pytest.approx(
        az.ess(probes)["distance"].values
    )


@pytest.mark.parametrize("saved", ["mcmc"], indirect=True)
@pytest.mark.parametrize("plot", ["plot_trace", "plot_rank"])
def test_plots(saved, plot):
    plt.close("all")
    getattr(az, plot)(az.from_netcdf(saved[1] / "trace.nc"), var_names=["n_objects", "energy"])
    assert sum(ax.has_data() for ax in plt.gcf().axes) >= 2
    plt.close("all")


def test_a_saved_run_loads_back_whole(saved):
    run, loaded = saved[0], mpp.load(saved[1])
    xr.testing.assert_equal(loaded.trace, run.trace)
    assert loaded.trace.attrs["model"] == run.trace.attrs["model"]
    pd.testing.assert_frame_equal(loaded.objects, run.objects)
    assert repr(diagnose(loaded)) == repr(diagnose(run))


def test_each_stored_draw_comes_back_as_a_table(saved):
    run, loaded = saved[0], mpp.load(saved[1])
    for chain, draw in (0, 9), (1, 49), (1, 99):
        table, recorded = (
            loaded.configuration(chain, draw),
            loaded.trace["posterior"].sel(chain=chain, draw=draw),
        )
        assert len(table) == recorded["n_objects"]
        assert mpp.Chain(run.scene).insert(table).energy == pytest.approx(recorded["energy"].item())
        probes = loaded.trace["probes"].to_dataset().sel(chain=chain, draw=draw)
        gaps = np.hypot(*(table[k].to_numpy()[:, None] - probes[k].values for k in "xy"))
        assert gaps.min(axis=0) == pytest.approx(probes["distance"].values)


def test_a_trace_does_not_grow_with_proposals():
    short, long = (
        strauss(type="mcmc", tune=10, draws=20, sweep=sweep).trace.nbytes for sweep in (500, 25_000)
    )
    assert long == pytest.approx(short, rel=0.1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")  # ArviZ's own, on constants
@pytest.mark.parametrize("saved", ["mcmc"], indirect=True)
def test_to_arviz_gives_what_the_installed_version_takes(saved):
    for run in saved[0], mpp.load(saved[1]):
        summary = az.summary(run.to_arviz(), round_to="none")
        assert summary.loc["n_objects", "mean"] == pytest.approx(
            run.trace["posterior"]["n_objects"].mean().item()
        )


SQUARE = {"x": [0, 1], "y": [0, 1]}
Star = mpp.object_type("weighed", flux=mpp.LogNormal(6, 0.4))


def gaussian(offset, sigma):
    return np.exp(-0.5 * (offset / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))


@mpp.signal(reach=7, noise="poisson", background=20)
def light(a, x, y, sigma=1.3):
    return a.flux * gaussian(x - a.x, sigma) * gaussian(y - a.y, sigma)


@mpp.likelihood(compile=False)
def weighing(objects, mass, error):
    return -0.5 * ((mass - objects.flux.sum()) / error) ** 2 - np.log(error)


def kinds_of_run():
    """Each one's model and data."""
    random, (y, x) = np.random.default_rng(0), np.indices((7, 8))
    image = random.poisson(20 + 400 * gaussian(x - 4, 1.3) * gaussian(y - 3, 1.3))
    lit = mpp.intensity(expected=1) + light(background=mpp.parameter("ground", mpp.Gamma(10, 0.5)))
    weighed = weighing(error=mpp.parameter("error", mpp.LogNormal(4, 0.5)))
    gibbs = mpp.intensity(mpp.parameter("density", mpp.Gamma(4, 0.1))) + Strauss(gamma=0.5, r=0.05)
    return {
        "simulation": (mpp.Model(window=SQUARE, n=20, energy=Strauss(gamma=0.5, r=0.1)), None),
        "annealing": (mpp.load_model("strauss", {"solver": SOLVERS["anneal"] | {"type": "anneal"}}), None),
        "signal": (mpp.Model(Star, energy=lit), np.where(x + y, image, np.nan)),
        "signals": (mpp.Model(Star, energy=lit + light(name="red")), {"light": image, "red": image[:6]}),
        "likelihood": (mpp.Model(Star, window=SQUARE, energy=weighed), {"mass": random.normal(800, 50, 9)}),
        "pattern": (mpp.Model(window=SQUARE, energy=gibbs, observed=random.random((40, 2))), None),
        "tempering": (mpp.Model(Star, energy=lit, solver={"type": "tempering", "replicas": 2}), image),
    }


@pytest.fixture(scope="module", params=kinds_of_run())
def any_run(request):
    model, data = kinds_of_run()[request.param]
    short = {"solver.sweep": 100} | ({} if request.param == "annealing" else {"solver.tune": 20})
    options = {"chains": 2, "seed": 1, "progress": False, "log_likelihood": data is not None}
    return request.param, mpp.sample(model, data, draws=40, overrides=short, **options)


def draws_something(data, *names):
    """With the first of these functions that the installed ArviZ has: 0.23's, or else 1.x's."""
    plt.close("all")
    next(getattr(az, name) for name in names if name in dir(az))(data)
    return any(ax.has_data() for ax in plt.gcf().axes)


# ArviZ's own, about runs that are so short, about counts, and about its use of xarray.
lenient = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::RuntimeWarning", "ignore::FutureWarning", "ignore::DeprecationWarning"
)


@lenient
def test_every_kind_of_run_has_summaries_and_default_plots(any_run):
    kind, run = any_run
    data, posterior = run.to_arviz(), run.trace["posterior"]
    summary = az.summary(data, round_to="none")
    assert np.isfinite(summary[["mean", "sd", "ess_bulk"]]).all(axis=None)
    for function in az.rhat, az.ess, az.mcse, az.hdi:
        assert {*function(data).data_vars} == {*summary.index}
    assert az.extract(data, keep_dataset=True).sizes["sample"] == 80
    assert posterior["n_objects"].shape == posterior["energy"].shape == (2, 40)
    assert ("n_objects" in summary.index) == (kind != "pattern") and "n_objects" in reading.scalars(run)
    assert draws_something(data, "plot_trace")
    assert draws_something(data, "plot_forest")
    assert draws_something(data, "plot_posterior", "plot_dist")
    if "prior" in run.trace.children:
        assert draws_something(data, "plot_dist_comparison", "plot_prior_posterior")


@lenient
def test_every_run_with_data_can_be_checked(any_run):
    kind, run = any_run
    data, groups = run.to_arviz(), run.trace.children
    assert ("posterior_predictive" in groups) == (kind in ("signal", "signals", "pattern", "tempering"))
    assert ("log_likelihood" in groups) == (kind in ("signal", "signals", "likelihood", "tempering"))
    if "posterior_predictive" in groups:
        assert {values.dtype.kind for values in data["posterior_predictive"].data_vars.values()} == {"i"}
        assert draws_something(data, "plot_ppc", "plot_ppc_rootogram")
    for name in run.trace["log_likelihood"].data_vars if "log_likelihood" in groups else ():
        assert np.isfinite(az.loo(data, var_name=name, pointwise=True).pareto_k).any()
        if "posterior_predictive" in groups:
            by_name = {"y": name} if "plot_ppc" in dir(az) else {"var_names": name}
            found = az.loo_pit(data, **by_name)
            shares = np.asarray(found if "y" in by_name else found[name])
            assert shares.size == np.isfinite(run.trace["observed_data"][name]).sum()
            assert abs(shares.mean() - 0.5) < 5 * math.sqrt(1 / 12 / shares.size)


@lenient
def test_an_energy_that_changes_only_by_rounding_can_be_plotted():
    run = strauss(type="anneal", steps=2, draws=20, sweep=1)
    run.trace["posterior"]["energy"].values[:] = 300 + np.spacing(300.0) * (np.arange(20) % 3)
    assert draws_something(run.to_arviz(), "plot_posterior", "plot_dist")


def test_new_patterns_follow_the_posterior():
    """A Poisson pattern's count has a negative binomial prediction, whose mean is the posterior's."""
    points = np.random.default_rng(0).random((60, 2))
    energy = mpp.intensity(mpp.parameter("density", mpp.Gamma(20, 1)))
    model = mpp.Model(window=SQUARE, energy=energy, observed=points)
    trace = mpp.sample(model, draws=200, tune=50, chains=2, seed=1, progress=False).trace
    assert trace["observed_data"]["counts"].sum() == 60
    assert trace["observed_data"]["x"].values == pytest.approx(points[:, 0])
    counts = trace["posterior_predictive"]["counts"].sum("cell")
    assert abs(counts.mean() - 40) < 4 * math.sqrt((40 + 20) / counts.size)
