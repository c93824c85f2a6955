"""Predictions of large data are made when they are asked for."""

import pandas as pd
import pytest

import mppkit as mpp
from mppkit.diagnostics import diagnose
from mppkit.runs import predictions
from mppkit.runs.driver import resolved, workers_for
from mppkit.runs.run import assemble
from mppkit.solvers.recorder import Recorder
from tests import stars

GROUPS = {"posterior_predictive", "prior_predictive"}


def test_they_are_added_afterwards_without_sampling(tmp_path, monkeypatch):
    monkeypatch.setattr(predictions, "MOST_VALUES", 3000)
    model, image = stars.model(draws=40), stars.movie(1)[0][0]
    asked = mpp.sample(model, image, predictions=True, progress=False)
    plain = mpp.sample(model, image, output=tmp_path, progress=False)
    assert not GROUPS & {*plain.trace.children} and {*asked.trace.children} >= GROUPS
    assert "residuals" in {finding.name for finding in diagnose(plain).findings}
    monkeypatch.setattr(Recorder, "advance", None)
    mpp.resume(tmp_path, image, predictions=True, progress=False)
    later = mpp.load(tmp_path)
    assert (
        later.trace["posterior_predictive"]
        .to_dataset()
        .equals(asked.trace["posterior_predictive"].to_dataset())
    )
    pd.testing.assert_frame_equal(later.catalogue, plain.catalogue)


@pytest.mark.parametrize("wanted", ["predictions", "log_likelihood"])
def test_a_movie_says_that_it_has_none(wanted):
    with pytest.raises(mpp.InputError, match=f"a movie keeps no `{wanted}`"):
        mpp.sample(stars.model(), stars.movie(2)[0], progress=False, **{wanted: True})


def test_chains_that_are_interrupted_at_different_steps_of_cooling():
    model = stars.model().replace(energy=mpp.intensity(0.005) + stars.light, solver=mpp.Anneal(sweep=100))
    scene = resolved(mpp.Scene(model, stars.movie(1)[0][0]))
    with workers_for(scene, threads=1) as workers:
        for worker in workers:
            worker._run_batch()  # to the first step, whose objects are stored
        workers[1]._budget = 100
        workers[1]._run_batch()  # to the second, whose objects are not
    records = [worker.record() for worker in workers]
    assert [record.n_warmup for record in records] == [0, 1]
    assert "interrupted" in diagnose(assemble(scene, records, complete=False)).line
