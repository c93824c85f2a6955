"""What OME and ImageJ say of a TIFF's pixels. A bare resolution is for printing, and is left out."""

from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile

from mppkit.image.calibration import METRES, Calibration, Step, unit_name


def calibration_of(tiff: TiffFile, series: int, dimensions: int) -> Calibration:
    """The size of a series' pixels, by OME or else by ImageJ."""
    by_ome = Calibration.of_steps(_ome_steps(tiff, series)[:dimensions])
    return by_ome if by_ome.spacing else Calibration.of_steps(_imagej_steps(tiff)[:dimensions])


def _ome_steps(tiff: TiffFile, series: int) -> list[Step]:
    # Micro-Manager writes two descriptions, ImageJ's and OME's, in either order.
    for text in tiff.pages.first.description, tiff.pages.first.description1:
        if not text.rstrip().endswith("OME>"):
            continue
        images = ElementTree.fromstring(text).findall(".//{*}Pixels")
        if images:
            sizes = images[min(series, len(images) - 1)]
            return [(sizes.get(f"PhysicalSize{k}"), sizes.get(f"PhysicalSize{k}Unit", "um")) for k in "XYZ"]
    return []


def _imagej_steps(tiff: TiffFile) -> list[Step]:
    notes = tiff.imagej_metadata or {}
    tags = tiff.pages.first.tags
    if not notes.keys() & {"unit", "spacing"}:
        return []
    units = [notes.get(f"{axis}unit", notes.get("unit")) for axis in "xyz"]
    lengths = []
    for axis, unit in zip("XY", map(unit_name, units), strict=False):
        pixels, length = tags.valueof(f"{axis}Resolution", (1, 1))
        # ImageJ's own resolution is per its unit, but Micro-Manager's is per centimetre.
        if tags.valueof("ResolutionUnit") == RESUNIT.CENTIMETER and unit in METRES:
            length *= METRES["cm"] / METRES[unit]
        lengths.append(length / pixels if pixels else 0)
    return list(zip([*lengths, abs(notes.get("spacing", 1))], units, strict=True))


def imagej_packing(tiff: TiffFile) -> tuple[float, float] | None:
    """The scale and offset of a straight-line calibration of the values, as for signed 16 bits."""
    notes = tiff.imagej_metadata or {}
    if notes.get("cf") != 0:  # ImageJ's number for a straight line
        return None
    return float(notes.get("c1", 1)), float(notes.get("c0", 0))
