"""Runs stored by earlier releases. Never rewrite these files: add a folder for each new format."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import mppkit as mpp
from mppkit.diagnostics import diagnose, report

DATA = "image.png", "data.csv"
STORED = Path(__file__).with_name("stored")
EVERY = sorted(folder.name for folder in STORED.iterdir())
REBUILT = ["format-2-clusters", "format-2-peaks", "format-2-spots"]
"""Those with a part whose `revision` has risen since. They open, but cannot go on."""
CURRENT = [name for name in EVERY if name not in REBUILT]


@pytest.fixture
def folder(name, tmp_path):
    return shutil.copytree(STORED / name, tmp_path / "run")


def data_in(folder):
    return next((path for name in DATA for path in folder.glob(name)), None)


@pytest.mark.parametrize("name", EVERY)
def test_the_trace_and_the_model_open_whole(folder):
    run, model = mpp.load(folder), mpp.load_model(folder / "model.yaml")
    pd.testing.assert_frame_equal(run.objects, pd.read_csv(folder / "objects.csv"), check_dtype=False)
    assert diagnose(run).line in report(run).replace("&#39;", "'")
    if "catalogue" in run.result.tables:
        pd.testing.assert_frame_equal(run.catalogue, pd.read_csv(folder / "catalogue.csv"), check_dtype=False)
    elif "configurations" in run.trace.children:
        energy = mpp.Chain(mpp.Scene(model, data_in(folder))).insert(run.configuration(1)).energy
        assert energy == pytest.approx(run.trace.posterior.energy[1, -1].item(), rel=1e-5)


@pytest.mark.parametrize("name", CURRENT)
def test_the_run_can_be_extended(folder):
    before = mpp.load(folder).trace.posterior.to_dataset()
    if before.attrs["solver"] == "iclust":
        pytest.skip("it has no draws to extend")
    after = mpp.resume(folder, data_in(folder), draws=20, progress=False).trace.posterior.to_dataset()
    assert after.sizes["draw"] == 20
    assert after.sel(draw=before.draw).reset_coords().equals(before.reset_coords())


@pytest.mark.parametrize("name", CURRENT)
def test_a_run_that_was_killed_before_its_results_resumes_to_them(folder):
    before = mpp.load(folder).objects
    (folder / "state.npz").rename(folder / "checkpoint.npz")
    for path in folder.iterdir():
        if path.name not in ("checkpoint.npz", *DATA):
            path.unlink()
    after = mpp.resume(folder, data_in(folder), progress=False).objects
    pd.testing.assert_frame_equal(after[before.columns], before, atol=1e-5)


@pytest.mark.parametrize("name", REBUILT)
@pytest.mark.parametrize("is_finished", [True, False])
def test_a_run_of_a_rebuilt_model_is_refused_and_left_as_it_is(folder, is_finished):
    if not is_finished:
        (folder / "state.npz").rename(folder / "checkpoint.npz")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(mpp.InputError, match="so the run cannot go on"):
        mpp.resume(folder, data_in(folder), draws=20, progress=False)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
