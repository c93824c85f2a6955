"""A DataTree as the bytes of a NetCDF file."""

import importlib
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import xarray as xr


def netcdf_bytes(tree: "xr.DataTree") -> bytes:
    """xarray's own writer spends up to a second on importing Dask, and fails while a client is open."""
    import h5netcdf

    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        for node in tree.subtree:
            group, dataset = (
                file if node.is_root else file.create_group(node.path),
                node.to_dataset(inherit=False),
            )
            group.attrs.update(dataset.attrs)
            group.dimensions = dataset.sizes
            for name, variable in dataset.variables.items():
                _write(group, str(name), variable)
            if labels := [str(name) for name in dataset.coords if name not in dataset.dims]:
                group.attrs["coordinates"] = " ".join(labels)
    return buffer.getvalue()


def _write(group: Any, name: str, variable: "xr.Variable") -> None:
    import h5py

    values, attrs = variable.values, dict(variable.attrs)
    if values.dtype.kind == "b":
        values, attrs["dtype"] = values.astype(np.int8), "bool"
    elif values.dtype.kind in "UO":
        values = values.astype(h5py.string_dtype())
    packing = {"compression": "gzip", "compression_opts": 1} if variable.encoding.get("zlib") else {}
    group.create_variable(name, variable.dims, values.dtype, values, **packing).attrs.update(attrs)


@contextmanager
def loading_writers() -> Iterator[None]:
    """Import what results need while chains run without the GIL. It is most of the wait after Ctrl-C too."""
    names = "pandas", "xarray", "h5netcdf", "h5py", "PIL.ImageDraw"
    thread = threading.Thread(target=lambda: [*map(importlib.import_module, names)], daemon=True)
    thread.start()
    try:
        yield
    finally:
        thread.join()
