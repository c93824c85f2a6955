"""Writes a `Result` as tables, geometry and pictures. Imports pandas, so import it late."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from mppkit.image import Calibration
from mppkit.outputs.catalogue import CATALOGUE
from mppkit.outputs.geojson import write_geojson
from mppkit.outputs.labels import write_labels
from mppkit.outputs.picture import Backdrop, overlay, png
from mppkit.outputs.result import Result
from mppkit.parts import Bounds
from mppkit.tables import write_table


def write_tables(result: Result, folder: Path) -> None:
    """Write objects.csv, and a CSV file for each further table."""
    for stem, table in {"objects": result.objects, **result.tables}.items():
        write_table(table, folder / f"{stem}.csv")


def write_result(result: Result, folder: str | Path, image: Backdrop, bounds: Bounds) -> None:
    """Write the CSV files, objects.geojson, overlay.png and, for areas and bodies, labels.tif."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_tables(result, folder)
    calibration = result.calibration or (image.calibration if image else None)
    write_geojson(_best_estimate(result), folder / "objects.geojson", calibration)
    (folder / "overlay.png").write_bytes(png(overlay(result, image, bounds)))
    if image is not None and len(image.shape) > 1 and result.has_extent:
        write_labels(result, folder / "labels.tif", image.shape, image.valid, calibration or Calibration())


def _best_estimate(result: Result) -> Result:
    """A sampled run's objects are only one draw, so its catalogue takes their place."""
    rows = result.tables.get(CATALOGUE)
    axes = list("xyz"[: result.outlines.shape[2]])
    if rows is None or not {"probability", *axes} <= set(rows):  # an output's own table may have that name
        return result
    if result.catalogue_outlines is None:
        return replace(result, objects=rows, geometry="point", outlines=rows[axes].to_numpy(float)[:, None])
    return replace(result, objects=rows, outlines=result.catalogue_outlines)
