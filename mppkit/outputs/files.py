"""Writes a `Result` as tables, geometry and pictures. Imports pandas, so import it late."""

from __future__ import annotations

from pathlib import Path

import PIL.Image

from mppkit.image import Image
from mppkit.image.geo import placement
from mppkit.outputs.geojson import write_geojson
from mppkit.outputs.labels import write_labels
from mppkit.outputs.picture import Preview, overlay
from mppkit.outputs.result import Result
from mppkit.parts import Bounds
from mppkit.tables import write_table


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
