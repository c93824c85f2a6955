"""A DataTree as the bytes of a NetCDF file."""

import io

import h5netcdf
import xarray as xr


def netcdf_bytes(tree: xr.DataTree) -> bytes:
    """`tree.to_netcdf` spends a second on importing `distributed`, and fails while a client is open."""
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        for node in tree.subtree:
            group = file if node.is_root else file.create_group(node.path)
            node.to_dataset(inherit=False).dump_to_store(xr.backends.H5NetCDFStore(group, mode="w"))
    return buffer.getvalue()
