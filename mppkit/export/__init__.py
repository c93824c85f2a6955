"""Writes a `Result` as tables, geometry and pictures. Imports pandas, so import it late."""

from __future__ import annotations

from pathlib import Path

import PIL.Image

from mppkit.export.geojson import write_geojson
from mppkit.export.labels import write_labels
from mppkit.export.picture import Preview, overlay
from mppkit.export.rasterise import coverage, label_image
from mppkit.image import Image
from mppkit.raster.geo import placement
from mppkit.result import Result
from mppkit.tables import write_table
from mppkit.window import Bounds

__all__ = ["coverage", "label_image", "overlay", "write_result"]


def write_result(result: Result, folder: str | Path, image: Image | Preview | None, bounds: Bounds) -> None:
    """Write objects.csv, further tables, objects.geojson, overlay.png and, for areas, labels.tif."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for stem, table in {"objects": result.objects, **result.tables}.items():
        write_table(table, folder / f"{stem}.csv")
    write_geojson(result, folder / "objects.geojson", placement(image.path if image else None))
    PIL.Image.fromarray(overlay(result, image, bounds)).save(folder / "overlay.png", compress_level=1)
    if image is not None and (result.labels is not None or result.geometry == "polygon"):
        write_labels(result, folder / "labels.tif", image.shape, image.valid)
