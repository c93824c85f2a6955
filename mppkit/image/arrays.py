"""Arrays in memory or on disk: NumPy, xarray, Dask and Zarr."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.image.levels import full_scale
from mppkit.image.raster import Raster, Region, choose, opaque, pick_bands

AXES = {
    **dict.fromkeys(["y", "row", "rows", "lat", "latitude"], "Y"),
    **dict.fromkeys(["x", "col", "column", "columns", "lon", "longitude"], "X"),
    **dict.fromkeys(["c", "channel", "channels"], "C"),
    **dict.fromkeys(["s", "band", "bands", "rgb", "rgba", "color", "colour"], "S"),
}
"""Y and X span the plane, S holds its colours, C separate channels; any other axis counts pages."""


def from_array(
    array: Any, name: str, page: int | None, channel: int | None, names: Sequence[Any] = ()
) -> Raster:
    if isinstance(array, list | tuple) and any(isinstance(item, str | Path) for item in array):
        raise InputError("this is a list of files, not an image; `sample_batch` takes several")
    if not hasattr(array, "shape") or hasattr(array, "iloc"):  # a DataFrame is not indexed by position
        try:
            array = np.asarray(array)
        except ValueError:
            raise InputError(f"{name}: its rows differ in length") from None
    if len(array.shape) < 2:
        raise InputError(f"{name}: needs rows and columns, but has the shape {array.shape}")
    axes = _axes(array.shape, names or getattr(array, "dims", ()))
    sizes = dict(zip(axes, array.shape, strict=True))
    if sizes.get("C") == 3 and channel is None and "S" not in axes and not names:
        axes = axes.replace("C", "S")
    index, channel = plane_index(name, axes, array.shape, page, channel)

    def decode(rows: slice, columns: slice) -> Region:
        spans = {"Y": rows, "X": columns, "S": slice(None)}
        part = array[tuple(spans.get(axis, at) for axis, at in zip(axes, index, strict=True))]
        order = [axis for axis in axes if axis in spans]
        part = np.asanyarray(part).transpose([order.index(axis) for axis in "YXS" if axis in order])
        values, valid = np.atleast_3d(np.array(part)), None
        if np.ma.is_masked(part):
            valid = ~np.atleast_3d(np.ma.getmaskarray(part)).max(axis=2)
        elif values.shape[2] in (2, 4) and channel != values.shape[2] - 1 and _is_alpha(values[..., -1]):
            values, valid = values[..., :-1], opaque(values[..., -1])
        return pick_bands(name, values, channel), valid

    return Raster(name, (sizes["Y"], sizes["X"]), decode)


def open_npy(path: Path, page: int | None, channel: int | None) -> Raster:
    return from_array(np.load(path, mmap_mode="r", allow_pickle=False), str(path), page, channel)


def open_zarr(path: Path, page: int | None, channel: int | None) -> Raster:
    """A Zarr array, or the largest array of a group: the full resolution of an OME-Zarr pyramid."""
    try:
        import zarr
    except ImportError:
        raise InputError(f"{path}: reading Zarr needs an extra: pip install 'mppkit[zarr]'") from None
    node: Any = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    names = []
    if isinstance(node, zarr.Group):
        attributes: Any = node.attrs.get("ome", node.attrs)
        for pyramid in attributes.get("multiscales", [])[:1]:
            names = [axis["name"] if isinstance(axis, dict) else axis for axis in pyramid.get("axes", [])]
        arrays = sorted(node.arrays(), key=lambda item: -item[1].size)
        if not arrays or (len(arrays) > 1 and arrays[0][1].size == arrays[1][1].size):
            found = ", ".join(sorted(key for key, _ in node.members())) or "nothing"
            raise InputError(f"{path}: name one image inside this group, which holds {found}")
        node = arrays[0][1]
    names = (
        names or getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS", [])
    )
    return from_array(node, str(path), page, channel, names)


def plane_index(
    name: str, axes: str, shape: Sequence[int], page: int | None, channel: int | None
) -> tuple[list[int], int | None]:
    """The chosen plane's index on every axis (0 on Y, X and S), and the band still to pick within it."""
    index = [0] * len(axes)
    paging = [i for i, axis in enumerate(axes) if axis not in "YXSC"]
    page = choose(name, "page", math.prod(shape[i] for i in paging), page)
    for i in reversed(paging):
        page, index[i] = divmod(page, shape[i])
    if "C" in axes and shape[axes.index("C")] > 1:
        index[axes.index("C")] = choose(name, "channel", shape[axes.index("C")], channel)
        channel = None
    return index, channel


def _axes(shape: tuple[int, ...], names: Sequence[Any]) -> str:
    axes = "".join(AXES.get(str(name).lower(), "Q") for name in names)
    if len(axes) == len(shape) and axes.count("Y") == axes.count("X") == 1:
        return axes
    coloured = len(shape) > 2 and (shape[-1] <= 4 or shape[-1] < min(shape[-3], 16))
    return ("YXS" if coloured else "YX").rjust(len(shape), "Q")


def _is_alpha(band: np.ndarray) -> bool:
    """An array does not say whether its last band is alpha. It is if nearly all of it is clear or solid."""
    return bool(np.isin(band, (0, 255, full_scale(band.dtype, band.max()))).mean() > 0.9)
