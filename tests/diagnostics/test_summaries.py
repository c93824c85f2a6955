"""Maps, counts, support, plots and the animation."""

import io
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import ImageSequence
from scipy.stats import poisson

import mppkit as mpp
from mppkit import diagnostics
from mppkit.diagnostics.matching import Matcher
from mppkit.diagnostics.shapes import outliner

POINTS = st.lists(st.tuples(*[st.floats(-10, 10)] * 3), max_size=30).map(lambda p: np.reshape(p, (-1, 3)))


@given(POINTS, POINTS, st.floats(0.01, 20), st.sampled_from(["x", "xy", "xyz"]))
def test_the_tree_finds_what_all_pairs_do(points, among, tolerance, axes):
    points, among = points[:, : len(axes)], among[:, : len(axes)]
    nearest = np.linalg.norm(points[:, None] - among, axis=2).min(axis=1, initial=np.inf)
    clear = np.abs(nearest - tolerance) > 1e-9
    assert (Matcher(False, tolerance, axes).found(points, among) == (nearest <= tolerance))[clear].all()


def test_a_line_matches_itself_however_it_is_cut():
    whole = {"x": [10], "y": [0], "length": [20], "angle": [0]}
    halves = {"x": [5, 15], "y": [1, 1], "length": [10, 10], "angle": [0, 0]}
    assert Matcher(True, 2).overlap(whole, halves) == 1
    assert Matcher(True, 2).overlap(whole, whole | {"angle": [np.pi / 2]}) == pytest.approx(0.2)


@pytest.fixture(scope="module")
def scattered():
    """A Poisson process of mean 20, with one fixed point."""
    model = mpp.Model(
        "point", window={"x": [2, 4], "y": [-1, 0]}, energy=mpp.intensity(10), fixed={"x": [3], "y": [-0.5]}
    )
    return mpp.sample(model, seed=1, tune=10, draws=250, progress=False)


def test_a_poisson_process_has_the_known_map_and_counts(scattered):
    shares, expected = diagnostics.probability_map(scattered, cells=8), 1 - np.exp(-10 / 16)
    assert shares.shape == (4, 8) and shares.x[0] == 2.125 and shares.y[-1] == -0.125
    assert np.abs(shares - expected).max() < 4.5 * np.sqrt(0.25 / 1000)
    law = diagnostics.count_distribution(scattered)
    assert np.abs(law.cumsum() - poisson.cdf(law.index, 20)).max() < 2 / np.sqrt(1000)  # Kolmogorov's bound


def test_support_in_a_poisson_process_is_chance(scattered):
    table = diagnostics.support(scattered, tolerance=0.1)
    inner = table.query("2.1 < x < 3.9 and -0.9 < y < -0.1 and not fixed")
    assert len(inner) and np.abs(inner["support"] - (1 - np.exp(-0.1 * np.pi))).max() < 4.5 * np.sqrt(
        0.2 / 1000
    )
    assert not inner["chain_support"].any() and table.query("fixed")["support"].item() == 1


def test_discs_are_mapped_where_they_are(find_spots, spots):
    run, (x, y) = find_spots(), spots[1].T
    shares = diagnostics.probability_map(run)
    assert shares.shape == spots[0].shape and shares.x[0] == 0
    assert (shares.values[y, x] == 1).all() and (shares.values[y, x + 3] > 0.5).all()
    assert shares.sum() == pytest.approx(4 * np.pi * 4.5**2, rel=0.1)
    assert (diagnostics.support(run)[["support", "chain_support"]] > 0.9).all(axis=None)


def test_a_built_in_type_keeps_its_outline():
    model = mpp.Model(
        mpp.Segment(length=(1, 2)), window={"x": [0, 9], "y": [0, 9]}, energy=mpp.intensity(0.2)
    )
    run = mpp.sample(model, seed=1, chains=1, tune=0, draws=1, progress=False)
    geometry, outline = outliner(run)
    assert geometry == "line" and outline(run.configuration()) == pytest.approx(run.result.outlines)
    assert diagnostics.support(run)["support"].eq(1).all()


PLOTS = {name for name in diagnostics.__all__ if name.startswith("plot_")}


@pytest.mark.parametrize("name", sorted(PLOTS - {"plot_fit", "plot_parameter"}))
def test_each_plot_draws_on_the_given_axes(strauss, name):
    ax = Figure().subplots()
    run = strauss(type="tempering", tune=3, draws=20, replicas=2, sweep=100, chains=2)
    assert getattr(diagnostics, name)(run, ax=ax) is ax and ax.has_data()


def test_requests_that_make_no_sense(scattered, find_spots):
    for call, message in [
        (lambda: diagnostics.plot_trace(scattered, "count"), "no variable 'count'; there are n_objects"),
        (lambda: diagnostics.plot_swaps(scattered), "records no swap_rate"),
        (lambda: diagnostics.plot_rank(find_spots()), "run that cools"),
        (lambda: diagnostics.support(scattered, tolerance=-1), "positive"),
        (lambda: diagnostics.probability_map(scattered, cells=0), "cells"),
        (lambda: diagnostics.animation(scattered, np.eye(5)), "shape"),
    ]:
        with pytest.raises(mpp.InputError, match=message):
            call()


def test_every_frame_has_the_grey_scale_of_a_catalogue(find_spots):
    run = find_spots(steps=2)
    rows = run.objects.assign(probability=1.0, x_sd=0.1, y_sd=0.1)
    points = mpp.Result(rows, "point", rows[["x", "y"]].to_numpy()[:, None], tables={"catalogue": rows})
    values = np.random.default_rng(0).normal(100, 1, run.backdrop.shape)
    values[4:9, 4:9] = 1e4
    run = replace(run, backdrop=mpp.read_image(values))
    greys = []
    for own in run, replace(run, result=points):
        frames = ImageSequence.Iterator(PIL.Image.open(io.BytesIO(diagnostics.animation(own))))
        greys.append([np.median(frame.convert("L")) for frame in frames])
    assert np.ptp(greys[1]) < 4 < abs(greys[1][0] - greys[0][0])


def test_the_animation_has_each_stored_step_and_the_result(find_spots, tmp_path):
    find_spots(steps=5).save(tmp_path)
    assert PIL.Image.open(io.BytesIO(diagnostics.animation(tmp_path))).n_frames == 6
