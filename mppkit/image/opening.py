"""Opens image files and arrays without decoding them, so that any region can be read on its own."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from mppkit.errors import InputError
from mppkit.image import arrays
from mppkit.image.raster import Raster, decoding

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def open_raster(source: Any, page: int | None = None, channel: int | None = None) -> Raster:
    """One plane of a local file or an array, to be read a region at a time. Only the header is read now."""
    if isinstance(source, Raster):
        return source
    if not isinstance(source, str | os.PathLike):
        return replace(
            arrays.from_array(source, "the image array", page, channel), page=page, channel=channel
        )
    with decoding(str(source)):
        return replace(_open_file(Path(source), page, channel), path=Path(source), page=page, channel=channel)


def _open_file(path: Path, page: int | None, channel: int | None) -> Raster:
    if is_zarr(path):
        return arrays.open_zarr(path, page, channel)
    if not path.is_file():
        raise InputError(f"{path}: {'not an image file' if path.exists() else 'no such file'}")
    if is_tiff(path):
        from mppkit.image.tiff import open_tiff

        return open_tiff(path, page, channel)
    if path.suffix.lower() == ".npy":
        return arrays.open_npy(path, page, channel)
    from mppkit.image.pictures import open_picture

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
