"""Lines and volumes as data, and the files and pictures that come of them."""

import dataclasses
import io
import json

import imageio.v3 as iio
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import Delaunay, KDTree

import mppkit as mpp
from mppkit import diagnostics
from mppkit.cli import main
from mppkit.outputs.picture import overlay
from mppkit.outputs.rasterise import coverage
from mppkit.outputs.solids import VIEWS, shadows

COOLING = {"type": "anneal", "start": 0.5, "end": 0.02, "steps": 20, "draws": 2}
CENTRES = np.array([(8, 8, 6), (24, 10, 12), (54, 8, 7), (48, 23, 11), (78, 24, 8), (16, 24, 6)])
VOXELS = np.moveaxis(np.indices((18, 32, 96))[::-1], 0, -1)
STACK = (100 + 900 * np.exp(-(KDTree(CENTRES).query(VOXELS)[0] ** 2) / 18)).astype(np.uint16)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@mpp.unary_term
def glow(a, raw_image):
    return 14.0 - mpp.pixel(raw_image, mpp.position(a)) / 50


@mpp.pair_term(reach=6.0)
def apart(a, b):
    return 30.0 if mpp.distance(a, b) < 6.0 else 0.0


class Cores(mpp.Output):
    reads_image = True

    def apply(self, result, scene):
        labels = np.zeros(scene.image.shape, int)
        labels[*np.rint(result.outlines[:, 0, ::-1]).astype(int).T] = np.arange(len(result.objects)) + 1
        return dataclasses.replace(result, labels=labels)


def beads(**fields):
    return mpp.Model(mpp.Sphere(radius=3), energy=glow + apart, solver=COOLING, chains=1, seed=1, **fields)


def test_a_z_stack_gives_a_calibrated_stack_of_labels():
    notes = {"axes": "ZYX", "unit": "um", "spacing": 0.5}
    tifffile.imwrite("beads.tif", STACK, imagej=True, resolution=(4, 4), metadata=notes)
    mpp.save_model(beads(), "model.yaml")
    with pytest.raises(SystemExit) as stopped:
        main(["sample", "model.yaml", "beads.tif", "--animate"])
    assert not stopped.value.code
    table = pd.read_csv("out/objects.csv")
    gaps, rows = KDTree(table[["x", "y", "z"]]).query(CENTRES)
    assert len(table) == 6 and gaps.max() < 0.7 and np.allclose(table.z_um, table.z / 2)
    with tifffile.TiffFile("out/labels.tif") as file:
        labels, notes = file.asarray(), file.imagej_metadata
    assert (notes["slices"], notes["spacing"], notes["unit"]) == (18, 0.5, "micron")
    gaps, nearest = KDTree(table[["x", "y", "z"]].to_numpy() * (1, 1, 2)).query(VOXELS * (1, 1, 2))
    np.testing.assert_array_equal(labels, (nearest + 1) * (gaps <= 3))
    assert mpp.score("out", labels).f == mpp.score(mpp.load("out"), "out/labels.tif").f == 1
    with open("out/objects.geojson") as file:
        shape = json.load(file)["features"][rows[1]]["geometry"]
    assert shape["plane"]["z"] == 12 and np.mean(shape["coordinates"][0], 0) == pytest.approx(
        (24.5, 10.5, 12), abs=0.7
    )
    height, width = iio.imread("out/overlay.png").shape[:2]
    assert (width - 8) / (height - 8) == pytest.approx((96 + 36) / (32 + 36), rel=0.01)  # z counts double
    shares = diagnostics.probability_map("out")
    assert shares.dims == ("z", "y", "x") and (shares.values[*CENTRES[:, ::-1].T] == 1).all()
    assert diagnostics.report("out").count("<img") > 3
    assert mpp.resume("out", draws=3).objects.shape == table.shape


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_a_volume_in_tiles(order):
    volume = STACK.transpose(order)
    run = mpp.sample(beads(tile_size=56, outputs=Cores()), volume, output="out")
    found = run.objects[["z", "y", "x"]].to_numpy()[:, order][:, ::-1]
    assert run.trace.attrs["n_tiles"] == 2 and len(found) == 6 and KDTree(found).query(CENTRES)[0].max() < 0.7
    labels = tifffile.imread("out/labels.tif")
    assert labels.shape == volume.shape and np.count_nonzero(labels) == 6
    voxels = np.rint(run.objects[["z", "y", "x"]]).astype(int).to_numpy()
    assert labels[*voxels.T].tolist() == [1, 2, 3, 4, 5, 6]


def test_a_curve_is_the_image_of_a_line():
    curve = STACK[6:9, 8].max(axis=0)
    run = mpp.sample(mpp.Model(energy=glow + apart, solver=COOLING, chains=1), curve, seed=1, output="out")
    assert sorted(run.objects.x) == pytest.approx([8, 54], abs=0.5) and "y" not in run.objects
    with open("out/objects.geojson") as file:
        assert json.load(file)["features"][0]["geometry"]["coordinates"] == [run.objects.x[0], 0]
    loaded = mpp.load("out")
    assert np.array_equal(loaded.result.outlines, run.result.outlines)
    assert diagnostics.probability_map(loaded).dims == ("x",) and diagnostics.report(loaded).count("<img") > 3
    assert PIL.Image.open(io.BytesIO(diagnostics.animation(loaded, curve))).n_frames > 5
    marked = np.nonzero((run.overlay()[:200] == (0, 100, 170)).all(axis=2))[1]
    assert np.unique(np.rint((marked - 88) / 1100 * 96 - 0.5)).tolist() == [8, 54]


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32))
def test_bodies_hold_the_voxels_whose_centres_they_hold(seed):
    random = np.random.default_rng(seed)
    corners, semiaxes, centre = (
        random.uniform(-5, 35, (8, 3)),
        random.normal(0, 5, (3, 3)),
        random.uniform(0, 18, 3),
    )
    expected = Delaunay(corners).find_simplex(VOXELS) >= 0
    np.testing.assert_array_equal(coverage(corners[None], "solid", STACK.shape), expected)
    outline = centre + np.vstack([np.zeros(3), semiaxes])[None]
    expected = np.linalg.norm(np.linalg.solve(semiaxes.T, (VOXELS - centre)[..., None]), axis=(3, 4)) <= 1
    np.testing.assert_array_equal(coverage(outline, "ellipsoid", STACK.shape), expected)
    for view in VIEWS:
        reach = np.abs(shadows("ellipsoid", outline, view)[1][0] - centre[[*view]]).max(axis=0)
        np.testing.assert_allclose(reach, np.linalg.norm(semiaxes, axis=0)[[*view]], rtol=0.005)


def test_each_projection_puts_a_point_on_its_voxel():
    volume = np.zeros((18, 32, 96))
    volume[5, 20, 70] = 1
    result = mpp.Result(pd.DataFrame({"x": [70.0]}), "point", np.array([[[70.0, 20.0, 5.0]]]))
    image, bounds = mpp.read_image(volume, dimensions=3), (-0.5, 95.5, -0.5, 31.5, -0.5, 17.5)
    bare = overlay(
        dataclasses.replace(result, objects=result.objects[:0], outlines=result.outlines[:0]), image, bounds
    )
    inked = (overlay(result, image, bounds) == (255, 80, 60)).all(axis=2)
    assert inked.sum() > 60 and (bare[inked] == 200).all()


def test_a_users_own_shapes_are_mapped_as_they_are():
    bar = mpp.object_type(
        "bar", outline=lambda a: [(a.x + u, a.y + v) for u, v in [(-4, -1), (4, -1), (4, 1), (-4, 1)]]
    )
    model = mpp.Model(bar, window={"x": [0, 20], "y": [0, 20]}, n=1)
    mpp.sample(model, seed=1, chains=1, tune=0, draws=1, output="out")
    covered = diagnostics.probability_map("out", cells=200) > 0
    (x, y), loaded = mpp.load("out").objects.loc[0, ["x", "y"]], mpp.load("out")
    assert (
        covered == ((abs(covered.x - x) < 4) & (abs(covered.y - y) < 1))
    ).all() and "outlines" in loaded.trace


def test_a_pattern_shows_its_window_types_and_sizes():
    tree = mpp.object_type("tree", girth=mpp.Uniform(1, 4), species=mpp.Categorical(2))
    rings = [[[0, 0], [10, 0], [10, 10], [0, 10]], [[6, 6], [9, 6], [9, 9], [6, 9]]]
    fixed = {"x": [2, 5], "y": [2, 2], "girth": [2, 4], "species": [0, 1]}
    mpp.sample(
        mpp.Model(tree, window={"polygon": rings}, n=0, fixed=fixed), chains=1, tune=0, draws=1, output="out"
    )
    plot = overlay(mpp.load("out").result, None, (0, 10, 0, 10))[44:812, 88:856][::-1]
    assert plot[[576, 576], [576, 300], 0].tolist() == [232, 255]
    widths = [np.ptp(np.nonzero((plot == ink).all(axis=2))[1]) for ink in [(0, 100, 170), (213, 94, 0)]]
    assert widths == pytest.approx([14, 28], abs=1.5)


def test_a_ball_in_a_periodic_corner_covers_all_eight():
    window = dict.fromkeys("xyz", [0, 16]) | {"periodic": True}
    start, still = {"x": [0], "y": [0], "z": [16], "radius": [3]}, mpp.Translate(step=1e-9)
    model = mpp.Model(mpp.Sphere(radius=3), window=window, n=1, start=start, kernels=still)
    covered = diagnostics.probability_map(mpp.sample(model, chains=1, tune=0, draws=1), cells=32).values
    assert covered.sum() / 8 == pytest.approx(36 * np.pi, rel=0.03)
    assert np.array_equal(covered, covered[::-1, ::-1, ::-1])
