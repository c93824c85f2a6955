"""Where on Earth a GeoTIFF's pixels lie."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from mppkit.errors import InputError
from mppkit.image.opening import is_tiff
from mppkit.image.raster import decoding

Placement = Callable[[np.ndarray], np.ndarray]
"""Maps (..., 2) pixel coordinates to longitude and latitude on WGS 84, the one system that GeoJSON knows."""


def placement(path: Path | None) -> Placement | None:
    """How to place the pixels of this file, or None if it is not georeferenced."""
    if path is None or not is_tiff(path):
        return None
    import tifffile

    with decoding(str(path)), tifffile.TiffFile(path) as tiff:
        if "GeoKeyDirectoryTag" not in tiff.pages.first.tags:
            return None
    try:
        import rasterio
        import rasterio.warp
    except ImportError:
        raise InputError(
            f"{path}: placing results on a map needs an extra: pip install 'mppkit[geo]'"
        ) from None
    with decoding(str(path)), rasterio.open(path.resolve(), driver="GTiff") as dataset:
        points, system = dataset.gcps
        grid, system = points or dataset.transform, system or dataset.crs
    if not system or not (system.is_geographic or system.is_projected):
        return None

    def place(pixels: np.ndarray) -> np.ndarray:
        flat = pixels.reshape(-1, 2)
        east, north = rasterio.transform.xy(grid, flat[:, 1], flat[:, 0], offset="center")
        return np.transpose(rasterio.warp.transform(system, "EPSG:4326", east, north)).reshape(pixels.shape)

    return place
