"""Runs stored by earlier releases. Never rewrite these files: add a folder for each new format."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import mppkit as mpp
from mppkit.diagnostics import diagnose, report

DATA = "image.png", "data.csv"


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda folder: folder.name)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "run")


def data_in(folder):
    return next((path for name in DATA for path in folder.glob(name)), None)


def test_the_trace_and_the_model_open_whole(folder):
    run, model = mpp.load(folder), mpp.load_model(folder / "model.yaml")
    pd.testing.assert_frame_equal(run.objects, pd.read_csv(folder / "objects.csv"), check_dtype=False)
    assert diagnose(run).line in report(run).replace("&#39;", "'")
    if "catalogue" in run.result.tables:
        pd.testing.assert_frame_equal(run.catalogue, pd.read_csv(folder / "catalogue.csv"), check_dtype=False)
    elif "configurations" in run.trace.children:
        energy = mpp.Chain(mpp.Scene(model, data_in(folder))).insert(run.configuration(1)).energy
        assert energy == pytest.approx(run.trace.posterior.energy[1, -1].item(), rel=1e-5)


def test_the_run_can_be_extended(folder):
    before = mpp.load(folder).trace.posterior.to_dataset()
    if before.attrs["solver"] == "iclust":
        pytest.skip("it has no draws to extend")
    after = mpp.resume(folder, data_in(folder), draws=20, progress=False).trace.posterior.to_dataset()
    assert after.sizes["draw"] == 20 and after.sel(draw=before.draw).equals(before)


def test_a_run_that_was_killed_before_its_results_resumes_to_them(folder):
    before = mpp.load(folder).objects
    (folder / "state.npz").rename(folder / "checkpoint.npz")
    for path in folder.iterdir():
        if path.name not in ("checkpoint.npz", *DATA):
            path.unlink()
    after = mpp.resume(folder, data_in(folder), progress=False).objects
    pd.testing.assert_frame_equal(after[before.columns], before, atol=1e-5)
