"""Writes a `Result` as tables, geometry and pictures. Imports pandas, so import it late."""

from __future__ import annotations

from pathlib import Path

from mppkit.image import Calibration, Image
from mppkit.outputs.geojson import write_geojson
from mppkit.outputs.labels import write_labels
from mppkit.outputs.picture import Preview, overlay, png
from mppkit.outputs.result import Result
from mppkit.parts import Bounds
from mppkit.tables import write_table


def write_result(result: Result, folder: str | Path, image: Image | Preview | None, bounds: Bounds) -> None:
    """Write the CSV files, objects.geojson, overlay.png and, for areas and bodies, labels.tif."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for stem, table in {"objects": result.objects, **result.tables}.items():
        write_table(table, folder / f"{stem}.csv")
    calibration = result.calibration or (image.calibration if image else None)
    write_geojson(result, folder / "objects.geojson", calibration)
    (folder / "overlay.png").write_bytes(png(overlay(result, image, bounds)))
    if image is not None and len(image.shape) > 1 and result.has_extent:
        write_labels(result, folder / "labels.tif", image.shape, image.valid, calibration or Calibration())
