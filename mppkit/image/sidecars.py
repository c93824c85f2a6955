"""The files beside an image that put it on a map: a world file, a .prj and GDAL's .aux.xml."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from mppkit.errors import InputError
from mppkit.image.calibration import Calibration
from mppkit.image.crs import unit_of
from mppkit.image.raster import Raster

MOST_BYTES = 2**24


def with_sidecars(raster: Raster, path: Path) -> Raster:
    """They supply what the image does not say itself."""
    own, kind = raster.calibration, path.suffix[1:].lower()
    if own.on_a_map and (own.crs or own.transform is None):
        return raster
    world = _beside(path, f"{kind[:1]}{kind[-1:]}w", f"{kind}w", "wld")
    notes = _beside(path, f"{path.suffix[1:]}.aux.xml".lstrip("."))
    noted, crs = _read_notes(notes) if notes else (None, "")
    if (transform := own.transform or noted or (_read_world(world) if world else None)) is None:
        return raster
    if projection := None if crs else _beside(path, "prj"):
        crs = _text(projection).strip()
    placed = Calibration.of_map(transform, crs, own.unit if own.on_a_map and not crs else unit_of(crs))
    files = tuple(filter(None, [world, notes, projection]))
    return replace(raster, calibration=replace(placed, geotags=() if crs else own.geotags), files=files)


def _beside(path: Path, *suffixes: str) -> Path | None:
    names = (f"{path.stem}.{spelt}" for suffix in suffixes for spelt in (suffix, suffix.upper()))
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def _text(path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: a file beside an image may have at most {MOST_BYTES:,} bytes")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: should be UTF-8 text") from None


def _read_world(path: Path) -> tuple[float, ...] | None:
    """A world file gives the centre of the first pixel."""
    words = _text(path).replace(",", ".").split()
    try:
        a, d, b, e, x, y = map(float, words)
        return Calibration.of_map((a, b, x - (a + b) / 2, d, e, y - (d + e) / 2)).transform
    except ValueError:
        raise InputError(f"{path}: a world file holds six numbers, which give the pixels an area") from None


def _read_notes(path: Path) -> tuple[tuple[float, ...] | None, str]:
    text = _text(path)
    try:
        root = ElementTree.fromstring(text)
        numbers = [float(word) for word in root.findtext("GeoTransform", "").replace(",", " ").split()]
        transform = tuple(numbers[i] for i in (1, 2, 0, 4, 5, 3)) if numbers else None
    except (ElementTree.ParseError, ValueError, IndexError) as error:
        raise InputError(f"{path}: cannot read this as GDAL's notes on the image ({error})") from None
    return transform, root.findtext("SRS", "").strip()
