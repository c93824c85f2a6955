"""Opens image files and arrays without decoding them, so that any region can be read on its own."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from mppkit.errors import InputError
from mppkit.image import arrays, zarrs
from mppkit.image.fits import FITS_ENDINGS, FITS_SIGNATURE, open_fits
from mppkit.image.raster import Raster, Region, both, decoding, upright
from mppkit.image.sidecars import beside
from mppkit.image.stacks import Choice
from mppkit.image.zarrs import is_zarr

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SPACES = {1: "a line", 2: "a plane", 3: "a volume"}

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".btf", ".svs", ".bmp", ".gif", ".pbm", ".pgm", ".ppm"),
    *(".pnm", ".webp", ".jp2", ".avif", ".npy", *FITS_ENDINGS),
)
"""What counts as an image in a folder."""


def open_raster(
    source: object, page: int | None = None, channel: int | None = None, dimensions: int | None = 2
) -> Raster:
    """Open an image without decoding it, so that any region can be read on its own.

    Args:
        source: The path of a local file, a NumPy or Dask array, or an xarray `DataArray`.
        page: Which plane of a stack to open, counting from 0.
        channel: Which channel or colour to open, counting from 0.
        dimensions: 1 for a line, 2 for a plane or 3 for a volume. With None, the data say which they are.

    Returns:
        A raster, whose `read` gives the file's own values. `sample` takes it in place of an image.

    Raises:
        InputError: If the file cannot be read, or has several pages and none is chosen.

    Example:
        >>> raster = open_raster([[0, 1, 2], [3, 4, 5]])
        >>> values, valid = raster.read(slice(1, 2), slice(0, 2))
        >>> values[..., 0].tolist()
        [[3, 4]]
    """
    if dimensions not in (None, *SPACES):
        raise InputError(f"dimensions should be 1, 2, 3 or None, not {dimensions!r:.20}")
    choice = Choice(page, channel, dimensions)
    if isinstance(source, Raster):
        raster = source
    elif isinstance(source, str | os.PathLike):
        with decoding(str(source)):
            path = Path(source)
            raster = _open_file(path, choice)
        raster = replace(raster, path=path, page=page, channel=channel, files=(path, *raster.files))
    else:
        raster = replace(arrays.from_array(source, "the image array", choice), page=page, channel=channel)
    check_dimensions(raster.name, raster.shape, dimensions)
    return raster


def check_dimensions(name: str, shape: tuple[int, ...], dimensions: int | None) -> None:
    if dimensions not in (None, len(shape)):
        raise InputError(f"{name}: is {SPACES[len(shape)]}, but the model needs {SPACES[dimensions]}")


def _open_file(path: Path, choice: Choice) -> Raster:
    if is_zarr(path):
        return zarrs.open_zarr(path, choice)
    if not path.is_file():
        raise InputError(f"{path}: {'not an image file' if path.exists() else 'no such file'}")
    with path.open("rb") as file:
        start = file.read(len(FITS_SIGNATURE))
    if start.startswith(TIFF_SIGNATURES):
        from mppkit.image.tiff import open_tiff

        raster, orientation = open_tiff(path, choice)
    elif start == FITS_SIGNATURE or path.name.lower().endswith(FITS_ENDINGS):
        return open_fits(path, choice)
    elif path.suffix.lower() == ".npy":
        return arrays.open_npy(path, choice)
    else:
        from mppkit.image.pictures import open_picture

        raster, orientation = open_picture(path, choice)
    return upright(_with_mask_file(raster, path), orientation)


def _with_mask_file(raster: Raster, path: Path) -> Raster:
    """GDAL may keep which pixels are valid in a TIFF beside the image."""
    mask_path = beside(path, f"{path.suffix[1:]}.msk".lstrip("."))
    if mask_path is None:
        return raster
    from mppkit.image.tiff import open_tiff

    with decoding(str(mask_path)):
        mask = open_tiff(mask_path, Choice())[0]
    if mask.shape != raster.shape:
        raise InputError(f"{mask_path}: has another size than the image that it masks")

    def decode(*region: slice) -> Region:
        values, valid = raster.decode(*region)
        return values, both(valid, mask.read(*region)[0][..., 0] > 0)

    return replace(raster, decode=decode, files=(*raster.files, mask_path))
