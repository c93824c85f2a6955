"""Which images a batch holds, and what each one's folder is called."""

import contextlib
import glob
import hashlib
import itertools
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache
from pathlib import Path

from mppkit.errors import InputError
from mppkit.image.fits import COMPRESSED
from mppkit.image.opening import IMAGE_SUFFIXES
from mppkit.image.zarrs import images_of, is_zarr
from mppkit.observations.reading import TABLE_SUFFIXES
from mppkit.runs.store import CATALOGUE, SUMMARY, Store

LONGEST_NAME = 200


def is_batch(sources: Sequence[str | Path]) -> bool:
    """Whether these are several files, a folder, a pattern or a plate, however many images they hold."""
    return len(sources) > 1 or any(
        _is_folder(Path(one)) or _is_pattern(one) or len(_images_within(Path(one))) > 1 for one in sources
    )


def _images_within(path: Path) -> list[Path]:
    """A plate's fields. What cannot be read stays as it is, to fail alone when its turn comes."""
    with contextlib.suppress(InputError):
        inner = images_of(path) if is_zarr(path) else []
        if len(inner) > 1:
            return inner
    return [path]


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not is_zarr(path)


def _is_pattern(source: str | Path) -> bool:
    return any(sign in str(source) for sign in "*?[") and not os.path.exists(source)


def images_in(sources: Iterable[str | Path], tables: bool = False) -> list[Path]:
    """Every file that is named, and the images (and `tables`) in each folder or pattern, each once."""
    found: dict[Path, None] = {}
    written = cache(lambda folder: Store(folder).written())
    for source in sources:
        if _is_pattern(source):
            matches = [Path(match) for match in glob.glob(os.path.expanduser(source), recursive=True)]
            paths = [path for match in matches for path in _listing(match)]
        elif _is_folder(Path(source)):
            paths = _listing(Path(source))
        else:
            found[Path(os.path.abspath(source))] = None
            continue
        images = sorted(path for path in paths if _is_image(path, written, tables))
        if not images:
            hint = f"; for its subfolders, give '{Path(source, '**')}'" if any(map(_is_folder, paths)) else ""
            raise InputError(f"{source}: no images found{hint}")
        found |= dict.fromkeys(Path(os.path.abspath(path)) for path in images)
    return list(dict.fromkeys(image for path in found for image in _images_within(path)))


def _listing(path: Path) -> list[Path]:
    try:
        return list(path.iterdir()) if _is_folder(path) else [path]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _is_image(path: Path, written: Callable[[Path], Container[str]], tables: bool) -> bool:
    """Whether a batch takes this entry of a folder. It skips hidden files, and what a run wrote."""
    if path.name.startswith("."):
        return False
    if path.is_dir():
        return is_zarr(path) and not is_zarr(path.parent)
    suffixes = (*IMAGE_SUFFIXES, *TABLE_SUFFIXES) if tables else IMAGE_SUFFIXES
    return path.name.lower().endswith(suffixes) and path.name not in written(path.parent)


def folder_names(images: Sequence[Path]) -> list[str]:
    """Name each image's folder by its stem. Names that clash add their folders, extension, or a hash."""
    names = list(map(_stem, images))
    for longer in _with_folders, _with_extension, _with_hash:
        counts = Counter(map(_folded, [SUMMARY, CATALOGUE, "", ".", "..", *names]))
        clashing = [k for k, name in enumerate(names) if counts[_folded(name)] > 1 or _is_too_long(name)]
        root = Path(os.path.commonpath([images[k].parent for k in clashing] or [Path()]))
        for k in clashing:
            names[k] = longer(images[k].relative_to(root))
    return names


def _stem(path: Path) -> str:
    """The file's name without its extensions. A field of a plate is named after its well."""
    zarr_folders = list(itertools.takewhile(is_zarr, [path, *path.parents]))
    within_plate = reversed(zarr_folders[:-1])
    unpacked = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
    return "_".join(folder.stem for folder in within_plate) or unpacked.stem


def _folded(name: str) -> str:
    """The form in which the file systems of Windows and macOS compare names."""
    return unicodedata.normalize("NFC", name).casefold().rstrip(". ")


def _is_too_long(name: str) -> bool:
    return len(os.fsencode(name)) > LONGEST_NAME


def _with_folders(path: Path) -> str:
    return "_".join([*path.parent.parts, path.stem])


def _with_extension(path: Path) -> str:
    return f"{_with_folders(path)}_{path.suffix[1:]}"


def _with_hash(path: Path) -> str:
    return f"{path.stem[:40]}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
