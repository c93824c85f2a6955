"""A file's values mean the same in every role, however it asks to be shown."""

import imagecodecs
import matplotlib
import numpy as np
import PIL.Image
import pytest
import rasterio
import skimage.data
import tifffile
import xarray as xr

import mppkit as mpp
from mppkit.scoring.truth import read_truth

RNG = np.random.default_rng(0)
CELLS = RNG.integers(100, 3000, (40, 56)).astype(np.uint16)
GREY = RNG.integers(7, 240, (40, 56), dtype=np.uint8)
MOSTLY = np.hypot(*np.ogrid[-20:20, -28:28]) < 22  # more than half, so the commonest value is no guide
SPARSE = np.pad(np.full((5, 6), 700, np.uint16), [(5, 30), (10, 40)])
JET = matplotlib.colormaps["jet"](np.arange(256), bytes=True)[:, :3]
NEGATIVE = np.arange(256, dtype=np.uint8)[::-1, None].repeat(3, axis=1)
CLASSES = RNG.integers(1, 256, (256, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@mpp.unary_term
def first_value(a, counts):
    return counts[0, 0]


def parameter(source):
    return first_value(counts=source).counts


def tiff(values, table=None, **options):
    colormap = None if table is None else table.T * np.uint16(257)
    tifffile.imwrite("a.tif", values, colormap=colormap, **options)
    return "a.tif"


def picture(values, table=None, name="a.png", **options):
    made = PIL.Image.fromarray(values)
    if table is not None:
        made.putpalette(table.tobytes())
    made.save(name, **options)
    return name


def written(name, content):
    with open(name, "wb") as file:
        file.write(content)
    return name


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4", "f4", "f8"])
def test_a_parameter_and_the_raw_image_keep_the_files_values(dtype):
    values = (GREY - 100.0 * (dtype[0] != "u")).astype(dtype)
    for read in parameter(tiff(values)), mpp.read_image("a.tif").raw:
        assert read.dtype.kind == "f" and np.array_equal(read, values)


def test_a_term_can_ask_for_the_raw_image():
    @mpp.unary_term
    def counted(a, raw_image):
        return mpp.pixel(raw_image, a.x, a.y)

    chain = mpp.Chain(mpp.Scene(mpp.Model(energy=counted), tiff(CELLS)))
    assert chain.insert({"x": [3], "y": [5]}).energy == CELLS[5, 3]


def test_the_raw_image_keeps_its_hot_pixels():
    hot = np.where(np.arange(CELLS.size).reshape(CELLS.shape) == 500, 60_000, CELLS)
    assert np.array_equal(mpp.read_image(hot).raw, hot)


@pytest.mark.parametrize(
    ("top", "dtype", "level"),
    [(3500, "u2", 65535), (4095, "u2", 4095), (65520, "u2", 65520), (4095, "f4", 4095), (3500, "f4", np.inf)],
)
def test_saturation(top, dtype, level):
    assert mpp.read_image(np.where(MOSTLY, CELLS, top).astype(dtype)).saturation == level


def by_gdal(*bands, name="a.tif", driver="GTiff", overviews=(), mask=None, scales=None, **options):
    place = "EPSG:32617", rasterio.Affine(10, 0, 500_000, 0, -10, 4_300_400)
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=mask == "inside"),
        rasterio.open(name, "w", driver, 56, 40, len(bands), *place, bands[0].dtype, **options) as file,
    ):
        file.write(np.array(bands))
        file.build_overviews(overviews)
        if mask:
            file.write_mask(MOSTLY)
        if scales:
            file.scales, file.offsets = scales
    return name


HOLED = {
    "mask after overviews": lambda: by_gdal(GREY, overviews=[2, 4], mask="inside"),
    "mask in a file beside": lambda: by_gdal(GREY, mask="beside"),
    "no-data in a file beside": lambda: by_gdal(GREY * MOSTLY, name="a.bmp", driver="BMP", nodata=0),
    "signed alpha": lambda: by_gdal(GREY.astype("i2"), MOSTLY * np.int16(32767), alpha="YES"),
    "lerc": lambda: by_gdal(np.where(MOSTLY, GREY, np.nan), compress="lerc_zstd", blockysize=16),
    "no-data": lambda: tiff(np.where(MOSTLY, GREY, np.int16(-9999)), extratags=[(42113, "s", 0, "-9999")]),
    "odd no-data": lambda: tiff(
        np.where(MOSTLY, GREY, -9.9).astype("f4"), extratags=[(42113, "s", 0, "-9.9")]
    ),
    "nan": lambda: tiff(np.where(MOSTLY, GREY, np.nan)),
    "alpha": lambda: picture(np.dstack([GREY] * 3 + [MOSTLY * np.uint8(255)])),
    "palette key": lambda: picture(GREY * MOSTLY, JET, transparency=0),
    "masked": lambda: np.ma.array(GREY, mask=~MOSTLY),
    "_FillValue": lambda: xr.DataArray(
        np.where(MOSTLY, GREY, 255), dims=["y", "x"], attrs={"_FillValue": 255}
    ),
    "unnamed axes": lambda: xr.DataArray(np.where(MOSTLY, GREY, 255), attrs={"missing_value": 255}),
}


@pytest.mark.parametrize("make", HOLED.values(), ids=HOLED)
def test_missing_data_is_outside_in_every_role(make):
    expected = np.where(MOSTLY, GREY, np.nan)
    np.testing.assert_array_equal(parameter(make()), expected)
    np.testing.assert_array_equal(mpp.read_image(make()).raw, expected)
    np.testing.assert_array_equal(mpp.Window(mask=make()).mask, MOSTLY)
    np.testing.assert_array_equal(read_truth(make())[0], GREY * MOSTLY)


@pytest.mark.filterwarnings("ignore:Consolidated")
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_the_fill_value_of_xarrays_zarr(version, dtype):
    pytest.importorskip("zarr")
    heights = xr.Dataset({"h": (("y", "x"), np.where(MOSTLY, GREY, np.nan))})
    heights.to_zarr("a.zarr", zarr_format=version, encoding={"h": {"dtype": dtype, "_FillValue": -9999}})
    np.testing.assert_array_equal(parameter("a.zarr"), heights.h)


def test_a_chosen_channel_is_never_masked_by_another():
    holed = np.dstack([CELLS, np.where(MOSTLY, CELLS, np.nan), CELLS])
    rgba = np.dstack([GREY] * 3 + [MOSTLY * np.uint8(255)])
    for source in np.dstack([CELLS, SPARSE]), holed, np.ma.masked_invalid(holed), rgba, picture(rgba):
        assert mpp.read_image(source, channel=0).valid is None
    assert np.array_equal(mpp.read_image(picture(rgba), channel=3).raw, rgba[..., 3])


@pytest.mark.parametrize(
    "bands",
    [np.stack([CELLS, CELLS // 2, CELLS // 3, SPARSE]), np.stack([GREY, GREY // 2, GREY // 3, 255 - GREY])],
    ids=["sparse", "infrared"],
)
def test_a_fourth_band_is_data(bands):
    for make in [
        lambda: tiff(bands, photometric="rgb", planarconfig="separate"),
        lambda: tiff(np.dstack(bands), photometric="rgb"),
        lambda: np.dstack(bands),
    ]:
        for channel, band in enumerate(bands):
            assert np.array_equal(mpp.read_image(make(), channel=channel).raw, band)
        with pytest.raises(mpp.InputError, match="has 4 channels"):
            mpp.read_image(make())
    assert np.array_equal(parameter({"file": "a.tif", "channel": 3}), bands[3])


SHOWN_OTHERWISE = {
    "jet": lambda values: tiff(values, JET),
    "jet png": lambda values: picture(values, JET),
    "ImageJ's jet": lambda values: tiff(values, JET, imagej=True),
    "inverted table": lambda values: tiff(values, NEGATIVE),
    "ImageJ's MinIsWhite": lambda values: tiff(
        values, photometric="miniswhite", description="ImageJ=1.54f\n", metadata=None
    ),
    "deep MinIsWhite": lambda values: tiff(values.astype("u2"), photometric="miniswhite"),
}
NEGATIVES = {
    "MinIsWhite": lambda values: tiff(values, photometric="miniswhite"),
    "inverted png": lambda values: picture(values, NEGATIVE),
}


@pytest.mark.parametrize("name", SHOWN_OTHERWISE | NEGATIVES)
def test_a_display_table_changes_no_value(name):
    save = (SHOWN_OTHERWISE | NEGATIVES)[name]
    image = mpp.read_image(save(GREY))
    assert np.array_equal(image.raw, GREY) and np.array_equal(parameter(save(GREY)), GREY)
    assert np.array_equal(image.pixels, mpp.read_image(255 - GREY if name in NEGATIVES else GREY).pixels)
    mask = MOSTLY * np.uint8(255)
    assert np.array_equal(read_truth(save(mask))[0], mask)
    assert np.array_equal(mpp.Window(mask=save(mask)).mask, MOSTLY)


def test_booleans_saved_by_tifffile_are_not_inverted():
    assert np.array_equal(mpp.read_image(tiff(MOSTLY)).grey, MOSTLY)


@pytest.mark.parametrize("save", [tiff, picture])
def test_classes_keep_their_numbers(save):
    classes = (GREY % 5) * MOSTLY
    table = np.concatenate([CLASSES[:2], CLASSES[1:-1]])  # two classes share a colour
    assert np.array_equal(parameter(save(classes, table)), classes)
    truth = read_truth(save(classes, table))[0]
    assert np.array_equal(truth > 0, classes > 0) and len(np.unique(truth)) == 5


@pytest.mark.parametrize("table", [[[255, 255, 255], [0, 0, 0]], [[255, 0, 0], [0, 0, 0]]])
def test_black_is_outside_whatever_number_an_encoder_gave_it(table):
    assert np.array_equal(mpp.Window(mask=picture(np.uint8(~MOSTLY), np.uint8(table))).mask, MOSTLY)


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.tif"])
@pytest.mark.parametrize("photograph", ["astronaut", "coffee", "camera"])
def test_a_photograph_in_few_colours_is_still_a_photograph(name, photograph):
    few = PIL.Image.fromarray(getattr(skimage.data, photograph)()[::4, ::4]).quantize()
    few.save(name)
    np.testing.assert_allclose(
        mpp.read_image(name).pixels, mpp.read_image(np.array(few.convert("RGB"))).pixels, 1e-5
    )


DEEP = RNG.integers(0, 4096, (40, 50, 3)).astype(np.uint16)
DEEP_FILES = {
    "a.png": lambda v: imagecodecs.png_encode(v),
    "a.jp2": lambda v: imagecodecs.jpeg2k_encode(v, level=0, codecformat="jp2"),
    "12.jp2": lambda v: imagecodecs.jpeg2k_encode(v, level=0, codecformat="jp2", bitspersample=12),
    "a.avif": lambda v: imagecodecs.avif_encode(v, level=100, bitspersample=12),
    "a.ppm": lambda v: b"P%d 50 40 4095\n" % (v.ndim + 3) + v.astype(">u2").tobytes(),
    "text.ppm": lambda v: b"P%d 50 40 4095\n" % v.ndim + " ".join(map(str, v.ravel())).encode(),
}


@pytest.mark.parametrize("name", DEEP_FILES)
@pytest.mark.parametrize("values", [DEEP, DEEP[..., 0].copy()], ids=["colour", "grey"])
def test_deep_files_keep_their_depth(name, values):
    assert np.array_equal(
        mpp.read_image(written(name, DEEP_FILES[name](values))).stored, np.atleast_3d(values)
    )


def ome_image(group, values):
    axes = [{"name": "z", "unit": "micrometer"}, *({"name": k, "unit": "nanometer"} for k in "yx")]
    levels = [
        {"path": path, "coordinateTransformations": [{"type": "scale", "scale": [2, step, step]}]}
        for path, step in [("scale0/image", 250), ("scale1/image", 500)]
    ]
    group.attrs["multiscales"] = [{"axes": axes, "datasets": levels}]
    group["scale0/image"], group["scale1/image"] = values, values[:, ::2, ::2]
    group["preview"] = np.zeros((100, 100))


def test_ome_zarr_follows_its_paths():
    ome_image(pytest.importorskip("zarr").open_group("a.zarr", mode="w"), np.stack([GREY, GREY // 2]))
    plane, volume = mpp.read_image("a.zarr", page=1), mpp.read_image("a.zarr", dimensions=3)
    assert np.array_equal(plane.raw, GREY // 2) and np.array_equal(volume.raw, [GREY, GREY // 2])
    assert (plane.calibration.spacing, plane.calibration.unit) == ((250, 250), "nm")
    assert volume.proportions == pytest.approx((1, 1, 8))


STACK = RNG.integers(0, 4000, (2, 5, 2, 20, 30)).astype(np.uint16)
MICRONS = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 500, "PhysicalSizeZUnit": "nm"}


@pytest.mark.parametrize(
    ("options", "notes"),
    [
        ({"imagej": True, "resolution": (4, 4)}, {"unit": "micron", "spacing": 0.5}),
        ({"imagej": True, "resolution": (4, 4), "truncate": True}, {"unit": "\\u00B5m", "spacing": 0.5}),
        ({"ome": True, "compression": "zlib", "tile": (16, 16)}, MICRONS),
    ],
)
def test_a_z_stack_is_a_volume(options, notes):
    raster = mpp.open_raster(tiff(STACK, metadata={"axes": "TZCYX", **notes}, **options), 1, 1, dimensions=3)
    part = raster.read(slice(1, 4), slice(3, 18), slice(10, None))[0]
    assert np.array_equal(part[..., 0], STACK[1, 1:4, 1, 3:18, 10:])
    volume = mpp.read_image("a.tif", 1, 1, dimensions=3)
    assert np.array_equal(volume.raw, STACK[1, :, 1]) and volume.grey.shape == (5, 20, 30)
    assert volume.proportions == pytest.approx((1, 1, 2)) and volume.calibration.unit == "um"
    with pytest.raises(mpp.InputError, match="has 2 pages"):
        mpp.read_image("a.tif", channel=0, dimensions=3)


def test_plain_stacks_are_volumes():
    volume = STACK[0, :, 0]
    for plane in volume:
        tifffile.imwrite("pages.tif", plane, append=True)
    named = xr.DataArray(volume.transpose(2, 0, 1), dims=["x", "z", "y"])
    for source in volume, named, tiff(volume), "pages.tif":
        for dimensions in 3, None:
            assert np.array_equal(mpp.read_image(source, dimensions=dimensions).raw, volume)
    assert np.array_equal(mpp.read_image(volume[..., :3], dimensions=3).raw, volume[..., :3])
    assert np.array_equal(parameter("a.tif"), volume)
    assert mpp.read_image("a.tif", page=2, dimensions=None).shape == (20, 30)


def test_a_line():
    curve = np.array([3, np.nan, 5, 9])
    np.save("a.npy", curve)
    for source in curve, curve.tolist(), curve[:, None], curve[None], "a.npy":
        image = mpp.read_image(source, dimensions=1)
        np.testing.assert_array_equal(image.raw, curve)
        assert image.grey[[0, 3]].tolist() == [0, 1]


def test_data_of_another_dimension_are_refused():
    for source, dimensions, cause in [
        (GREY, 3, "needs planes"),
        (tiff(GREY), 3, "single plane"),
        (picture(GREY), 1, "is a plane, but the model needs a line"),
        (mpp.read_image(GREY), 3, "needs a volume"),
    ]:
        with pytest.raises(mpp.InputError, match=cause):
            mpp.read_image(source, dimensions=dimensions)


PACKED = {
    "GDAL": lambda: by_gdal(GREY * np.int16(4) - 20, scales=([0.25], [5])),
    "ImageJ's signed 16 bits": lambda: tiff(
        GREY + np.uint16(32768), imagej=True, metadata={"cf": 0, "c0": -32768.0, "c1": 1.0}
    ),
}


@pytest.mark.parametrize("make", PACKED.values(), ids=PACKED)
def test_a_files_scale_and_offset_give_its_values(make):
    for read in parameter(make()), mpp.read_image(make()).raw:
        np.testing.assert_array_equal(read, GREY)


def test_measurements_shown_in_unrelated_colours_keep_their_values():
    image = mpp.read_image(tiff(GREY, CLASSES, imagej=True))
    for read in image, mpp.read_image(image.as_raster()):
        assert np.array_equal(read.raw, GREY) and np.array_equal(read.stored // 257, CLASSES[GREY])
    assert np.allclose(mpp.read_image(picture(GREY, CLASSES)).raw, CLASSES[GREY] @ (0.2125, 0.7154, 0.0721))


def test_three_layers_of_a_map_are_not_mixed_as_colours():
    path = by_gdal(CELLS, CELLS // 2, SPARSE)
    with pytest.raises(mpp.InputError, match="3 channels; choose one, as in {file: a.tif, channel: 0}"):
        parameter(path)
    assert np.array_equal(parameter({"file": path, "channel": 2}), SPARSE)
