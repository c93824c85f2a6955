"""What GeoTIFF, ImageJ and OME say of a TIFF's pixels. A bare resolution is for printing, and is left out."""

from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from mppkit.image import crs
from mppkit.image.calibration import Calibration

SCALE, TIE_POINTS, TRANSFORMATION, KEYS = crs.GEOTAGS[:4]
MODEL_TYPE, RASTER_TYPE, GEOGRAPHIC_CODE, PROJECTED_CODE, LINEAR_UNIT = 1024, 1025, 2048, 3072, 3076
GEOGRAPHIC, PIXEL_IS_POINT, USER_DEFINED = 2, 2, 32767
UNITS = {9001: "m", 9002: "ft", 9003: "us survey foot", 9036: "km"}


def calibration_of(tiff: Any, series: int, dimensions: int) -> Calibration:
    page = tiff.pages.first
    if (placed := _geographic(crs.tags_in(page))).on_a_map:
        return placed
    steps: list[tuple[Any, Any]] = []
    if tiff.series[series].kind == "ome":
        images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
        sizes = images[min(series, len(images) - 1)]
        steps = [(sizes.get(f"PhysicalSize{k}"), sizes.get(f"PhysicalSize{k}Unit", "um")) for k in "XYZ"]
    elif (notes := tiff.imagej_metadata or {}).keys() & {"unit", "spacing"}:
        ratios = [page.tags.valueof(f"{axis}Resolution", (1, 1)) for axis in "XY"]
        lengths = [pixels and length / pixels for pixels, length in ratios] + [notes.get("spacing", 1)]
        units = [notes.get(f"{axis}unit", notes.get("unit")) for axis in "xyz"]
        steps = [(abs(length), unit) for length, unit in zip(lengths, units, strict=True)]
    return Calibration.of_steps(steps[:dimensions])


def packing_of(tiff: Any, band: int) -> tuple[float, float]:
    """The scale and offset of a band's values: GDAL's, or ImageJ's straight line, as for signed 16 bits."""
    if (notes := tiff.imagej_metadata or {}).get("cf") == 0:
        return float(notes.get("c1", 1)), float(notes.get("c0", 0))
    items = ElementTree.fromstring(tiff.pages.first.tags.valueof("GDAL_METADATA") or "<none/>")
    scale, offset = (
        items.findtext(f"Item[@sample='{band}'][@role='{role}']") for role in ("scale", "offset")
    )
    return float(scale or 1), float(offset or 0)


def _geographic(tags: crs.Tags) -> Calibration:
    values = {code: value for code, _, value in tags}
    directory, ties = values.get(KEYS, ()), values.get(TIE_POINTS, ())
    keys = dict(zip(directory[4::4], directory[7::4], strict=False))
    in_degrees = keys.get(MODEL_TYPE) == GEOGRAPHIC
    code = keys.get(GEOGRAPHIC_CODE if in_degrees else PROJECTED_CODE, USER_DEFINED)
    system = f"EPSG:{code}" if 0 < code < USER_DEFINED else crs.system_of(tags) if keys else ""
    if TRANSFORMATION in values:
        a, b, _, c, d, e, _, f = values[TRANSFORMATION][:8]
    elif ties and all(values.get(SCALE, [0])[:2]):
        (column, row, _, x, y), (width, height) = ties[:5], values[SCALE][:2]
        a, b, c, d, e, f = width, 0, x - column * width, 0, -height, y + row * height
    else:
        return Calibration(crs=system, geotags=tags if len(ties) >= 18 else ())
    if keys.get(RASTER_TYPE) == PIXEL_IS_POINT:
        c, f = c - (a + b) / 2, f - (d + e) / 2
    unit = "" if in_degrees else UNITS.get(keys.get(LINEAR_UNIT, 0)) or crs.unit_of(system)
    return replace(Calibration.of_map((a, b, c, d, e, f), system, unit), geotags=tags)
