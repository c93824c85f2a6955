"""What a GeoTIFF's tags and the files beside an image say of it: where it lies, and what its numbers mean."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from mppkit.errors import InputError
from mppkit.image import crs
from mppkit.image.calibration import Calibration, Tags

MOST_BYTES = 2**24


class Notes(NamedTuple):
    """The fields of a `Raster` that are so named, and the stored values that mean no data."""

    calibration: Calibration = Calibration()
    packing: tuple[float, float] = (1.0, 0.0)
    nodata: tuple[float, ...] = ()
    files: tuple[Path, ...] = ()


def read_notes(
    path: Path, bands: int, band: int | None, tags: Tags = (), own: Calibration | None = None
) -> Notes:
    """Gather what is said of an image, in the file and beside it.

    As in GDAL, an .aux.xml overrides the file's `tags` or its `own` place, and those override a world file.
    """
    if band is None or not 0 <= band < bands:
        band = 0
    notes = _read_by_gdal(tags, bands, band) if tags else Notes()
    tagged = notes.calibration
    if aux := beside(path, f"{path.suffix[1:]}.aux.xml".lstrip(".")):
        notes = _read_by_gdal(tags, bands, band, _well_formed(aux))._replace(files=(aux,))
    if own:  # It is from GDAL, and so allows for the .aux.xml already.
        notes = notes._replace(calibration=own)
    elif tagged.on_a_map and notes.calibration == tagged:
        geotags = tuple(tag for tag in tags if tag[0] in crs.GEOTAGS)
        notes = notes._replace(calibration=replace(tagged, geotags=geotags))
    return _with_world_file(notes, path)


def _read_by_gdal(tags: Tags, bands: int, band: int, aux: str = "") -> Notes:
    with crs.stand_in(tags, bands, aux) as dataset:
        packing = dataset.scales[band], dataset.offsets[band]
        nodata = dataset.nodatavals[band]
        return Notes(crs.place_of(dataset), packing, () if nodata is None else (nodata,))


def _with_world_file(notes: Notes, path: Path) -> Notes:
    """Take a missing transform from a world file, and a missing coordinate system from a .prj file."""
    own = notes.calibration
    suffix = path.suffix[1:].lower()
    world_suffixes = f"{suffix[:1]}{suffix[-1:]}w", f"{suffix}w", "wld"  # such as tfw, tifw and wld
    world = None if own.on_a_map else beside(path, *world_suffixes)
    transform = _read_world(world) if world else own.transform
    projection = None if own.crs else beside(path, "prj")
    if transform is None or not (world or projection):
        return notes
    system = _text(projection).strip() if projection else own.crs
    files = [file for file in (world, *notes.files, projection) if file]
    placed = Calibration.of_map(transform, system, crs.unit_of(system))
    return notes._replace(calibration=placed, files=tuple(files))


def beside(path: Path, *suffixes: str) -> Path | None:
    """The first file that has this one's stem and one of the suffixes, in lower or upper case."""
    for suffix in suffixes:
        for spelling in suffix, suffix.upper():
            other = path.with_name(f"{path.stem}.{spelling}")
            if other.is_file():
                return other
    return None


def _text(path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: a file beside an image may have at most {MOST_BYTES:,} bytes")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: should be UTF-8 text") from None


def _well_formed(path: Path) -> str:
    """Read an XML file and check it, since GDAL would ignore a damaged one without a word."""
    text = _text(path)
    try:
        ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: cannot read this as GDAL's notes on the image ({error})") from None
    return text


def _read_world(path: Path) -> tuple[float, ...] | None:
    """Read a world file, which places the first pixel's centre. GDAL ignores one with a byte order mark."""
    words = _text(path).replace(",", ".").split()
    try:
        a, d, b, e, x, y = map(float, words[:6])
        return Calibration.of_map((a, b, x - (a + b) / 2, d, e, y - (d + e) / 2)).transform
    except ValueError:
        raise InputError(f"{path}: a world file holds six numbers, which give the pixels an area") from None
