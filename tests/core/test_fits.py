"""FITS files, however they are stored, give their values."""

import zipfile

import numpy as np
import pytest

import mppkit as mpp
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
