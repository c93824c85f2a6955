"""Arrays in memory or on disk: NumPy, xarray, Dask and Zarr."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.image.bands import with_band
from mppkit.image.calibration import Calibration, unit_name
from mppkit.image.crs import unit_of
from mppkit.image.raster import Raster, Region
from mppkit.image.stacks import Choice, select

AXES = {
    **dict.fromkeys(["y", "row", "rows", "lat", "latitude", "northing"], "Y"),
    **dict.fromkeys(["x", "col", "column", "columns", "lon", "longitude", "easting"], "X"),
    **dict.fromkeys(["z", "depth", "plane", "slice"], "Z"),
    **dict.fromkeys(["t", "time", "frame"], "T"),
    **dict.fromkeys(["position", "scene", "tile"], "R"),
    **dict.fromkeys(["c", "channel", "channels"], "C"),
    **dict.fromkeys(["s", "band", "bands", "rgb", "rgba", "color", "colour"], "S"),
}
NODATA_KEYS = "_FillValue", "missing_value", "nodata"


def from_array(
    array: Any, name: str, choice: Choice, names: Sequence[Any] = (), nodata: Sequence[float] = ()
) -> Raster:
    """`names` are those of its axes, for an array that does not carry them."""
    array = _shaped(array, name, choice)
    axes = axes_of(array.shape, names or getattr(array, "dims", ()), choice.dimensions)
    sizes = dict(zip(axes, array.shape, strict=True))
    if sizes.get("C") == 3 and choice.channel is None and "S" not in axes and not names:
        axes = axes.replace("C", "S")
    at, depth, band, plane = select(name, axes, array.shape, choice)
    spatial = [depth] if depth is not None else []
    spatial += [axes.index(axis) for axis in "YX" if axis in axes]
    kept = spatial + [i for i, axis in enumerate(axes) if axis == "S"]

    def decode(*region: slice) -> Region:
        spans = dict(zip(kept, [*region, slice(None)], strict=False))
        part = array[tuple(spans.get(i, index) for i, index in enumerate(at))]
        part = np.asanyarray(part).transpose(np.argsort(np.argsort(kept))).copy()
        return part if "S" in axes else part[..., None], None

    calibration, unplaced = _from_coordinates(array, spatial[::-1])
    shape, calibration = tuple(array.shape[i] for i in spatial), replace(calibration, plane=plane)
    raster = Raster(name, shape, decode, calibration=calibration, unplaced=unplaced)
    alpha = sizes.get("S") == 4 and len(spatial) == 2
    nodata = [*nodata, *nodata_in(getattr(array, "attrs", {}))]
    return with_band(raster, band, "doubtful" if alpha else "none", nodata)


def open_npy(path: Path, choice: Choice) -> Raster:
    return from_array(np.load(path, mmap_mode="r", allow_pickle=False), str(path), choice)


def nodata_in(attributes: Mapping[str, Any]) -> list[float]:
    """The values that mean no data, by the conventions of NetCDF and GDAL."""
    given = [value for key in NODATA_KEYS for value in np.ravel(attributes.get(key, [])).tolist()]
    return [value for value in given if isinstance(value, int | float)]


def named_axes(names: Sequence[Any]) -> str:
    return "".join(AXES.get(str(name).lower(), "Q") for name in names)


def _shaped(array: Any, name: str, choice: Choice) -> Any:
    if isinstance(array, list | tuple) and any(isinstance(item, str | Path) for item in array):
        raise InputError("this is a list of files, not an image; `sample_batch` takes several")
    if not hasattr(array, "shape") or hasattr(array, "iloc"):  # a DataFrame is not indexed by position
        try:
            array = np.asarray(array)
        except ValueError:
            raise InputError(f"{name}: its rows differ in length") from None
    if len(array.shape) < (choice.dimensions or 1):
        needs = {2: "rows and columns", 3: "planes, rows and columns"}.get(choice.dimensions or 1, "values")
        raise InputError(f"{name}: needs {needs}, but has the shape {array.shape}")
    return array


def axes_of(shape: tuple[int, ...], names: Sequence[Any], dimensions: int | None) -> str:
    axes = named_axes(names)
    if dimensions == 1 or len(shape) == 1:  # a line, a column, or a stack of lines
        along = axes.index("X") if "X" in axes else max((i for i, n in enumerate(shape) if n > 1), default=0)
        return "".join("X" if i == along else "Q" for i in range(len(shape)))
    if len(axes) == len(shape) and axes.count("Y") == axes.count("X") == 1:
        return axes
    coloured = len(shape) > (dimensions or 2) and (shape[-1] <= 4 or shape[-1] < min(shape[-3], 16))
    return ("YXS" if coloured else "YX").rjust(len(shape), "Q")


def _from_coordinates(array: Any, axes: Sequence[int]) -> tuple[Calibration, str]:
    """From a DataArray's coordinates along x, y and z, unless they merely count; or why they fail."""
    unplaced = ""
    dims, coords, found = getattr(array, "dims", ()), getattr(array, "coords", {}), []
    for axis in axes:
        if not dims or dims[axis] not in coords or (along := coords[dims[axis]]).dtype.kind not in "iuf":
            break
        centres = along.values.astype(float)
        step = (centres[-1] - centres[0]) / max(len(centres) - 1, 1)
        if not step or not np.allclose(
            centres - centres[0], step * np.arange(len(centres)), 0, abs(step) / 4
        ):
            unplaced = f"its {dims[axis]} coordinates are not evenly spaced; interpolate it" if step else ""
            break
        found.append((centres[0], step, along.attrs.get("units", "")))
    if all(axis == (0, 1, "") for axis in found):
        return Calibration(), unplaced
    steps = Calibration.of_steps([(abs(step), unit) for _, step, unit in found])
    if len(axes) != 2 or len(found) != 2 or named_axes([dims[axis] for axis in axes]) != "XY":
        return steps, unplaced
    (x, dx, _), (y, dy, _) = found
    systems = [own.attrs.get("crs_wkt") for own in coords.values()] + [array.attrs.get("crs")]
    place = Calibration.of_map((dx, 0, x - dx / 2, 0, dy, y - dy / 2), str(next(filter(None, systems), "")))
    unit = unit_name(unit_of(place.crs)) if place.crs else steps.unit * (len(steps.spacing) == 2)
    return replace(place, unit=unit), ""
