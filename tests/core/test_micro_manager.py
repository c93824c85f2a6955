"""Micro-Manager's stacks: their pixel size, and their stage positions."""

import itertools
import json
import struct

import numpy as np
import pytest
import tifffile
import xarray as xr

import mppkit as mpp

VALUES = np.random.default_rng(0).integers(0, 4000, (3, 4, 8, 9)).astype("<u2")  # position, z, y, x
IMAGEJ = "ImageJ=1.51s\nunit=um\nspacing=0.7\n"
OME = (
    '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2015-01"><Image ID="Image:0">'
    '<Pixels PhysicalSizeX="0.2" PhysicalSizeY="0.2" PhysicalSizeZ="0.5"/></Image></OME>'
)
IFD_BYTES = 162


def mmstack(path, positions, slices, texts=(OME, IMAGEJ), of_positions=None):
    """A file in Micro-Manager's layout: a summary, an index of the planes, and each plane after its tags."""
    sizes = {"Frames": 1, "Channels": 1, "Slices": slices, "Positions": of_positions or len(positions)}
    summary = json.dumps({"MicroManagerVersion": "2.0", **sizes}).encode()
    planes = list(itertools.product(positions, range(slices)))
    index_at = 40 + len(summary)
    first, step = index_at + 8 + 20 * len(planes), IFD_BYTES + VALUES[0, 0].nbytes
    tail = first + step * len(planes)
    content = struct.pack("<2sH9I", b"II", 42, first, 54773648, index_at, 0, 0, 0, 0, 2355492, len(summary))
    content += summary + struct.pack("<II", 3453623, len(planes))
    for k, (position, z) in enumerate(planes):
        content += struct.pack("<5I", 0, z, 0, position, first + k * step)
    for k, plane in enumerate(planes):
        at = first + k * step
        tags = [(256, 4, 1, 9), (257, 4, 1, 8), (258, 3, 1, 16), (262, 3, 1, 1)]
        tags += [(270, 2, len(text) + 1, tail + 16 + 500 * i) for i, text in enumerate(texts)]
        tags += [(273, 4, 1, at + IFD_BYTES), (278, 4, 1, 8), (279, 4, 1, step - IFD_BYTES)]
        tags += [(282, 5, 1, tail), (283, 5, 1, tail), (296, 3, 1, 3), (51123, 2, 8, tail + 8)]
        entries = b"".join(struct.pack("<HHII", *tag) for tag in tags)
        following = struct.pack("<I", 0 if plane == planes[-1] else at + step)
        content += (struct.pack("<H", len(tags)) + entries + following).ljust(IFD_BYTES, b"\0")
        content += VALUES[plane].tobytes()
    content += struct.pack("<II", 100_000, 1) + b'{"a":1}\0'
    content += b"".join(text.encode().ljust(500, b"\0") for text in texts)
    path.write_bytes(content)
    with tifffile.TiffFile(path) as tiff:
        assert tiff.series[0].kind == "mmstack"
    return path


@pytest.mark.parametrize(
    ("texts", "spacing"),
    [((OME, IMAGEJ), (0.2, 0.2, 0.5)), ((IMAGEJ, OME), (0.2, 0.2, 0.5)), ((IMAGEJ,), (0.1, 0.1, 0.7))],
)
def test_the_pixel_size_is_omes_or_else_per_centimetre(tmp_path, texts, spacing):
    volume = mpp.read_image(mmstack(tmp_path / "a.tif", [0], 4, texts), dimensions=3)
    assert volume.calibration.spacing == pytest.approx(spacing) and volume.calibration.unit == "um"
    np.testing.assert_array_equal(volume.raw, VALUES[0])


def test_stage_positions_are_pages_and_never_z(tmp_path):
    named = xr.DataArray(VALUES[:, 0], dims=["position", "y", "x"])
    for source in mmstack(tmp_path / "a.tif", range(3), 1), named:
        with pytest.raises(mpp.InputError, match="has 3 pages"):
            mpp.read_image(source, dimensions=None)
        with pytest.raises(mpp.InputError, match="needs a volume"):
            mpp.read_image(source, page=0, dimensions=3)
        np.testing.assert_array_equal(mpp.read_image(source, page=2).raw, VALUES[2, 0])
    stacks = mmstack(tmp_path / "b.tif", range(3), 4)
    np.testing.assert_array_equal(mpp.read_image(stacks, page=1, dimensions=3).raw, VALUES[1])


def test_a_positions_own_file_gives_its_own_pixels(tmp_path):
    paths = [mmstack(tmp_path / f"a_MMStack_Pos{k}.ome.tif", [k], 4, of_positions=3) for k in range(3)]
    for path, volume in zip(paths, VALUES, strict=True):
        np.testing.assert_array_equal(mpp.read_image(path, dimensions=None).raw, volume)
