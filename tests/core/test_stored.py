"""Runs stored by earlier releases. Never rewrite these files: add a folder for each new format."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import mppkit as mpp


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda folder: folder.name)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "run")


def test_the_trace_and_the_model_open_whole(folder):
    run, model = mpp.load(folder), mpp.load_model(folder / "model.yaml")
    pd.testing.assert_frame_equal(run.objects, pd.read_csv(folder / "objects.csv"))
    energy = mpp.Chain(mpp.Scene(model)).insert(run.configuration(1)).energy
    assert energy == pytest.approx(run.trace.posterior.energy[1, -1].item())


def test_the_run_can_be_extended(folder):
    before = mpp.load(folder).trace.posterior.to_dataset()
    after = mpp.resume(folder, draws=20, progress=False).trace.posterior.to_dataset()
    assert after.sizes["draw"] == 20 and after.sel(draw=before.draw).equals(before)
