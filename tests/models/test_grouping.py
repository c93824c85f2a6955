"""Edgels, cues and the grouping model, on generated scenes."""

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import draw

import mppkit as mpp
from mppkit.models import Cocircularity, Colour, Edgel, IclustSolver, Proximity, Spread, similarity_term
from mppkit.models.grouping.linking import fit_edgels
from mppkit.models.grouping.sides import darker_first, lengths, side_means

DISCS = (60, 60, 35, 0.15), (170, 70, 40, 0.9)  # x, y, radius, grey level


@pytest.fixture(scope="module")
def two_discs():
    y, x = np.mgrid[:130, :240]
    pixels = 0.5 + 0.015 * np.random.default_rng(0).normal(size=x.shape)
    for cx, cy, radius, grey in DISCS:
        pixels += (grey - 0.5) * (radius + 0.5 - np.hypot(x - cx, y - cy)).clip(0, 1)
    return mpp.read_image(pixels)


def run(image, **overrides):
    return mpp.sample("grouping", image, seed=0, overrides=overrides, progress=False)


def assert_each_disc_is_a_cluster(found):
    clusters = []
    for x, y, radius, _ in DISCS:
        on = found[np.abs(np.hypot(found.x - x, found.y - y) - radius) < 3]
        by_cluster = on.groupby("cluster")["length"].sum()
        assert by_cluster.max() > 0.9 * 2 * np.pi * radius
        clusters.append(by_cluster.idxmax())
    assert clusters[0] != clusters[1]


@pytest.mark.parametrize("order", [2, 3])
def test_the_papers_two_object_experiment(two_discs, order):
    found = run(two_discs, edgels="canny", clusters=2, energy=[{"type": "spread", "order": order}])
    assert_each_disc_is_a_cluster(found.objects)


def test_the_defaults_tell_two_objects_apart_and_record_the_cooling(two_discs):
    found = run(two_discs)
    assert_each_disc_is_a_cluster(found.objects)
    assert found.result.colour_by == "cluster"
    assert found.objects.groupby("contour")["cluster"].nunique().max() == 1
    last, first = found.trace["posterior"].isel(draw=-1), found.trace["warmup_posterior"].isel(draw=0)
    assert np.allclose(last["energy"], 0.04 * last["information"] - last["mean_similarity"])
    assert np.allclose(first["effective_clusters"], 1) and (last["effective_clusters"] > 1.9).all()


def test_a_faint_object_does_not_join_the_figure():
    y, x = np.mgrid[:130, :240]
    pixels = 0.015 * np.random.default_rng(0).normal(size=x.shape)
    for (cx, cy, radius, _), contrast in zip(DISCS, (-0.1, 0.4), strict=True):
        pixels += contrast * (np.hypot(x - cx, y - cy) < radius)
    assert_each_disc_is_a_cluster(run(pixels).objects)


@pytest.mark.parametrize("source", ["outlines", "canny"])
@pytest.mark.parametrize("shape", [(40, 50), (2, 3)])
def test_a_blank_image_has_no_edgels(source, shape, tmp_path):
    run(np.zeros(shape), edgels=source).save(tmp_path)
    assert {"x0", "cluster", "membership"} <= set(pd.read_csv(tmp_path / "objects.csv"))
    assert pd.read_csv(tmp_path / "objects.csv").empty


def test_edgels_from_a_table_and_from_probabilities(two_discs, tmp_path):
    paper = {"clusters": 2, "energy": ["spread"]}
    ridges = np.zeros(two_discs.shape, np.uint8)
    for x, y, radius, _ in DISCS:
        ridges[draw.circle_perimeter(y, x, radius)] = 200
    ridges[5, 10:100] = 100  # too faint to start an edge
    PIL.Image.fromarray(ridges).save(tmp_path / "pb.png")
    found = run(two_discs, edgels=str(tmp_path / "pb.png"), **paper).objects
    assert_each_disc_is_a_cluster(found)
    assert found.y.min() > 10
    found.to_csv(tmp_path / "segments.csv")
    again = run(two_discs, edgels=str(tmp_path / "segments.csv"), **paper).objects
    assert np.allclose(again[["x", "y", "length", "cluster"]], found[["x", "y", "length", "cluster"]])
    with pytest.raises(mpp.InputError, match="outside the image"):
        run(two_discs.pixels[:50], edgels=str(tmp_path / "segments.csv"), **paper)
    with pytest.raises(mpp.InputError, match="but the image is"):
        run(two_discs.pixels[:50], edgels=str(tmp_path / "pb.png"), **paper)


def test_edgels_from_the_contour_model(two_discs):
    assert_each_disc_is_a_cluster(run(two_discs, edgels="contours", clusters=2, energy=["spread"]).objects)


def test_a_window_keeps_its_own_edgels(two_discs):
    found = run(two_discs, edgels="canny", energy=["spread"], window={"x": [0, 110]}).objects
    assert len(found) and found.x.max() < 110


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"edgels": "cany"}, "nor one of outlines"),
        ({"energy": ["count"]}, "only similarities"),
        ({"solver": "anneal"}, "needs the solver 'iclust'"),
        ({"edgels": "canny", "energy": [{"type": "spread", "features": ["hue"]}]}, "no 'hue'"),
    ],
)
def test_a_wrong_model_names_its_fault(two_discs, overrides, message):
    with pytest.raises(mpp.InputError, match=message):
        run(two_discs, **overrides)


def test_similarities_add_multiply_and_go_through_a_file(two_discs, tmp_path):
    energy = Colour() * Proximity(scale=200) + 0.2 * Spread() + 0.1 * Cocircularity()
    model = mpp.Model(Edgel(source="canny"), energy=energy, solver=IclustSolver(clusters=2))
    found = mpp.sample(model, two_discs, seed=1, progress=False, output=tmp_path)
    assert_each_disc_is_a_cluster(found.objects)
    last = found.trace["posterior"]
    assert np.allclose(
        last["mean_similarity"], last["product"] + 0.2 * last["spread"] + 0.1 * last["cocircularity"]
    )
    assert mpp.sample(tmp_path / "model.yaml", two_discs, progress=False).objects.equals(found.objects)
    assert mpp.resume(tmp_path, two_discs, progress=False).objects.equals(found.objects)


def test_a_users_function_groups_a_table_of_points():
    @similarity_term
    def level(a, b, c):
        return np.exp(-np.ptp([a.height, b.height, c.height], axis=0))

    x, y = np.random.default_rng(0).random((2, 30))
    start, window = {"x": x, "y": y, "height": np.arange(30) % 2 * 5}, {"x": [0, 1], "y": [0, 1]}
    model = mpp.Model(energy=level, start=start, window=window, solver="iclust")
    found = mpp.sample(model, seed=0, progress=False).objects
    assert len(found.groupby(["cluster", "height"])) == found.cluster.nunique() == 2


@pytest.mark.parametrize("pause", [0, 7, 60])
def test_a_restored_chain_ends_as_if_it_had_not_stopped(two_discs, pause):
    scene = mpp.Scene(
        mpp.Model(Edgel(source="canny"), energy=Proximity(scale=60), solver="iclust"), two_discs
    )
    solver = scene.model.solver.for_scene(scene)
    first, second = (solver.worker(scene, np.random.SeedSequence(1), map) for _ in range(2))
    for _ in range(pause):
        first.advance()
    assert not first.record().stats["converged"].any()
    second.restore(first.state())
    for worker in first, second:
        while worker.progress < 1:
            worker.advance()
    assert np.array_equal(first.record().variables["energy"], second.record().variables["energy"])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 6.28), min_size=3, max_size=3))
def test_tangents_to_a_circle_are_cocircular(turns):
    turns = np.add(turns, [0, 1e-3, 2e-3])
    tangents = {"x": 9 * np.cos(turns), "y": 9 * np.sin(turns), "angle": (turns + np.pi / 2) % np.pi}
    triple = np.arange(3)[:, None]
    assert Cocircularity().function(tangents, None, 3)(triple) == pytest.approx(1)
    tangents["angle"][0] += 1
    assert Cocircularity().function(tangents, None, 3)(triple) < 0.1


def test_side_means_read_the_papers_square():
    pixels = np.full((20, 20, 1), 9.0)
    pixels[7:13, 7:10], pixels[7:13, 10:13] = 0.8, 0.2
    for ends in [9.5, 2, 9.5, 17], [9.5, 17, 9.5, 2]:
        assert darker_first(side_means(pixels, np.array([ends]))).ravel() == pytest.approx([0.2, 0.8])


def test_linking_follows_a_corner_and_drops_specks():
    edges = np.zeros((40, 40), bool)
    edges[5, 5:36] = edges[5:16, 35] = edges[30, 3:6] = True
    ends = fit_edgels(edges)
    assert sorted(lengths(ends)) == [10, 15, 15]
