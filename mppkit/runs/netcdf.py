"""A DataTree as the bytes of a NetCDF file."""

import io
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import xarray as xr


def netcdf_bytes(tree: "xr.DataTree") -> bytes:
    """`tree.to_netcdf` spends a second on importing `distributed`, and fails while a client is open."""
    import h5netcdf
    import xarray as xr

    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        for node in tree.subtree:
            group = file if node.is_root else file.create_group(node.path)
            node.to_dataset(inherit=False).dump_to_store(xr.backends.H5NetCDFStore(group, mode="w"))
    return buffer.getvalue()


@cache
def load_writers() -> None:
    """Import now what writing results needs, which would otherwise be most of the wait after Ctrl-C."""
    import xarray as xr

    netcdf_bytes(xr.DataTree(xr.Dataset({"x": ("x", np.zeros(1)), "y": ("x", np.zeros(1))})))
