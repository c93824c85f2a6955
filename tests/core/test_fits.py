"""FITS files, however they are stored, give their values and what their headers say."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import mppkit as mpp
from mppkit.outputs.units import with_units
from mppkit.scale.batch_names import folder_names, images_in

fits = pytest.importorskip("astropy.io.fits")
VALUES = np.random.default_rng(0).integers(0, 60_000, (5, 4)).astype(np.uint16)


@pytest.mark.parametrize(
    ("name", "units"),
    [
        ("a.fits", lambda: [fits.PrimaryHDU(VALUES), fits.ImageHDU(np.ones(3))]),
        ("a.FIT", lambda: [fits.PrimaryHDU(VALUES[None, None].astype(">f4"))]),
        ("a.fits.gz", lambda: [fits.PrimaryHDU(VALUES)]),
        ("a.fts.bz2", lambda: [fits.PrimaryHDU(VALUES)]),
        ("a.fits.xz", lambda: [fits.PrimaryHDU(VALUES)]),
        ("a.fz", lambda: [fits.PrimaryHDU(), fits.CompImageHDU(VALUES)]),
        ("a.fts", lambda: [fits.PrimaryHDU(), fits.ImageHDU(VALUES * 0), fits.ImageHDU(VALUES, name="SCI")]),
    ],
)
def test_each_layout_gives_the_same_image(tmp_path, name, units):
    fits.HDUList(units()).writeto(tmp_path / name)
    np.testing.assert_array_equal(mpp.read_image(tmp_path / name, dimensions=None).raw, VALUES)
    part = mpp.open_raster(tmp_path / name).read(slice(1, 3), slice(2, 4))[0]
    np.testing.assert_array_equal(part[..., 0], VALUES[1:3, 2:4])
    assert folder_names(images_in([tmp_path])) == ["a"]


@pytest.mark.parametrize(("scale", "zero"), [(1, 0), (1, 32768), (0.5, 10)])
@pytest.mark.parametrize("blank", [-7, 0])
def test_scaling_and_blanks(tmp_path, scale, zero, blank):
    unit = fits.PrimaryHDU(np.array([[blank, 2], [4, 6]], np.int16))
    unit.header.update(BSCALE=scale, BZERO=zero, BLANK=blank)
    unit.writeto(tmp_path / "a.fits")
    expected = np.array([[np.nan, 2], [4, 6]]) * scale + zero
    np.testing.assert_array_equal(mpp.read_image(tmp_path / "a.fits").raw, expected)


def test_blank_means_nothing_among_floats(tmp_path):
    unit = fits.PrimaryHDU(VALUES.astype(np.float32))
    unit.header["BLANK"] = int(VALUES[0, 0])
    with pytest.warns(fits.verify.VerifyWarning):
        unit.writeto(tmp_path / "a.fits")
    np.testing.assert_array_equal(mpp.read_image(tmp_path / "a.fits").raw, VALUES)


def test_a_file_of_any_name_or_in_an_archive(tmp_path):
    fits.writeto(tmp_path / "frame.001", VALUES)
    with zipfile.ZipFile(tmp_path / "a.fits.zip", "w") as archive:
        archive.write(tmp_path / "frame.001", "a.fits")
    for name in "frame.001", "a.fits.zip":
        np.testing.assert_array_equal(mpp.read_image(tmp_path / name).raw, VALUES)


def test_pages_count_on_through_several_cubes(tmp_path):
    planes, path = np.stack([VALUES // k for k in range(1, 6)]), tmp_path / "a.fits"
    fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(planes[:2]), fits.ImageHDU(planes[2:])]).writeto(path)
    np.testing.assert_array_equal([mpp.read_image(path, page=k).raw for k in range(5)], planes)
    for dimensions in 3, None:
        np.testing.assert_array_equal(mpp.read_image(path, page=1, dimensions=dimensions).raw, planes[2:])


def test_cubes_extensions_and_faults(tmp_path):
    path = tmp_path / "a.fits"
    fits.writeto(path, np.stack([VALUES, VALUES // 2]))
    assert mpp.read_image(path, dimensions=None).shape == (2, 5, 4)
    path.write_bytes(path.read_bytes()[:2900])
    with pytest.raises(mpp.InputError, match="cut off"):
        mpp.read_image(path, page=1)
    fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(VALUES // 2), fits.ImageHDU(VALUES)]).writeto(
        path, overwrite=True
    )
    np.testing.assert_array_equal(mpp.read_image(path, page=1).raw, VALUES)
    with pytest.raises(mpp.InputError, match="has 2 pages"):
        mpp.read_image(path)
    fits.PrimaryHDU().writeto(path, overwrite=True)
    with pytest.raises(mpp.InputError, match="holds no image"):
        mpp.read_image(path)


def with_header(path, cards, values=VALUES):
    unit = fits.PrimaryHDU(values)
    unit.header.update({key: value for key, value in cards.items() if value is not None})
    unit.writeto(path, overwrite=True)
    return mpp.read_image(path)


@pytest.mark.parametrize(
    ("cards", "gain", "saturation"),
    [
        ({}, None, 65535),
        ({"GAIN": 4.6, "SATURATE": 50_000, "BUNIT": "ADU"}, 4.6, 50_000),
        ({"GAIN": 20, "EGAIN": "0.25", "SATLEVEL": 1e9}, 0.25, 65535),
        ({"GAIN": (0.5, "ADU/e-"), "SATURATE": 100}, 2, 65535),
        ({"GAIN": 120, "SATURATE": True}, None, 65535),
        ({"EGAIN": 0, "GAIN": "high", "CCDGAIN": -1, "SATURATE": -1}, None, 65535),
        ({"CCDGAIN": 2, "BUNIT": "ELECTRONS"}, 1, 65535),
        ({"GAIN": 3.8, "BUNIT": "MJy/sr"}, None, 65535),
    ],
)
def test_gain_and_saturation(tmp_path, cards, gain, saturation):
    image = with_header(tmp_path / "a.fits", cards)
    for same in image, pickle.loads(pickle.dumps(image)), mpp.read_image(image.as_raster()):
        assert (same.gain, same.saturation) == (gain, saturation)


def test_an_extension_inherits_and_a_garbled_card_is_skipped(tmp_path):
    path, header = tmp_path / "a.fits", fits.Header({"GAIN": 2.0, "SATURATE": 55_000, "EGAIN": 7.125})
    fits.HDUList([fits.PrimaryHDU(header=header), fits.CompImageHDU(VALUES, header[:0])]).writeto(path)
    path.write_bytes(path.read_bytes().replace(b"7.125", b"7.1.'"))
    image = mpp.read_image(path)
    assert (image.gain, image.saturation) == (2, 55_000)


SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 0.0, "CRVAL2": 0.0, "CRPIX1": 2, "CRPIX2": 3}
SKY |= {"CDELT1": -0.001, "CDELT2": 0.001}


@pytest.mark.parametrize(
    ("cards", "x", "expected"),
    [
        ({"CRVAL1": 10.0}, 3, (9.998, 0)),
        ({"CTYPE1": "DEC--TAN", "CTYPE2": "RA---TAN", "CRVAL2": 10.0}, 3, (10, -0.002)),
        (
            {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 2, "B_ORDER": 2, "A_2_0": 1},
            3,
            (359.994, 0),
        ),
        ({"CTYPE1": "GLON-CAR", "CTYPE2": "GLAT-CAR", "RADESYS": "ICRS"}, 1, (266.4050, -28.9362)),
        ({"CTYPE1": "ELON-TAN", "CTYPE2": "ELAT-TAN", "CRVAL1": 90.0}, 1, (90, 23.4393)),
        ({"EQUINOX": 1950.0}, 1, (0.6407, 0.2784)),
        ({"CRVAL1": None}, 1, None),
        ({"CRVAL1": "12:30:00"}, 1, None),
        ({"CDELT2": 0.0}, 1, None),
        ({"CTYPE1": "RA---XYZ"}, 1, None),
        ({"CRVAL2": 400.0}, 1, None),
        ({"CTYPE1": "LINEAR", "CTYPE2": "WAVE"}, 1, None),
    ],
)
def test_sky_projections(tmp_path, cards, x, expected):
    calibration = with_header(tmp_path / "a.fits", SKY | cards).calibration
    table = with_units(pd.DataFrame({"x": [x], "y": [2]}), calibration, 2)
    if expected is None:
        assert list(table) == ["x", "y"]
    else:
        np.testing.assert_allclose(table.loc[0, ["ra", "dec"]], expected, rtol=0, atol=1e-4)
        assert list(with_units(table[["x", "y"]][:0], calibration, 2)) == list(table)
