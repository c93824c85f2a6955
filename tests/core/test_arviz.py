"""A saved trace is at home in ArviZ 0.23 and 1.x, and loads back whole."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import mppkit as mpp
from mppkit.diagnostics import diagnose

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
