import pickle

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import rasterio
import tifffile
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from mppkit.errors import InputError
from mppkit.image import open_raster, read_image

RNG = np.random.default_rng(0)
GREY = RNG.integers(7, 240, (40, 56), dtype=np.uint8)
COLOUR = RNG.integers(7, 240, (40, 56, 3), dtype=np.uint8)
ZERO, SOLID = np.zeros_like(GREY), np.full_like(GREY, 255)
DISC = np.hypot(*np.ogrid[-20:20, -28:28]) < 18
ALPHA = DISC * SOLID


def pillow(array, mode=None, suffix="png", **options):
    def save(folder):
        picture = PIL.Image.fromarray(array)
        (picture.convert(mode) if mode else picture).save(folder / f"vue aérienne.{suffix}", **options)
        return folder / f"vue aérienne.{suffix}"

    return save


def tiff(array, **options):
    def save(folder):
        tifffile.imwrite(folder / "image.tif", array, **options)
        return folder / "image.tif"

    return save


def deep_png(array):
    def save(folder):
        (folder / "deep.png").write_bytes(imagecodecs.png_encode(array))
        return folder / "deep.png"

    return save


def given_as(array):
    return lambda folder: array


GREY_COPIES = {
    "png": pillow(GREY),
    "palette": pillow(GREY, "P"),
    "gif": pillow(GREY, suffix="gif"),
    "palette tiff": pillow(GREY, "P", "tif"),
    "grey with alpha": pillow(GREY, "LA"),
    "equal channels": pillow(GREY, "RGBA"),
    "green only": pillow(np.dstack([ZERO, GREY, ZERO])),
    "cyan": pillow(np.dstack([ZERO, GREY, GREY])),
    "16 bits": pillow(GREY * np.uint16(257)),
    "12 in 16": tiff(GREY * np.uint16(16) + 100, compression="lzw"),
    "big-endian": tiff(GREY * np.uint16(16), byteorder=">"),
    "signed": tiff(GREY.astype(np.int16) - 100),
    "float": tiff((GREY / 255).astype(np.float32), compression="zlib", predictor=True),
    "white is zero": tiff(255 - GREY, photometric="miniswhite"),
    "stack of one": tiff(GREY[None]),
    "gain and offset": given_as(GREY * 0.37 - 11),
    "list": given_as(GREY.tolist()),
    "DataArray": given_as(xr.DataArray(GREY.T, dims=["x", "y"])),
}
COLOUR_COPIES = {
    "rgba": pillow(COLOUR, "RGBA"),
    "bmp": pillow(COLOUR, suffix="bmp"),
    "cmyk": pillow(COLOUR, "CMYK", "tif"),
    "planar": tiff(np.moveaxis(COLOUR, 2, 0), photometric="rgb", planarconfig="separate"),
    "planar tiles": tiff(
        np.moveaxis(COLOUR, 2, 0), photometric="rgb", planarconfig="separate", tile=(16, 32)
    ),
    "12 in 16 png": deep_png(COLOUR * np.uint16(15)),
    "bands first": given_as(xr.DataArray(np.moveaxis(COLOUR, 2, 0), dims=["band", "y", "x"])),
    "rgba array": given_as(np.dstack([COLOUR, SOLID])),
}
MASK_COPIES = {
    "1-bit png": pillow(DISC),
    "1-bit tiff": tiff(DISC, photometric="minisblack"),
    "fax": pillow(DISC, suffix="tif", compression="group4"),
    "0 and 1": pillow(DISC.astype(np.uint8)),
    "booleans": given_as(DISC),
}
HOLED = {
    "alpha": pillow(np.dstack([GREY * DISC, ALPHA])),
    "rgba tiff": tiff(np.dstack([GREY * DISC] * 3 + [ALPHA]), photometric="rgb"),
    "colour key": pillow(GREY * DISC, transparency=0),
    "16-bit colour key": pillow(GREY * DISC * np.uint16(257), transparency=0),
    "nan": tiff(np.where(DISC, GREY, np.nan).astype(np.float32)),
    "nodata": tiff(np.where(DISC, GREY, np.int16(-9999)), extratags=[(42113, "s", 0, "-9999")]),
    "masked": given_as(np.ma.array(GREY, mask=~DISC)),
}


@pytest.mark.parametrize(
    ("clean", "save"),
    [
        pytest.param(clean, save, id=name)
        for clean, copies in [(GREY, GREY_COPIES), (COLOUR, COLOUR_COPIES), (ALPHA, MASK_COPIES)]
        for name, save in copies.items()
    ],
)
def test_copies_give_the_very_same_pixels(tmp_path, clean, save):
    image = read_image(save(tmp_path))
    np.testing.assert_array_equal(image.pixels, read_image(clean).pixels, strict=True)
    assert (image.pixels.min(), image.pixels.max(), image.valid) == (0, 1, None)


@pytest.mark.parametrize("name", HOLED)
def test_missing_pixels_are_masked_and_do_not_count(tmp_path, name):
    image = read_image(HOLED[name](tmp_path))
    np.testing.assert_array_equal(image.valid, DISC)
    np.testing.assert_allclose(image.grey[DISC], (GREY[DISC] - 7) / 232, atol=1e-6)


def test_the_rim_of_missing_data_is_no_edge():
    ramp = np.add.outer(np.arange(40.0), np.arange(56.0))
    grey = read_image(np.where(DISC, ramp, np.nan)).grey
    rim = DISC[:, 1:] != DISC[:, :-1]
    assert np.abs(np.diff(grey))[rim].max() < 4 * np.abs(np.diff(grey[20, 26:28]))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_orientation_tags(tmp_path, orientation, suffix):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    path = pillow(GREY, suffix=suffix, exif=exif)(tmp_path)
    with path.open("rb") as file:
        expected = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(file)))
    np.testing.assert_array_equal(read_image(path).stored[..., 0], expected)
    np.testing.assert_array_equal(
        open_raster(path).read(slice(3, 9), slice(5, 30))[0][..., 0], expected[3:9, 5:30]
    )


def test_hot_pixels_are_mended_but_small_objects_stay():
    dim = (RNG.normal(100, 3, (128, 128)) + 40 * (np.arange(128) > 64)).astype(np.uint16)
    hot = dim.copy()
    hot[[0, 50, 50, 90], [0, 7, 8, 127]] = 65535
    assert np.abs(read_image(hot).grey - read_image(dim).grey).mean() < 0.01
    hot = dim.copy()
    hot[20:22, 20:22] = 4000
    assert (read_image(hot).grey > 0.5).sum() == 4
    assert read_image(np.eye(50)[:, :1] * np.eye(50)[:1]).grey.sum() == 1


@pytest.mark.parametrize("array", [ZERO, SOLID, np.ones((1, 1)), np.full((9, 9), np.nan), np.ones((9, 9, 3))])
def test_blank_images(array):
    assert not read_image(array).pixels.any()


def test_probabilities_are_not_stretched():
    for copy in [GREY, GREY * np.uint16(257), GREY / 255]:
        np.testing.assert_allclose(read_image(copy).probability, GREY / 255, rtol=1e-6)
    assert read_image(DISC.astype(np.uint8)).probability.max() == 1


def test_stacks_ask_for_a_page_or_channel(tmp_path):
    stack = RNG.integers(0, 255, (5, 2, 20, 30), dtype=np.uint8)
    for options in [
        {"imagej": True},
        {"ome": True, "compression": "zlib"},
        {"imagej": True, "truncate": True},
    ]:
        path = tiff(stack, metadata={"axes": "ZCYX"}, **options)(tmp_path)
        for choice, message in [({}, "5 pages.*--page"), ({"page": 1}, "--channel"), ({"page": 5}, "range")]:
            with pytest.raises(InputError, match=message):
                read_image(path, **choice)
        np.testing.assert_array_equal(read_image(path, 3, 1).stored[..., 0], stack[3, 1])
    np.testing.assert_array_equal(read_image(stack[:, 0], page=2).stored[..., 0], stack[2, 0])
    np.testing.assert_array_equal(read_image(COLOUR, channel=2).stored[..., 0], COLOUR[..., 2])
    with pytest.raises(InputError, match="--channel"):
        read_image(COLOUR[..., :2])


def test_pages_appended_one_by_one(tmp_path):
    for plane in [GREY, GREY.T, GREY[::-1]]:
        tifffile.imwrite(tmp_path / "pages.tif", plane, append=True)
    with pytest.raises(InputError, match="3 pages"):
        read_image(tmp_path / "pages.tif")
    np.testing.assert_array_equal(read_image(tmp_path / "pages.tif", page=1).stored[..., 0], GREY.T)


@pytest.mark.parametrize("share", [0, 0.002, 0.03, 0.6])
@pytest.mark.parametrize(
    "save",
    [pillow(GREY), pillow(GREY, suffix="jpg"), tiff(GREY), pillow(GREY, None, "tif", compression="tiff_lzw")],
)
def test_a_cut_off_file_gets_one_line(tmp_path, save, share):
    path = save(tmp_path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"\A.*{path.name}: .*cut off.*\Z"):
        read_image(path)


def test_what_is_no_local_image_is_refused(tmp_path):
    for source in [tmp_path, tmp_path / "absent.png", np.ones(5), np.ones((0, 5)), [["a"]], None, GREY * 1j]:
        with pytest.raises(InputError):
            read_image(source)
    with pytest.raises(InputError, match="more than"):
        read_image(np.broadcast_to(np.uint8(0), (20_000, 20_000)))


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from([{}, {"tile": (16, 16)}, {"rowsperstrip": 7, "compression": "lzw"}]),
    *[st.lists(st.integers(0, n), min_size=2, max_size=2, unique=True).map(sorted) for n in GREY.shape],
)
def test_any_region_of_a_tiff(tmp_path_factory, options, rows, columns):
    raster = open_raster(tiff(COLOUR, **options)(tmp_path_factory.getbasetemp()))
    region = slice(*rows), slice(*columns)
    np.testing.assert_array_equal(raster.read(*region)[0], COLOUR[region])


def test_ome_zarr(tmp_path):
    zarr = pytest.importorskip("zarr")
    group = zarr.open_group(tmp_path / "slide.zarr", mode="w")
    group.attrs["multiscales"] = [{"axes": [{"name": name} for name in "cyx"]}]
    group["0"], group["1"] = np.stack([ZERO, GREY]), np.stack([ZERO, GREY])[:, ::2, ::2]
    np.testing.assert_array_equal(read_image(tmp_path / "slide.zarr", channel=1).stored[..., 0], GREY)


def test_derived_maps_are_computed_once_and_images_pickle():
    image, calls = read_image(GREY), []

    def scaled(image, factor):
        calls.append(factor)
        return image.grey * factor

    assert image.derived(scaled, 2) is image.derived(scaled, 2) is not image.derived(scaled, 3)
    assert calls == [2, 3]
    assert pickle.loads(pickle.dumps(image)).digest == image.digest != read_image(GREY[::-1]).digest


def test_a_jpeg_with_one_stained_channel_is_grey(tmp_path):
    path = pillow(np.dstack([ZERO, ZERO, ALPHA]), suffix="jpg")(tmp_path)
    assert np.abs(read_image(path).grey - DISC).mean() < 0.1
    assert (
        read_image(pillow(np.dstack([ALPHA // 2, ZERO, ALPHA]), suffix="jpg")(tmp_path)).pixels.shape[2] == 3
    )


def test_the_mask_of_a_geotiff(tmp_path):
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 56, 40, 1, None, rasterio.Affine.scale(2), "uint8"
    ) as file:
        file.write(GREY, 1)
        file.write_mask(DISC)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").valid, DISC)


def test_a_data_frame_is_read_as_its_values():
    import pandas as pd

    assert read_image(pd.DataFrame([[0, 1], [2, 4]])).grey.tolist() == [[0, 0.25], [0.5, 1]]
