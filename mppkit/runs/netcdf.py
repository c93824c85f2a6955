"""A DataTree as the bytes of a NetCDF file."""

import importlib
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import h5netcdf
    import xarray as xr

_WRITERS = "pandas", "xarray", "h5netcdf", "h5py", "PIL.ImageDraw"


def netcdf_bytes(tree: "xr.DataTree") -> bytes:
    """Write a tree to memory.

    xarray's own writer spends up to a second on importing Dask, and fails while a Dask client is open.
    """
    import h5netcdf

    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        for node in tree.subtree:
            group = file if node.is_root else file.create_group(node.path)
            _write_dataset(group, node.to_dataset(inherit=False))
    return buffer.getvalue()


def _write_dataset(group: "h5netcdf.Group", dataset: "xr.Dataset") -> None:
    group.attrs.update(dataset.attrs)
    group.dimensions = dataset.sizes
    for name, variable in dataset.variables.items():
        _write_variable(group, str(name), variable)
    further_coordinates = [str(name) for name in dataset.coords if name not in dataset.dims]
    if further_coordinates:
        group.attrs["coordinates"] = " ".join(further_coordinates)


def _write_variable(group: "h5netcdf.Group", name: str, variable: "xr.Variable") -> None:
    import h5py

    values = variable.values
    attrs = dict(variable.attrs)
    if values.dtype.kind == "b":  # NetCDF has no booleans, and this is how xarray marks them
        values = values.astype(np.int8)
        attrs["dtype"] = "bool"
    elif values.dtype.kind in "UO":
        values = values.astype(h5py.string_dtype())
    compression = {"compression": "gzip", "compression_opts": 1} if variable.encoding.get("zlib") else {}
    written = group.create_variable(name, variable.dims, values.dtype, values, **compression)
    written.attrs.update(attrs)


@contextmanager
def loading_writers() -> Iterator[None]:
    """Import what results need in the background, while the chains run without the GIL.

    These imports would otherwise be most of the wait after Ctrl-C.
    """
    thread = threading.Thread(target=_import_writers, daemon=True)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _import_writers() -> None:
    for name in _WRITERS:
        importlib.import_module(name)
