"""Writes a `Result` as tables, geometry and pictures. Imports pandas and numba, so import it late."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import PIL.Image

from mppkit.export.geojson import write_geojson
from mppkit.export.picture import Bounds, overlay
from mppkit.export.rasterise import coverage, label_image
from mppkit.image import Image
from mppkit.raster.geo import placement
from mppkit.result import Result
from mppkit.tables import write_table

__all__ = ["coverage", "label_image", "overlay", "write_result"]


def write_result(result: Result, folder: str | Path, image: Image | None, bounds: Bounds) -> None:
    """Write objects.csv, further tables, objects.geojson, overlay.png and, for areas, labels.tif."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for stem, table in {"objects": result.objects, **result.tables}.items():
        write_table(table, folder / f"{stem}.csv")
    write_geojson(result, folder / "objects.geojson", placement(image.path if image else None))
    PIL.Image.fromarray(overlay(result, image, bounds)).save(folder / "overlay.png", compress_level=1)
    if image is not None and (result.labels is not None or result.geometry == "polygon"):
        import tifffile

        labels = label_image(result, image.shape)
        if image.valid is not None:
            labels = np.where(image.valid, labels, 0)
        tifffile.imwrite(folder / "labels.tif", labels, compression="zlib", compressionargs={"level": 1})
