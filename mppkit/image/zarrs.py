"""Zarr arrays and OME-Zarr images, wells and plates."""

from __future__ import annotations

import base64
import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.image.arrays import from_array, named_axes
from mppkit.image.calibration import Calibration
from mppkit.image.raster import Raster, decoding
from mppkit.image.stacks import Choice

Node = Any
"""A Zarr array or group. Their attributes are any JSON, which zarr's own annotations do not let us index."""


def is_zarr(path: Path) -> bool:
    """Is this folder a Zarr array or group?"""
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def images_of(path: Path) -> list[Path]:
    """The fields of a plate's wells, those of a well, or the series of a converted file; else itself."""
    with decoding(str(path)):
        return [path / inner for inner in _images(_opened(path))]


def open_zarr(path: Path, choice: Choice) -> Raster:
    """An array, the full resolution of an OME-Zarr image, or else the largest array of a group."""
    node = _opened(path)
    inner = _images(node)
    if len(inner) != 1:
        raise InputError(f"{path}: holds {len(inner)} images; name one of them, or run them as a batch")
    if inner[0]:
        node = node[inner[0]]
    if pyramids := _ome(node).get("multiscales"):
        return _open_pyramid(path, node, pyramids[0], choice)
    array = node if hasattr(node, "shape") else _largest(path, node)
    labelled = _with_coordinates(path / array.path, array)
    raster = from_array(labelled, str(path), choice, _axis_names(array), _fill_values(array))
    packing = float(array.attrs.get("scale_factor", 1)), float(array.attrs.get("add_offset", 0))
    return replace(raster, packing=packing)


def _with_coordinates(folder: Path, array: Node) -> object:
    """The array as a lazy DataArray if xarray stored coordinates beside it, or else the array itself."""
    names = _axis_names(array)
    if not is_zarr(folder.parent) or not any(is_zarr(folder.parent / str(name)) for name in names):
        return array
    import xarray as xr
    import zarr

    store = zarr.storage.LocalStore(folder.parent, read_only=True)
    group = xr.open_zarr(store, chunks=None, consolidated=False, decode_cf=False)
    system = group.get(array.attrs.get("grid_mapping", "spatial_ref"))
    return group[folder.name].assign_coords({} if system is None else {system.name: system})


def _opened(path: Path) -> Node:
    try:
        import zarr
    except ImportError:
        raise InputError(f"{path}: reading Zarr needs an extra: pip install 'mppkit[zarr]'") from None
    return zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")


def _ome(node: Node) -> Mapping[str, Any]:
    """OME's metadata, which newer versions keep under a key of their own."""
    return node.attrs.get("ome", node.attrs)


def _images(node: Node) -> list[str]:
    """The paths of the images within a node. The empty path is the node itself."""
    ome = _ome(node)
    if "plate" in ome:
        wells = [well["path"] for well in ome["plate"]["wells"] if well["path"] in node]
        return [f"{well}/{field}" for well in wells for field in _fields(node[well])]
    if "well" in ome:
        return _fields(node)
    if "bioformats2raw.layout" in ome and "multiscales" not in ome:
        return sorted(filter(str.isdigit, node.group_keys()), key=int)
    return [""]


def _fields(well: Node) -> list[str]:
    return [image["path"] for image in _ome(well)["well"]["images"] if image["path"] in well]


def _open_pyramid(path: Path, group: Node, pyramid: Mapping[str, Any], choice: Choice) -> Raster:
    """Open the first level of an OME-Zarr image, with the size of its pixels."""
    level = (pyramid.get("datasets") or [{}])[0]
    array = group[level["path"]] if level else _largest(path, group)
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid.get("axes", [])]
    names = [{"channel": "c", "time": "t"}.get(axis.get("type", ""), axis["name"]) for axis in axes]
    raster = from_array(array, str(path), choice, names or "tczyx"[-array.ndim :])
    steps = [step for owner in (level, pyramid) for step in owner.get("coordinateTransformations", [])]
    scales = [step["scale"] for step in steps if "scale" in step]
    if not scales:
        return raster
    sizes = zip(np.prod(scales, axis=0), [axis.get("unit") for axis in axes], strict=True)
    along = dict(zip(named_axes(names), sizes, strict=True))
    calibration = Calibration.of_steps([along.get(axis, (0, "")) for axis in "XYZ"[: len(raster.shape)]])
    return replace(raster, calibration=replace(calibration, plane=raster.calibration.plane))


def _largest(path: Path, group: Node) -> Node:
    arrays = sorted((array for _, array in group.arrays()), key=lambda array: -array.size)
    if not arrays or (len(arrays) > 1 and arrays[0].size == arrays[1].size):
        found = ", ".join(sorted(key for key, _ in group.members())) or "nothing"
        raise InputError(f"{path}: name one image inside this group, which holds {found}")
    return arrays[0]


def _axis_names(array: Node) -> Sequence[str | None]:
    return getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", [])


def _fill_values(array: Node) -> list[float]:
    """xarray keeps `_FillValue` as a format 2 array's own fill value, and in format 3 packs a float."""
    if "_ARRAY_DIMENSIONS" in array.attrs and array.metadata.fill_value:  # 0 is every array's default
        return [array.metadata.fill_value]
    packed = array.attrs.get("_FillValue")
    return list(struct.unpack("<d", base64.b64decode(packed))) if isinstance(packed, str) else []
