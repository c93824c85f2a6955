"""Arrays in memory or on disk: NumPy, xarray, Dask and Zarr."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from mppkit.errors import InputError
from mppkit.image.bands import with_band
from mppkit.image.calibration import Calibration, unit_name
from mppkit.image.crs import unit_of
from mppkit.image.raster import Raster, Region
from mppkit.image.stacks import Choice, select

if TYPE_CHECKING:
    import xarray as xr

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


class Indexable(Protocol):
    """An array that may be read only as it is indexed, such as one of Dask or Zarr."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: Any, /) -> Any: ...


def from_array(
    source: object, name: str, choice: Choice, names: Sequence[object] = (), nodata: Sequence[float] = ()
) -> Raster:
    """Open an array as a raster. `names` are those of its axes, for an array that does not carry them."""
    array = _as_array(source, name, choice)
    axes = axes_of(array.shape, names or getattr(array, "dims", ()), choice.dimensions)
    sizes = dict(zip(axes, array.shape, strict=True))
    if sizes.get("C") == 3 and choice.channel is None and "S" not in axes and not names:
        axes = axes.replace("C", "S")  # three channels of a DataArray are colours
    selection = select(name, axes, array.shape, choice)
    spatial = [] if selection.depth is None else [selection.depth]
    spatial += [axes.index(axis) for axis in "YX" if axis in axes]
    kept = spatial + [i for i, axis in enumerate(axes) if axis == "S"]
    in_kept_order = np.argsort(np.argsort(kept))

    def decode(*region: slice) -> Region:
        spans = dict(zip(kept, [*region, slice(None)], strict=False))
        index = tuple(spans.get(axis, fixed) for axis, fixed in enumerate(selection.at))
        values = np.asanyarray(array[index]).transpose(in_kept_order).copy()
        if "S" not in axes:
            values = values[..., None]
        return values, None

    calibration, unplaced = _from_coordinates(array, spatial[::-1])
    raster = Raster(
        name=name,
        shape=tuple(array.shape[i] for i in spatial),
        decode=decode,
        calibration=replace(calibration, plane=selection.plane),
        unplaced=unplaced,
    )
    may_have_alpha = sizes.get("S") == 4 and len(spatial) == 2
    nodata = [*nodata, *nodata_in(getattr(array, "attrs", {}))]
    return with_band(raster, selection.band, "doubtful" if may_have_alpha else "none", nodata)


def open_npy(path: Path, choice: Choice) -> Raster:
    return from_array(np.load(path, mmap_mode="r", allow_pickle=False), str(path), choice)


def nodata_in(attributes: Mapping[Any, Any]) -> list[float]:
    """The values that mean no data, by the conventions of NetCDF and GDAL."""
    given = [value for key in NODATA_KEYS for value in np.ravel(attributes.get(key, [])).tolist()]
    return [value for value in given if isinstance(value, int | float)]


def named_axes(names: Iterable[object]) -> str:
    """One letter for each axis's name, as `stacks` explains them."""
    return "".join(AXES.get(str(name).lower(), "Q") for name in names)


def _as_array(array: Any, name: str, choice: Choice) -> Indexable:
    """Convert nested lists and tables, and check that there are enough axes. A lazy array stays lazy."""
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


def axes_of(shape: tuple[int, ...], names: Sequence[object], dimensions: int | None) -> str:
    """One letter for each axis: from the names if they suffice, or else guessed from the shape."""
    axes = named_axes(names)
    if dimensions == 1 or len(shape) == 1:  # a line, a column, or a stack of lines
        last_long_axis = max((i for i, size in enumerate(shape) if size > 1), default=0)
        along = axes.index("X") if "X" in axes else last_long_axis
        return "".join("X" if i == along else "Q" for i in range(len(shape)))
    if len(axes) == len(shape) and axes.count("Y") == axes.count("X") == 1:
        return axes
    has_spare_axis = len(shape) > (dimensions or 2)
    has_bands = has_spare_axis and (shape[-1] <= 4 or shape[-1] < min(shape[-3], 16))
    return ("YXS" if has_bands else "YX").rjust(len(shape), "Q")


def _from_coordinates(array: Indexable, axes: Sequence[int]) -> tuple[Calibration, str]:
    """The calibration that a DataArray's coordinates along x, y and z give, and why they fail if they do."""
    found, unplaced = _even_coordinates(array, axes)
    if all(axis == (0, 1, "") for axis in found):  # they merely count the pixels
        return Calibration(), unplaced
    steps = Calibration.of_steps([(abs(step), unit) for _, step, unit in found])
    dims = getattr(array, "dims", ())
    if len(axes) != 2 or len(found) != 2 or named_axes(dims[axis] for axis in axes) != "XY":
        return steps, unplaced
    (x, dx, _), (y, dy, _) = found
    place = Calibration.of_map((dx, 0, x - dx / 2, 0, dy, y - dy / 2), _coordinate_system(array))
    if place.crs:
        return replace(place, unit=unit_name(unit_of(place.crs))), ""
    if len(steps.spacing) == 2:
        return replace(place, unit=steps.unit), ""
    return place, ""


def _even_coordinates(array: Indexable, axes: Sequence[int]) -> tuple[list[tuple[float, float, str]], str]:
    """The first centre, step and unit of each axis, up to one that has none. Also why that one is uneven."""
    dims = getattr(array, "dims", ())
    coords: Mapping[str, xr.DataArray] = getattr(array, "coords", {})
    found: list[tuple[float, float, str]] = []
    for axis in axes:
        if not dims or dims[axis] not in coords:
            break
        along = coords[dims[axis]]
        if along.dtype.kind not in "iuf":
            break
        centres = along.values.astype(float)
        step = (centres[-1] - centres[0]) / max(len(centres) - 1, 1)
        if not step:
            break
        if not np.allclose(centres - centres[0], step * np.arange(len(centres)), rtol=0, atol=abs(step) / 4):
            return found, f"its {dims[axis]} coordinates are not evenly spaced; interpolate it"
        found.append((centres[0], step, along.attrs.get("units", "")))
    return found, ""


def _coordinate_system(array: Indexable) -> str:
    """A DataArray names it on a coordinate, as the CF conventions do, or else in an attribute."""
    for coordinate in getattr(array, "coords", {}).values():
        if system := coordinate.attrs.get("crs_wkt"):
            return str(system)
    return str(getattr(array, "attrs", {}).get("crs") or "")
