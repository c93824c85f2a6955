"""Windows with holes and pieces, and maps and masks that lie where they say."""

import json

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import warp
from skimage.measure import points_in_poly

import mppkit as mpp
from mppkit.fitting.region import Region
from mppkit.scale.mosaic import plan_for
from tests import discs

SQUARE, HOLE = [[0, 0], [10, 0], [10, 10], [0, 10]], [[3, 3], [7, 3], [5, 7]]
ISLAND = [[12, 0], [14, 0], [14, 2], [12, 2]]
LAND = shapely.MultiPolygon([shapely.Polygon(SQUARE, [HOLE]), shapely.Polygon(ISLAND)])
WEST, SOUTH = 500_000, 4_300_000


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def inside(scene, points):
    return mpp.inside(scene, dict(zip("xy", np.transpose(points), strict=True)))


def scattered(bounds, count=3000):
    return np.random.default_rng(0).uniform(bounds[::2], bounds[1::2], (count, 2))


def geojson(*shapes, **members):
    features = [{"type": "Feature", "geometry": shape and shape.__geo_interface__} for shape in shapes]
    with open("land.geojson", "w", encoding="utf-8-sig") as file:
        json.dump({"type": "FeatureCollection", "features": features, **members}, file)
    return "land.geojson"


def geotiff(values, transform, name="map.tif", crs="EPSG:32617", nodata=None):
    size, grid = values.shape[::-1], rasterio.Affine(*transform)
    with rasterio.open(name, "w", "GTiff", *size, 1, crs, grid, values.dtype, nodata) as file:
        file.write(values, 1)
    return name


def saved_and_read(model):
    mpp.save_model(model, "model.yaml")
    return mpp.load_model("model.yaml")


FORMS = {
    "rings": lambda: [SQUARE, HOLE, ISLAND],
    "pieces": lambda: [[SQUARE, HOLE], [ISLAND], [[[0, 0], [2, 0], [2, 2]]]],
    "shapely": lambda: LAND,
    "many corners": lambda: LAND.segmentize(0.01),
    "overlapping features": lambda: geojson(
        *LAND.geoms, shapely.box(0, 0, 2, 9), shapely.Point(20, 20), None
    ),
    "with heights": lambda: geojson(shapely.force_3d(LAND, 7)),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_holes_and_pieces(form):
    model, points = mpp.Model(window={"polygon": form()}), scattered((-1, 15, -1, 11))
    for scene in mpp.Scene(model), mpp.Scene(saved_and_read(model)):
        assert scene.bounds == (0, 14, 0, 10)
        np.testing.assert_array_equal(inside(scene, points), shapely.contains_xy(LAND, *points.T))


def test_a_poisson_process_fills_its_window_and_the_border_follows_the_hole():
    model = mpp.Model(window={"polygon": [SQUARE, HOLE]}, energy=mpp.intensity(1))
    run = mpp.sample(model, seed=1, tune=10, draws=100, overrides={"solver.sweep": 5000})
    assert run.trace["posterior"]["n_objects"].mean() == pytest.approx(92, abs=4 * np.sqrt(92 / 400))
    assert run.result.window.mean() == pytest.approx(0.92, abs=0.002)
    below_the_hole = {"x": np.array([5, 5]), "y": np.array([1.5, 2.5])}
    assert Region(run.scene, 1).holds(below_the_hole).tolist() == [True, False]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.integers(3, 300), st.booleans())
def test_the_index_agrees_with_the_even_odd_rule(seed, count, on_a_lattice):
    corners = np.random.default_rng(seed).normal(0, 3, (count, 2)).cumsum(axis=0)
    corners = np.r_[corners.round(), [(0, 0), (0, 9), (9, 9)]] if on_a_lattice else corners
    scene = mpp.Scene(mpp.Model(window={"polygon": corners + (WEST, SOUTH)}))
    points = scattered(scene.bounds)
    np.testing.assert_array_equal(inside(scene, points), points_in_poly(points - (WEST, SOUTH), corners))


@pytest.mark.parametrize(
    ("polygon", "cause"),
    [
        ([SQUARE, [[5, 5], [15, 5], [15, 15]]], "rings 1 and 2 cross"),
        ([SQUARE, HOLE, HOLE[::-1]], "rings 2 and 3 are the same"),
        ([SQUARE, [[1, 1], [2, 2]]], "at least three"),
        ([[0, 0], [1, None], [2, 0]], r"corner \[1.0, nan\]"),
        ([[0, 0], [1], [2, 2]], "at least three"),
        ({"type": "Point", "coordinates": [1, 2]}, "no polygon"),
        ({"type": "Polygon", "coordinates": 5}, "not valid GeoJSON"),
        ("absent.geojson", "cannot read"),
    ],
)
def test_bad_polygons(polygon, cause):
    with pytest.raises(mpp.InputError, match=cause):
        mpp.Window(polygon=polygon)


def test_a_qupath_annotation_counts_from_the_first_pixels_corner():
    scene = mpp.Scene(mpp.Model(window={"polygon": geojson(shapely.box(2, 3, 90, 5))}), np.eye(20))
    assert scene.bounds == (1.5, 19.5, 2.5, 4.5) == mpp.Scene(saved_and_read(scene.model), np.eye(20)).bounds


@pytest.mark.parametrize("in_degrees", [True, False])
def test_geojson_is_carried_onto_a_map(in_degrees):
    plot = shapely.box(WEST + 100, SOUTH + 300, WEST + 200, SOUTH + 450)
    if in_degrees:
        path = geojson(shapely.geometry.shape(warp.transform_geom("EPSG:32617", "EPSG:4326", plot)))
    else:
        path = geojson(plot, crs={"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32617"}})
    image = geotiff(np.eye(50, dtype="u1"), (10, 0, WEST, 0, -10, SOUTH + 500))
    model = mpp.Model(window={"polygon": path})
    assert mpp.Scene(model, image).bounds == pytest.approx((9.5, 19.5, 4.5, 19.5), abs=1e-4)
    on_map = mpp.Scene(model.replace(energy={"type": "image_trend", "map": image}))
    for scene in on_map, mpp.Scene(saved_and_read(on_map.model)):
        assert scene.bounds == pytest.approx(np.array(plot.bounds)[[0, 2, 1, 3]], abs=1e-3)


TRANSFORMS = {
    "north up": (10, 0, WEST, 0, -10, SOUTH + 400),
    "south up": (10, 0, WEST, 0, 10, SOUTH),
    "turned": (8, 6, WEST, 6, -8, SOUTH + 300),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_a_mask_and_a_map_lie_where_gdal_puts_them(transform):
    values = np.random.default_rng(1).integers(0, 4, (40, 50)).astype("i2")
    path, box = geotiff(values, transform, nodata=3), (WEST - 50, WEST + 700, SOUTH + 100, SOUTH + 700)
    points = scattered(box)
    with rasterio.open(path) as file:
        expected = np.array([value.filled(3)[0] for value in file.sample(points, masked=True)])
        extent = np.array([file.xy(v, u, offset="ul") for u in (0, 50) for v in (0, 40)])
    window = {"x": box[:2], "y": box[2:]}
    masked = saved_and_read(mpp.Model(window=window | {"mask": path}))
    np.testing.assert_array_equal(inside(mpp.Scene(masked), points), np.isin(expected, (1, 2)))
    trend = saved_and_read(mpp.Model(window=window, energy={"type": "image_trend", "map": path, "b": -1}))
    objects = mpp.Scene(trend).model.object.record_layout.records({"x": points[:, 0], "y": points[:, 1]})
    value, off_the_map = mpp.Chain(mpp.Scene(trend)).adding(objects).T
    np.testing.assert_array_equal(np.where(off_the_map, 3, value), expected)
    np.testing.assert_array_equal(off_the_map, expected == 3)
    for model in masked.replace(window={"mask": path}), trend.replace(window=None):
        assert mpp.Scene(model).bounds == pytest.approx(np.c_[extent.min(axis=0), extent.max(axis=0)].ravel())


def test_births_follow_a_georeferenced_map():
    north = np.zeros((40, 50), "f4")
    north[:10] = 1
    births = mpp.BirthDeath(map=geotiff(north, TRANSFORMS["north up"]), floor=0.01)
    scene = mpp.Scene(mpp.Model(window={"x": [WEST, WEST + 500], "y": [SOUTH, SOUTH + 800]}, kernels=births))
    by_y = np.diff(scene.prepared(scene.model.kernels[0])["births"].sums[:, -1])
    assert by_y[len(by_y) * 3 // 8 : len(by_y) // 2].sum() / by_y.sum() == pytest.approx(0.99, abs=0.005)


def test_maps_that_do_not_fit_are_refused():
    here = geotiff(np.eye(5), TRANSFORMS["north up"])
    elsewhere = geotiff(np.eye(5), TRANSFORMS["north up"], "other.tif", "EPSG:32618")
    unit = {"x": [0, 1], "y": [0, 1]}
    for fields, image, cause in [
        ({"window": unit | {"mask": here}}, None, "lies at x 500000 to 500050"),
        ({"window": unit, "energy": {"type": "image_trend", "map": here}}, None, "outside the window"),
        ({"window": {"mask": here}, "energy": {"type": "image_trend", "map": elsewhere}}, None, "reproject"),
        ({"window": {"mask": here}}, elsewhere, "reproject"),
        ({"window": {"mask": np.full((5, 5), np.nan)}}, None, "nothing inside"),
        ({"window": {"polygon": np.add(SQUARE, (WEST, SOUTH + 380))}}, here, "a polygon with a `crs`"),
    ]:
        with pytest.raises(mpp.InputError, match=cause):
            mpp.Chain(mpp.Scene(mpp.Model(**fields), image))


def test_a_mask_over_a_georeferenced_mosaic_spares_the_other_tiles():
    image = geotiff(discs.picture(240)[0], (1, 0, WEST, 0, -1, SOUTH), "scene.tif")
    corner = geotiff(np.ones((4, 4), "u1"), (10, 0, WEST + 8, 0, -10, SOUTH - 8))
    for window in (
        {"mask": corner},
        {"x": [0, 239], "y": [0, 239], "polygon": [[8, 8], [8, 47], [47, 47], [47, 8]]},
    ):
        run = mpp.sample(discs.model(window=window, tile_size=80), image, seed=1, output="out", force=True)
        assert (
            run.objects[["x", "y"]].max(axis=None) < 47.5 and len(run.objects.query("x < 40 and y < 40")) == 4
        )
        plan = plan_for(run.scene.model, mpp.open_raster(image), lambda share: None)
        assert [at for at in plan.tiles if plan.job(at, plan.pinned)] == [(0, 0)]


@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize("margin", [0, 12])
def test_a_pattern_on_a_covariate_with_a_lake_is_fitted_back(dtype, margin):
    """The pattern is thinned by hand from the map, so nothing of the library places it."""
    rows, columns = np.indices((50 + 2 * margin,) * 2) - margin
    heights = 2 * (50 - rows) + columns % 7 - 40.0
    heights[(abs(rows - 12) < 8) & (abs(columns - 30) < 12)] = -9999
    path = geotiff(
        heights.astype(dtype), (10, 0, WEST - 10 * margin, 0, -10, SOUTH + 500 + 10 * margin), nodata=-9999
    )
    x, y, chance = np.random.default_rng(2).uniform(0, (500, 500, 1), (5000, 3)).T
    kept = chance < np.exp(
        0.02 * (heights[margin + 49 - (y // 10).astype(int), margin + (x // 10).astype(int)] - 66)
    )
    window = {"x": [WEST, WEST + 500], "y": [SOUTH, SOUTH + 500]}
    model = mpp.Model(window=window, energy={"type": "image_trend", "map": path, "b": 0})
    fit = mpp.fit(model, {"x": x[kept] + WEST, "y": y[kept] + SOUTH})
    b = fit.estimates.iloc[-1]
    assert b["low"] < 0.02 < b["high"] < b["low"] + 0.005

    run = mpp.sample(saved_and_read(fit.model), seed=1, chains=1, tune=5, draws=5, output="out")
    assert len(run.objects) == pytest.approx(kept.sum(), rel=0.15)
    assert not len(
        run.objects.query(f"{WEST + 190} < x < {WEST + 420} and {SOUTH + 300} < y < {SOUTH + 450}")
    )
    assert mpp.sample("out/model.yaml").objects.equals(run.objects)
    with open("out/objects.geojson") as file:
        assert json.load(file)["features"][0]["geometry"]["coordinates"] == pytest.approx(
            [-81, 38.85], abs=0.01
        )


def test_rings_that_name_their_system_are_carried_onto_an_image():
    window = {"polygon": {"rings": np.add(SQUARE, (WEST, SOUTH + 380)).tolist(), "crs": 32617}}
    scene = mpp.Scene(mpp.Model(window=window), geotiff(np.eye(5), TRANSFORMS["north up"]))
    assert scene.bounds == pytest.approx((-0.5, 0.5, 0.5, 1.5))


@pytest.mark.parametrize("trend", [{}, {"map": "map.tif"}, {"map": np.arange(12.0).reshape(3, 4)}])
def test_a_tile_sees_the_same_trend_as_the_whole_image(trend):
    random = np.random.default_rng(3)
    image = geotiff(random.integers(-9, 9, (900, 1200)).astype("i2"), (1, 0, WEST, 0, -1, SOUTH), "scene.tif")
    geotiff(random.random((40, 50)), (30, 0, WEST - 20, 0, -30, SOUTH + 30))
    model = discs.model(tile_size=80)
    model = model.replace(energy=[{"type": "image_trend", **trend}, *model.energy])
    plan = plan_for(model, mpp.open_raster(image), lambda share: None)
    job = plan.job((7, 8), plan.pinned)
    tile, whole = mpp.Scene(model, job.image, job.crop), mpp.Scene(model, image)
    assert tile.image.shape != whole.image.shape
    objects = whole.model.object.record_layout.records(
        dict(zip("xy", scattered(tile.region, 50).T, strict=True))
    )
    np.testing.assert_array_equal(*(mpp.Chain(scene).adding(objects)[:, :2] for scene in (tile, whole)))
