"""Opens image files and arrays without decoding them, so that any region can be read on its own."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from mppkit.errors import InputError
from mppkit.raster.base import Raster, naming

__all__ = ["Raster", "is_tiff", "is_zarr", "open_raster"]

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def open_raster(source: Any, page: int | None = None, channel: int | None = None) -> Raster:
    """One plane of a local file or an array. Only the header is read."""
    from mppkit.raster import arrays

    if not isinstance(source, str | os.PathLike):
        return arrays.from_array(source, "the image array", page, channel)
    path = Path(source)
    with naming(str(path)):
        if is_zarr(path):
            return arrays.open_zarr(path, page, channel)
        if not path.is_file():
            raise InputError(f"{source}: {'not an image file' if path.exists() else 'no such file'}")
        if is_tiff(path):
            from mppkit.raster.tiff import open_tiff

            return open_tiff(path, page, channel)
        if path.suffix.lower() == ".npy":
            return arrays.open_npy(path, page, channel)
        from mppkit.raster.pictures import open_picture

        return open_picture(path, page, channel)


def is_zarr(path: Path) -> bool:
    """Is this folder a Zarr array or group?"""
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def is_tiff(path: Path) -> bool:
    """Is this a TIFF file, whatever its name?"""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in TIFF_SIGNATURES
