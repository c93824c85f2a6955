"""The files beside an image that say where it lies and has data: a world file, .prj, .aux.xml and .msk."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from mppkit.errors import InputError
from mppkit.image.bands import with_band
from mppkit.image.calibration import Calibration
from mppkit.image.crs import unit_of
from mppkit.image.raster import Raster, Region, both, decoding
from mppkit.image.stacks import Choice

MOST_BYTES = 2**24


class _Notes(NamedTuple):
    """What GDAL keeps beside a file that has no room for it."""

    path: Path | None = None
    transform: tuple[float, ...] | None = None
    crs: str = ""
    nodata: tuple[float, ...] = ()


def with_sidecars(raster: Raster, path: Path) -> Raster:
    """They supply what the image does not say itself."""
    notes = _read_notes(path)
    return _placed(_with_gaps(raster, path, notes), path, notes)


def _with_gaps(raster: Raster, path: Path, notes: _Notes) -> Raster:
    if notes.path and notes.nodata:
        raster = replace(with_band(raster, None, nodata=notes.nodata), files=(*raster.files, notes.path))
    if (mask_path := _beside(path, f"{path.suffix[1:]}.msk".lstrip("."))) is None:
        return raster
    from mppkit.image.tiff import open_tiff

    with decoding(str(mask_path)):
        mask = open_tiff(mask_path, Choice())[0]
    if mask.shape != raster.shape:
        raise InputError(f"{mask_path}: has another size than the image that it masks")

    def decode(*region: slice) -> Region:
        values, valid = raster.decode(*region)
        return values, both(valid, mask.read(*region)[0][..., 0] > 0)

    return replace(raster, decode=decode, files=(*raster.files, mask_path))


def _placed(raster: Raster, path: Path, notes: _Notes) -> Raster:
    own, kind, crs = raster.calibration, path.suffix[1:].lower(), notes.crs
    if own.on_a_map and (own.crs or own.transform is None):
        return raster
    world = _beside(path, f"{kind[:1]}{kind[-1:]}w", f"{kind}w", "wld")
    if (transform := own.transform or notes.transform or (_read_world(world) if world else None)) is None:
        return raster
    if projection := None if crs else _beside(path, "prj"):
        crs = _text(projection).strip()
    placed = Calibration.of_map(transform, crs, own.unit if own.on_a_map and not crs else unit_of(crs))
    files = tuple(dict.fromkeys(filter(None, [*raster.files, world, notes.path, projection])))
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


def _read_notes(image: Path) -> _Notes:
    if (path := _beside(image, f"{image.suffix[1:]}.aux.xml".lstrip("."))) is None:
        return _Notes()
    text = _text(path)
    try:
        root = ElementTree.fromstring(text)
        numbers = [float(word) for word in root.findtext("GeoTransform", "").replace(",", " ").split()]
        transform = tuple(numbers[i] for i in (1, 2, 0, 4, 5, 3)) if numbers else None
        nodata = {float(value.text or "") for value in root.findall("PAMRasterBand/NoDataValue")}
    except (ElementTree.ParseError, ValueError, IndexError) as error:
        raise InputError(f"{path}: cannot read this as GDAL's notes on the image ({error})") from None
    return _Notes(path, transform, root.findtext("SRS", "").strip(), tuple(nodata))
