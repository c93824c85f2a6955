"""A movie is one run."""

import math

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import stats

import mppkit as mpp
from mppkit import diagnostics
from mppkit.cli import main
from mppkit.common.convergence import MixingRule
from mppkit.runs.driver import resolved
from mppkit.runs.executor import Resources
from mppkit.scale import pieces
from mppkit.scale.movie import block, plan
from mppkit.scale.movie.frames import Frames, opened_whole
from mppkit.scale.movie.montage import Montage, suits_montages
from mppkit.solvers.pilot import settled
from tests.stars import SHAPE, Star, light, model, movie

OPTIONS = {"progress": False, "threads": 1}


@pytest.fixture(autouse=True)
def small_montages(monkeypatch):
    monkeypatch.setattr(plan, "TYPICAL_PIXELS", 3 * math.prod(SHAPE))
    monkeypatch.setattr(plan, "MONTAGE_PIXELS", 4 * math.prod(SHAPE))


@pytest.mark.parametrize(
    ("axes", "dimensions", "count", "shape"),
    [("ZYX", 2, 3, (8, 9)), ("TYX", None, 3, (8, 9)), ("TZYX", None, 2, (3, 8, 9)), ("TZYX", 2, 6, (8, 9))],
)
def test_which_stacks_are_movies(tmp_path, axes, dimensions, count, shape):
    stack = np.arange(count * math.prod(shape), dtype=np.uint16).reshape((2, 3, 8, 9)[-len(axes) :])
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": axes})
    points = mpp.Model(mpp.Point(dimensions=dimensions), energy=mpp.intensity(1))
    frames = opened_whole(points, tmp_path / "a.tif")
    read = [frames.raster(k).read()[0][..., 0] for k in range(frames.count)]
    np.testing.assert_array_equal(read, stack.reshape(count, *shape))
    assert not isinstance(opened_whole(points, tmp_path / "a.tif", page=1), Frames)
    with pytest.raises(mpp.InputError, match="--page"):
        opened_whole(points.replace(solver=mpp.Anneal()), tmp_path / "a.tif")


def test_one_catalogue_trace_and_verdict_through_the_command(tmp_path, capsys):
    frames, truth = movie(12)
    frames[7, :, :8] += 60
    tifffile.imwrite(tmp_path / "movie.tif", frames, imagej=True, metadata={"axes": "TYX"})
    truth[truth["frame"] != 7].to_csv(tmp_path / "truth.csv", index=False)
    mpp.save_model(model(), tmp_path / "m.yaml")
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, ["sample", tmp_path / "m.yaml", tmp_path / "movie.tif", "-o", tmp_path / "out"])])
    assert "1 of 12 frames in doubt" in capsys.readouterr().out
    run = mpp.load(tmp_path / "out")
    assert mpp.score(tmp_path / "out", tmp_path / "truth.csv").recall == 1
    assert (
        mpp.score(run, truth).recall > 0.9
        and len(run.catalogue.query("frame != 7 & probability > 0.5")) == 22
    )
    table = pd.read_csv(tmp_path / "out/frames.csv")
    assert table["doubt"].notna().tolist() == [frame == 7 for frame in range(12)]
    posterior = run.trace["posterior"]
    assert float(posterior["n_objects"].mean()) == pytest.approx(table["n_objects"].sum())
    assert float(posterior.coords["sigma"].mean()) == pytest.approx(1.2, abs=0.06)
    assert "frames in doubt" in diagnostics.report(run) and diagnostics.animation(run).startswith(b"GIF")


def test_it_goes_on_where_it_stopped_whatever_the_threads(tmp_path, monkeypatch):
    frames, sample, firsts = movie(9)[0], plan.sample_block, []
    whole = mpp.sample(model(draws=30), frames, threads=3, progress=False)

    def stopping(model, block, resources):
        firsts.append(block.numbers[0])
        if firsts == [0, 3]:
            raise KeyboardInterrupt
        return sample(model, block, resources)

    monkeypatch.setattr(plan, "sample_block", stopping)
    with pytest.raises(KeyboardInterrupt):
        mpp.sample(model(draws=30), frames, output=tmp_path, **OPTIONS)
    with pytest.raises(mpp.InputError, match="has changed"):
        mpp.resume(tmp_path, frames[::-1], **OPTIONS)
    monkeypatch.setattr(plan, "calibration", None)
    resumed = mpp.resume(tmp_path, frames, **OPTIONS)
    assert firsts == [0, 3, 3, 6] and resumed.trace.identical(whole.trace)
    pd.testing.assert_frame_equal(mpp.load(tmp_path).catalogue, whole.catalogue)
    with pytest.raises(mpp.InputError, match="a movie has no draws to extend"):
        mpp.resume(tmp_path, frames, draws=50)


@pytest.mark.parametrize("margin", [0, 2])
def test_where_the_data_say_nothing_each_frame_of_a_montage_follows_the_prior(margin):
    """Objects between the frames, or a frame's own margin left out, would change the mean count."""
    ground = mpp.Smooth(spacing=8, mu=0, sigma=1)
    signal = light(sigma=1.2, noise=mpp.NormalNoise(sigma=1e9), background=ground, margin=margin)
    solver = mpp.Mcmc(tune=10, draws=300, sweep=2000)
    vague = mpp.Model(Star, energy=mpp.intensity(0.01) + signal, solver=solver, seed=1, chains=1)
    frame = mpp.read_image(np.zeros(SHAPE))
    montage = Montage.of(mpp.Scene(vague, frame), SHAPE, margin)
    scene = resolved(montage.scene(vague, [frame] * 3))
    scene.settled = settled(scene, np.zeros(0), {})
    [record] = pieces.sampled(scene, Resources(1))
    draws = [*record.configurations.values()]
    counts = np.array([np.bincount(montage.slots(objects), minlength=3) for objects in draws])
    expected = 0.01 * math.prod(side + 2 * margin for side in SHAPE)
    assert counts.mean(axis=0) == pytest.approx(expected, abs=4 * math.sqrt(expected / len(draws)))
    heights = montage.by_frame(np.concatenate(draws), 3)[1]["y"]
    assert stats.kstest(heights, stats.uniform(-0.5 - margin, SHAPE[0] + 2 * margin).cdf).pvalue > 1e-3
    assert len({own.tobytes() for own in record.backgrounds.values()}) == 1


def test_only_a_model_that_is_the_same_everywhere_shares_a_montage():
    @mpp.signal(reach=5, noise="poisson", background=20)
    def vignetted(a, x, y):
        return a.flux * math.exp(-((x - a.x) ** 2 + (y - a.y) ** 2) / 3 - y / 100)

    def suits(energy, **fields):
        own = mpp.Model(Star, energy=energy, **fields)
        return suits_montages(own, mpp.Scene(own, movie(1)[0][0]))

    assert suits(model().energy) and not suits(model().energy, window={"x": [2, 9], "y": [2, 9]})
    assert not suits(mpp.intensity(0.01) + vignetted)
    assert not suits(mpp.intensity(expected=3) + light(sigma=1.2))


def test_a_map_serves_every_frame():
    frames, truth = movie(5)
    ground = np.where(np.arange(SHAPE[0]) < 8, 20.0, 220.0)[:, None] * np.ones(SHAPE)
    frames = frames + np.random.default_rng(0).poisson(ground - 20, frames.shape)
    run = mpp.sample(model(draws=30, background=ground), frames, **OPTIONS)
    assert mpp.score(run, truth).f == 1 and "sigma" in run.trace["posterior"].coords


def test_the_objects_own_laws_are_sampled_in_each_block():
    density = mpp.parameter("density", mpp.Gamma(alpha=1, beta=30))
    own = model().replace(energy=mpp.intensity(density) + model().signal)
    posterior = mpp.sample(own, movie(4)[0], **OPTIONS).trace["posterior"]
    exact = stats.gamma(1 + 8, scale=1 / (30 + 4 * math.prod(SHAPE)))
    assert stats.kstest(posterior["density"].values.ravel()[::5], exact.cdf).pvalue > 1e-3
    assert not np.ptp(posterior.coords["sigma"].values)


def test_frames_are_in_doubt_if_their_blocks_parameters_have_not_mixed(monkeypatch):
    def doubts(inferred_pass):
        monkeypatch.setattr(block, "mixing_rule", lambda *_: MixingRule(False, inferred_pass, lambda: 1.0))
        run = mpp.sample(model(draws=30), movie(3)[0], **OPTIONS)
        return run.result.tables["frames"]["doubt"].str.contains("did not mix").tolist()

    monkeypatch.setattr(block, "unmixed_share", lambda *_: 0.0)
    assert doubts(True) == [False] * 3 and doubts(False) == [True] * 3


def test_a_frame_counts_once_for_a_check_and_a_failure_is_its_example():
    warning = mpp.Remark("priors", "", "model", "it is near an end", "look")
    failure = warning._replace(problem="it is pressed against an end", fails=True)
    totals = pieces.Totals(mpp.Scene(model(), movie(1)[0][0]))
    totals.add(pieces.packed_remarks([[warning], [failure, failure], []]), 3)
    counted, _ = totals.remarks("frames", "")
    assert counted.problem == "in 2 of 3 frames, it is pressed against an end" and counted.fails


def test_frames_without_data_are_left_out():
    frames, truth = movie(3)
    frames = np.where(np.arange(3)[:, None, None] == 1, np.nan, frames)
    run = mpp.sample(model(draws=30), frames, **OPTIONS)
    assert run.result.tables["frames"]["frame"].tolist() == [0, 2]
    assert mpp.score(run, truth[truth["frame"] != 1]).f == 1
    with pytest.raises(mpp.InputError, match="none of its frames holds any data"):
        mpp.sample(model(), frames * np.nan, **OPTIONS)


def test_any_other_model_has_each_frames_parameters_in_the_table():
    frames, truth = movie(2)
    frames[1] += np.random.default_rng(0).poisson(30, SHAPE).astype(frames.dtype)
    own = model(draws=60, background=mpp.parameter("ground", mpp.Uniform(5, 100)))
    run = mpp.sample(own.replace(window={"x": [0, 19], "y": [0, 15]}), frames, **OPTIONS)
    assert mpp.score(run, truth).f == 1
    assert run.result.tables["frames"]["ground"].tolist() == pytest.approx([20, 50], abs=2)


def test_the_report_of_a_tempered_movie_shows_its_swaps():
    tempered = model().replace(solver=mpp.Tempering(replicas=2, tune=4, draws=8, sweep=200), chains=1)
    assert "Swap rates" in diagnostics.report(mpp.sample(tempered, movie(2)[0], **OPTIONS))
