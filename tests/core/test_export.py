import json
from dataclasses import replace

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import rasterio
import shapely
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import points_in_poly

import mppkit as mpp
from mppkit.image import read_image
from mppkit.outputs import Feature, Result
from mppkit.outputs.files import write_result
from mppkit.outputs.picture import overlay
from mppkit.outputs.rasterise import coverage, label_image

BLANK = read_image(np.zeros((48, 64)))
BOUNDS = (-0.5, 63.5, -0.5, 47.5)


def discs(*rows, **more):
    table = pd.DataFrame(list(rows), columns=["x", "y", "radius"], dtype=float)
    turn = -np.linspace(0, 2 * np.pi, 32, endpoint=False)
    circle = np.stack([np.cos(turn), np.sin(turn)], axis=1)
    outlines = table[["x", "y"]].to_numpy()[:, None] + table["radius"].to_numpy()[:, None, None] * circle
    return Result(table, "polygon", outlines, **more)


def test_the_geometry_of_a_sampled_run_is_its_catalogue(tmp_path):
    known = discs((11, 21, 4), (40, 30, 8))
    rows = known.objects.assign(probability=[1, 0.3])
    for outlines, kind in (None, "Point"), (known.outlines, "Polygon"):
        result = discs((10, 20, 5), tables={"catalogue": rows}, catalogue_outlines=outlines)
        write_result(result, tmp_path, BLANK, BOUNDS)
        features = json.loads((tmp_path / "objects.geojson").read_text())["features"]
        shapes = [shapely.geometry.shape(feature["geometry"]) for feature in features]
        assert [shape.geom_type for shape in shapes] == [kind] * 2
        np.testing.assert_allclose([shape.centroid.coords[0] for shape in shapes], rows[["x", "y"]] + 0.5)
        assert [feature["properties"]["probability"] for feature in features] == [1, 0.3]


def test_the_overlay_of_a_sampled_run_outlines_its_likely_rows_whatever_the_last_draw():
    def drawn(last_draw, likely, unlikely):
        known = discs(likely, unlikely)
        rows = known.objects.assign(probability=[1, 0.3], x_sd=0.1, y_sd=0.1)
        result = discs(last_draw, tables={"catalogue": rows}, catalogue_outlines=known.outlines)
        return overlay(result, BLANK, BOUNDS)

    picture = drawn((10, 20, 5), (11, 21, 4), (40, 30, 8))
    assert np.array_equal(picture, drawn((30, 10, 3), (11, 21, 4), (40, 30, 6)))
    assert not np.array_equal(picture, drawn((10, 20, 5), (11, 21, 6), (40, 30, 8)))


def test_every_file_holds_the_result(tmp_path):
    line = Feature("line", np.array([[0, 1], [2, 3]]), {"id": np.int64(4), "gap": np.nan})
    result = discs((10, 20, 5), (40, 30, 8), features=[line], tables={"more": pd.DataFrame({"a": [1]})})
    result.objects["100% name"] = ['a,"b', np.nan]
    write_result(result, tmp_path, BLANK, BOUNDS)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "objects.csv"), result.objects)
    assert (tmp_path / "more.csv").read_text() == "a\n1\n"
    first, second, last = json.loads((tmp_path / "objects.geojson").read_text())["features"]
    assert first["properties"].items() >= {"x": 10, "y": 20, "radius": 5, "100% name": 'a,"b'}.items()
    assert second["properties"]["100% name"] is None
    x, y = np.array(first["geometry"]["coordinates"][0]).T
    assert (x[0], y[0]) == (x[-1], y[-1])
    assert (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 == pytest.approx(25 * np.pi, rel=0.01)
    assert last["geometry"] == {"type": "LineString", "coordinates": [[0.5, 1.5], [2.5, 3.5]]}
    assert last["properties"] == {"id": 4, "gap": None, "objectType": "annotation", "measurements": {"id": 4}}
    assert tifffile.imread(tmp_path / "labels.tif")[[20, 30, 0], [10, 40, 0]].tolist() == [1, 2, 0]
    with PIL.Image.open(tmp_path / "overlay.png") as picture:
        assert picture.size == (768, 576)


@pytest.mark.parametrize("image", [BLANK, None])
def test_finding_nothing_is_a_result(tmp_path, image):
    write_result(discs(colour_by="radius"), tmp_path, image, BOUNDS)
    assert (tmp_path / "objects.csv").read_text() == "x,y,radius\n"
    assert json.loads((tmp_path / "objects.geojson").read_text())["features"] == []


def test_overlaps_are_shared_out_whatever_the_order():
    rows = [(20.1, 20, 10), (32.9, 20, 10), (16, 20, 2)]
    labels = label_image(discs(*rows), BLANK.shape)
    assert labels[20, [12, 16, 26, 27]].tolist() == [1, 3, 1, 2]
    np.testing.assert_array_equal(
        np.array([0, 3, 2, 1])[label_image(discs(*rows[::-1]), BLANK.shape)], labels
    )


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.integers(3, 9))
def test_polygons_hold_the_pixels_whose_centres_they_hold(seed, corners):
    polygon = np.random.default_rng(seed).uniform(-10, 40, (corners, 2))
    expected = points_in_poly(np.indices((20, 30))[::-1].reshape(2, -1).T, polygon).reshape(20, 30)
    np.testing.assert_array_equal(coverage(polygon[None], "polygon", (20, 30)), expected)


def test_lines_and_points_are_one_pixel_wide():
    np.testing.assert_array_equal(coverage(np.array([[[-3, -3], [9, 9]]]), "line", (5, 5)), np.eye(5))
    assert np.argwhere(coverage(np.array([[[2.6, 0.4]]]), "point", (5, 5))).tolist() == [[0, 3]]


@pytest.mark.parametrize(("shape", "scale"), [((48, 64), 12), ((60, 4096), 0.5)])
def test_the_overlay_is_centred_on_the_pixel(shape, scale):
    result = Result(pd.DataFrame({"x": [30.0], "y": [20.0]}), "point", np.array([[[30.0, 20.0]]]))
    red = overlay(result, read_image(np.zeros(shape)), BOUNDS)[..., 0]
    centre = [np.average(grid, weights=red) for grid in np.indices(red.shape)]
    np.testing.assert_allclose(centre, np.array([20.5, 30.5]) * scale - 0.5, atol=0.05)


def test_a_geotiff_gives_longitude_and_latitude(tmp_path):
    # In UTM zone 31, 500 km east on the equator is 3 degrees east. That is the centre of pixel (10, 20).
    grid = rasterio.Affine(10, 0, 500_000 - 105, 0, -10, 205)
    with rasterio.open(tmp_path / "map.tif", "w", "GTiff", 64, 48, 1, "EPSG:32631", grid, "uint8") as file:
        file.write(np.eye(48, 64, dtype=np.uint8), 1)
    points = np.array([[10.0, 20.0], [10.0, 10.0]])
    result = Result(pd.DataFrame(points, columns=["x", "y"]), "point", points[:, None])
    write_result(result, tmp_path, read_image(tmp_path / "map.tif"), BOUNDS)
    features = json.loads((tmp_path / "objects.geojson").read_text())["features"]
    placed = [feature["geometry"]["coordinates"] for feature in features]
    np.testing.assert_allclose(placed, [[3, 0], [3, 100 / 0.9996 / 110_574.3]], atol=1e-8)
    assert features[0]["properties"] == {"x": 10, "y": 20}


def test_labels_are_whole_across_the_tiles_of_their_file(tmp_path):
    result = discs((510, 505, 20), (530, 520, 15), (598, 3, 9))
    write_result(result, tmp_path, read_image(np.zeros((550, 600))), BOUNDS)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "labels.tif"), label_image(result, (550, 600)))


def test_any_column_saves(tmp_path):
    run = mpp.sample("strauss", seed=1, chains=1, draws=2, tune=1)
    count = len(run.objects)
    names = ["a/b", "object", "_json", "byte", "", " é ", 7, "_column0", "measurements", "x" * 300]
    more = pd.DataFrame({name: np.arange(count) + k for k, name in enumerate(names)})
    more["gaps"], more["kind"] = pd.array([None, *range(count - 1)], "Int64"), pd.Categorical(["a"] * count)
    more["when"] = pd.Timestamp("2020-01-02")
    objects = pd.concat([run.objects, more, more[["a/b"]] * 2], axis=1)
    tables = {"summary": run.objects[["x", "y"]].groupby(run.objects.x > 0.5).agg(["min", "max"])}
    tables["twice"] = objects[["a/b", 7]]
    replace(run, result=replace(run.result, objects=objects, tables=tables)).save(tmp_path)
    for stem, table in mpp.load(tmp_path).result.tables.items():
        assert list(table) == list(tables[stem]) and np.array_equal(table, tables[stem])
    loaded = mpp.load(tmp_path).objects
    assert list(loaded) == list(objects) and loaded["gaps"].tolist()[1:3] == [0, 1]
    pd.testing.assert_frame_equal(loaded[names], objects[names])
    assert pd.read_csv(tmp_path / "objects.csv").shape == objects.shape
    properties = json.loads((tmp_path / "objects.geojson").read_text("utf-8"))["features"][0]["properties"]
    assert properties["7"] == 6 and properties["gaps"] is None
