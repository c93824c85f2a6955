"""Pixel sizes and places on a map, from the files that are read to those that are written."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import rasterio
import shapely
import tifffile
import xarray as xr
from rasterio import warp

import mppkit as mpp
from mppkit.image import Calibration
from mppkit.outputs import Feature, Result, labels
from mppkit.outputs.files import write_result
from mppkit.outputs.units import calibrated
from tests import discs

PIXELS = np.eye(48, 64, dtype=np.uint8)
UTM = 0.5, 0, 500_000, 0, -0.5, 4_300_000
TURNED = 0.4, 0.3, 500_000, 0.3, -0.4, 4_300_000
ALBERS = "+proj=aea +lat_1=30 +lat_2=44 +lat_0=21 +lon_0=-97 +datum=WGS84 +units=ft"
MARS = "+proj=eqc +R=3396190 +units=m"
SQUARE = np.array([(-4, -4), (4, -4), (4, 4), (-4, 4)])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def on_a_map(transform=UTM, crs="EPSG:32617", name="a.tif", driver="GTiff", tags=None, **options):
    grid = transform and rasterio.Affine(*transform)
    with rasterio.open(name, "w", driver, 64, 48, 1, crs, grid, "uint8", **options) as file:
        file.update_tags(**tags or {})
        file.write(PIXELS, 1)
    return name


def saved(source, features=(), **choice):
    """Write a square round the pixel (10, 20), and return the table and the GeoJSON."""
    image = mpp.read_image(source, **choice)
    table = pd.DataFrame({"x": [10.0], "y": 20.0, "radius": 4.0, "area": 64, "score": np.nan, "kept": True})
    result = calibrated(Result(table, "polygon", SQUARE[None] + (10.0, 20.0), features), image.calibration)
    write_result(result, "out", image, (-0.5, 63.5, -0.5, 47.5))
    with open("out/objects.geojson") as file:
        return pd.read_csv("out/objects.csv").iloc[0], json.load(file)


def shape_in(collection, index=0):
    return shapely.geometry.shape(collection["features"][index]["geometry"])


MAPS = {
    "north up": {},
    "turned": {"transform": TURNED},
    "south up": {"transform": (0.5, 0, 500_000, 0, 0.5, 4_300_000)},
    "pixel is point": {"tags": {"AREA_OR_POINT": "Point"}},
    "no code": {"crs": ALBERS},
    "version 1.1": {"geotiff_version": "1.1"},
    "notes beside a png": {"name": "a.png", "driver": "PNG", "transform": TURNED},
    "world file": {"profile": "baseline", "tfw": "yes"},
}


@pytest.mark.parametrize("options", MAPS.values(), ids=MAPS)
def test_results_lie_where_gdal_puts_the_image(options):
    row, collection = saved(name := on_a_map(**options))
    with rasterio.open(name) as image, rasterio.open("out/labels.tif") as drawn:
        assert drawn.transform.almost_equals(image.transform) and drawn.crs == image.crs
        assert drawn.read(1).sum() == 64
        assert (row.x_map, row.y_map) == pytest.approx(image.xy(20, 10), abs=1e-6)
        on_earth = warp.transform(image.crs, "EPSG:4326", [row.x_map], [row.y_map])
    assert shape_in(collection).centroid.coords[0] == pytest.approx(np.ravel(on_earth), abs=1e-8)
    assert shape_in(collection).exterior.is_ccw and "crs" not in collection
    unit = "ft" if "crs" in options else "m"
    assert (row[f"radius_{unit}"], row[f"area_{unit}2"]) == pytest.approx((2, 16))


@pytest.mark.parametrize(("name", "world"), [("a.png", "a.pgw"), ("a.jpeg", "a.JGW"), ("a.tif", "a.wld")])
def test_a_world_file_gives_the_first_pixels_centre(tmp_path, name, world):
    PIL.Image.fromarray(PIXELS).save(name)
    (tmp_path / world).write_bytes(b"\xef\xbb\xbf0,5\r\n0\r\n0\r\n-0.5\r\n500000.25\r\n4299999.75\r\n\r\n")
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_epsg(32617).to_wkt(version="WKT1_ESRI"))
    raster = mpp.open_raster(name)
    assert (raster.calibration.transform, raster.calibration.unit) == (UTM, "m")
    assert [file.name.lower() for file in raster.files] == [name, world.lower(), "a.prj"]
    (tmp_path / world).write_text("0.5\n0\n0\n")
    with pytest.raises(mpp.InputError, match="six numbers"):
        mpp.open_raster(name)


def test_a_unit_overrides_that_of_the_systems_code():
    keys = [1, 1, 0, 4, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, 32118, 3076, 0, 1, 9003]
    tags = [(33550, 12, 3, (10, 10, 0)), (33922, 12, 6, (0, 0, 0, 1e6, 2e5, 0)), (34735, 3, 20, keys)]
    tifffile.imwrite("a.tif", PIXELS, metadata=None, extratags=tags)
    row, collection = saved("a.tif")
    assert shape_in(collection).centroid.coords[0] == pytest.approx((-73.94, 40.72), abs=0.01)  # Brooklyn
    assert row.radius_ftUS == pytest.approx(40)


def test_a_vertical_datum_is_no_part_of_the_system():
    assert mpp.open_raster(on_a_map(crs="EPSG:32617+5703")).calibration.crs == "EPSG:32617"


def notes_beside(name, content):
    Path(f"{name}.aux.xml").write_text(f"<PAMDataset>{content}</PAMDataset>")


OVERRIDES = {
    "transform": "<GeoTransform>600000, 5, 0, 4400000, 0, -5</GeoTransform>",
    "system": "<SRS>EPSG:32618</SRS>",
    "values": '<PAMRasterBand band="1"><Offset>3</Offset><Scale>0.1</Scale></PAMRasterBand>',
    "no-data": '<PAMRasterBand band="1"><NoDataValue>1</NoDataValue></PAMRasterBand>',
}


@pytest.mark.parametrize("content", OVERRIDES.values(), ids=OVERRIDES)
@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.jp2", "JP2OpenJPEG")])
def test_notes_beside_a_file_override_it_as_they_do_for_gdal(name, driver, content):
    options = {"nodata": 0} if driver == "GTiff" else {"reversible": "YES", "quality": 100}
    notes_beside(on_a_map(name=name, driver=driver, **options), content)
    saved(name)
    with rasterio.open(name) as image, rasterio.open("out/labels.tif") as drawn:
        assert (drawn.transform, drawn.crs) == (image.transform, image.crs)
        values = image.read(1, masked=True) * image.scales[0] + image.offsets[0]
    np.testing.assert_allclose(mpp.read_image(name).raw, values.filled(np.nan), 1e-6)


def test_each_band_has_its_own_notes():
    PIL.Image.fromarray(np.dstack([PIXELS] * 3)).save("a.png")
    notes_beside("a.png", OVERRIDES["no-data"] + OVERRIDES["values"].replace('"1"', '"3"'))
    first, second, third = (mpp.read_image("a.png", channel=k).raw[0, :2] for k in range(3))
    np.testing.assert_allclose([first, second, third], [(np.nan, 0), (1, 0), (3.1, 3)], 1e-6)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("<GeoTransform>", "GDAL's notes"), ("<GeoTransform>1, 0, 0, 1, 0, 0</GeoTransform>", "no area")],
)
def test_damaged_notes_are_refused(content, cause):
    notes_beside(on_a_map(), content)
    with pytest.raises(mpp.InputError, match=f"^a.tif.*{cause}"):
        mpp.open_raster("a.tif")


def test_a_data_array_lies_at_its_coordinates():
    coords = {"y": 4_299_999.75 - 0.5 * np.arange(48), "x": 500_000.25 + 0.5 * np.arange(64)}
    system = xr.DataArray(0, attrs={"crs_wkt": rasterio.CRS.from_epsg(32617).to_wkt()})
    array = xr.DataArray(PIXELS, coords).assign_coords(spatial_ref=system)
    assert saved(array.T)[1] == saved(on_a_map())[1]


@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.png", "PNG")])
def test_control_points_place_the_results(name, driver):
    corners = [(row, column, 10 + column / 64, 50 - row / 48) for row in (0, 48) for column in (0, 64)]
    points = [rasterio.control.GroundControlPoint(*corner) for corner in corners]
    collection = saved(on_a_map(None, "EPSG:4326", name, driver, gcps=points))[1]
    assert shape_in(collection).centroid.coords[0] == pytest.approx((10 + 10.5 / 64, 50 - 20.5 / 48))
    with rasterio.open("out/labels.tif") as drawn:
        assert len(drawn.gcps[0]) == 4


@pytest.mark.parametrize("place", ["Mars", "no system"])
def test_a_place_outside_wgs_84_costs_no_result(place, caplog):
    row, collection = saved(name := on_a_map(crs=MARS if place == "Mars" else None))
    assert shape_in(collection).centroid.coords[0] == (row.x_map, row.y_map) == (500_005.25, 4_299_989.75)
    assert "cannot be put into WGS 84" in caplog.text and ("crs" in collection) == (place != "no system")
    with rasterio.open(name) as image, rasterio.open("out/labels.tif") as drawn:
        assert (drawn.transform, drawn.crs) == (image.transform, image.crs)


@pytest.mark.parametrize(
    ("transform", "crs"),
    [((0.01, 0, 179.9, 0, -0.01, 10), "EPSG:4326"), ((1e3, 0, 823_500, 0, -1e3, 30_000), "EPSG:32660")],
)
def test_shapes_are_cut_at_the_antimeridian(transform, crs):
    line = Feature("line", np.array([(0.0, 0.0), (30.0, 0.0)]))
    row, collection = saved(on_a_map(transform, crs), [line, Feature("point", np.array([(60.0, 0.0)]))])
    square, line, point = (shape_in(collection, k) for k in range(3))
    assert (square.geom_type, line.geom_type) == ("MultiPolygon", "MultiLineString")
    assert square.bounds[::2] == line.bounds[::2] == (-180, 180) and -180 < point.x < -179
    assert square.area == pytest.approx(0.08**2, rel=0.2) and line.length == pytest.approx(0.3, rel=0.15)
    assert all(part.exterior.is_ccw for part in square.geoms) and ("radius_m" in row) == (crs != "EPSG:4326")


def test_a_shape_round_a_pole_holds_it():
    square = shape_in(saved(on_a_map((1e3, 0, -10_500, 0, -1e3, 20_500), "EPSG:3031"))[1])
    assert square.is_valid and square.bounds == pytest.approx((-180, -90, 180, -89.95), abs=0.01)


CALIBRATED = {
    "ImageJ": {"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}},
    "OME": {"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}},
}


@pytest.mark.parametrize("options", CALIBRATED.values(), ids=CALIBRATED)
def test_microns_reach_the_table_and_the_labels(options):
    tifffile.imwrite("a.tif", PIXELS, **options)
    row = saved("a.tif")[0]
    assert row[["radius", "x_um", "y_um", "radius_um", "area_um2"]].tolist() == [4, 2.5, 5, 1, 4]
    with tifffile.TiffFile("out/labels.tif") as drawn:
        assert drawn.imagej_metadata["unit"] == "micron" and drawn.pages.first.resolution == (4, 4)
        assert not drawn.pages.first.is_tiled and not drawn.is_bigtiff  # which ImageJ does not open


def test_a_printers_resolution_is_no_calibration():
    tifffile.imwrite("a.tif", PIXELS, resolution=(300, 300), resolutionunit="inch")
    assert list(saved("a.tif")[0].index) == ["x", "y", "radius", "area", "score", "kept"]


def test_oblong_pixels_measure_a_length_along_its_angle():
    table = pd.DataFrame({"length": 10.0, "width": 2.0, "angle": [0, np.pi / 2], "perimeter": 24})
    found = calibrated(Result(table, "point", np.zeros((2, 1, 2))), Calibration((1, 3), "mm")).objects
    np.testing.assert_allclose(found[["length_mm", "width_mm"]], [(10, 6), (30, 2)])
    assert "perimeter_mm" not in found


def test_qupath_gets_its_origin_its_plane_and_measurements():
    tifffile.imwrite("a.tif", np.stack([PIXELS] * 5), imagej=True, metadata={"axes": "ZYX"})
    collection = saved("a.tif", page=3)[1]
    [feature] = collection["features"]
    assert shape_in(collection).bounds == (6.5, 16.5, 14.5, 24.5) and feature["geometry"]["plane"]["z"] == 3
    assert feature["properties"]["measurements"] == {"x": 10, "y": 20, "radius": 4, "area": 64, "kept": 1}


def test_only_labels_too_large_for_imagej_are_tiled(monkeypatch):
    monkeypatch.setattr(labels, "MOST_IN_STRIPS", 1000)
    saved(on_a_map())
    with rasterio.open("out/labels.tif") as drawn:
        assert drawn.block_shapes == [(512, 512)] and drawn.read(1).sum() == 64 and drawn.crs == "EPSG:32617"


@pytest.mark.parametrize("tile_size", [0, 80])
def test_a_run_keeps_its_place_whole_or_in_tiles(tmp_path, tile_size):
    PIL.Image.fromarray(discs.picture(160)[0]).save("a.png")
    (tmp_path / "a.pgw").write_text("2 0 0 -2 101 899")
    model = discs.model(outputs=discs.Brightness(), tile_size=tile_size)
    run = mpp.sample(model, "a.png", seed=1, output="out")
    assert len(run.objects) > 50 and np.allclose(run.objects.x_map, 101 + 2 * run.objects.x)
    with rasterio.open("out/labels.tif") as drawn:
        assert drawn.transform[:6] == (2, 0, 100, 0, -2, 900)
    mpp.load("out").save("again")
    assert (tmp_path / "again/objects.geojson").read_text() == (tmp_path / "out/objects.geojson").read_text()
    if not tile_size:
        (tmp_path / "a.pgw").write_text("3 0 0 -3 101 899")
        with pytest.raises(mpp.InputError, match="has changed"):
            mpp.resume("out", draws=5)


def as_a_map(source):
    return mpp.Window(mask=source).mask


def heights(**attributes):
    centres = {"y": 4_299_999.75 - np.arange(48) / 2, "x": 500_000.25 + np.arange(64) / 2}
    return xr.DataArray(PIXELS, centres, ("y", "x"), attrs=attributes)


@pytest.mark.parametrize("box", ["GeoJP2", "GMLJP2"])
def test_jpeg_2000_lies_where_it_says(box):
    path = on_a_map(name="a.jp2", driver="JP2OpenJPEG", **{box: "NO"})
    place = mpp.read_image(path).calibration
    assert (place.transform, place.crs, place.unit) == (UTM, "EPSG:32617", "m")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("path", ["a.zarr", "a.zarr/height"])
def test_xarrays_zarr_lies_at_its_coordinates(path, version):
    pytest.importorskip("zarr")
    system = xr.DataArray(0, attrs={"crs_wkt": rasterio.CRS.from_epsg(32617).to_wkt()})
    stored = xr.Dataset({"height": heights() * 1.5, "utm": system})
    stored["height"].attrs["grid_mapping"] = "utm"
    packed = {"height": {"dtype": "i2", "scale_factor": 0.5, "add_offset": 3.0, "_FillValue": -99}}
    stored.to_zarr("a.zarr", zarr_format=version, consolidated=False, encoding=packed)
    image = mpp.read_image(path)
    assert (image.calibration.transform, image.calibration.unit) == (UTM, "m")
    np.testing.assert_array_equal(image.raw, PIXELS * 1.5)


@pytest.mark.parametrize("crs", [32617, "epsg:32617", "+init=epsg:32617"])
def test_spellings_of_a_systems_code(crs):
    place = mpp.read_image(heights(crs=crs)).calibration
    assert (place.crs, place.unit) == ("EPSG:32617", "m")


def test_uneven_coordinates_are_no_map():
    with pytest.raises(mpp.InputError, match="y coordinates are not evenly spaced"):
        as_a_map(heights().assign_coords(y=-(np.arange(48.0) ** 2)))


def test_labels_of_atoms_measured_in_metres():
    notes = (
        {"axes": "YX"}
        | {f"PhysicalSize{k}": 2e-10 for k in "XY"}
        | {f"PhysicalSize{k}Unit": "m" for k in "XY"}
    )
    tifffile.imwrite("a.tif", PIXELS, ome=True, metadata=notes)
    assert saved("a.tif")[0].radius_m == pytest.approx(8e-10, abs=1e-16)
    place = mpp.read_image("out/labels.tif").calibration
    assert place.unit == "pm" and place.spacing == pytest.approx((200, 200))


def test_one_moment_of_a_series_is_a_map():
    window = mpp.Window(mask=heights().expand_dims(time=[5], band=[1]))
    assert window.bounds() == (500_000, 500_032, 4_299_976, 4_300_000)
