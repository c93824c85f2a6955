"""Ground truth: finding its files, reading them, and telling what their values mean."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from mppkit.errors import InputError
from mppkit.image import open_raster
from mppkit.image.bands import is_grey
from mppkit.image.opening import IMAGE_SUFFIXES
from mppkit.scoring.positions import TABLE_SUFFIXES, Truth

AnyImage = TypeVar("AnyImage")
LOSSY_SUFFIXES = (".jpg", ".jpeg")

TRUTH_ENDING = re.compile(r"[-_. ](masks?|truth|labels?|gt)$", re.IGNORECASE)


def files_in(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    """The folder's visible files of the given kinds, in order."""
    if not folder.is_dir():
        raise InputError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
    visible = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return sorted(path for path in visible if path.name.lower().endswith(suffixes))


def find_truths(
    names: Iterable[str], folder: Path, beside_images: bool = False, positions: bool = False
) -> dict[str, Path]:
    """The truth file of each image name: NAME.mat or NAME_mask (or _truth, _labels, _gt), else NAME itself.

    In a folder that holds the images too, a file called NAME is the image and not its truth. A table
    NAME.csv comes last or, with `positions`, before an image called NAME.
    """
    marked = defaultdict(list)
    plain = defaultdict(list)
    for path in files_in(folder, (*IMAGE_SUFFIXES, ".mat")):
        if TRUTH_ENDING.search(path.stem) or path.suffix.lower() == ".mat":
            marked[TRUTH_ENDING.sub("", path.stem)].append(path)
        elif not beside_images:
            plain[path.stem].append(path)
    tables = defaultdict(list)
    for path in files_in(folder, TABLE_SUFFIXES):
        tables[TRUTH_ENDING.sub("", path.stem)].append(path)
    found = {}
    for name in names:
        if positions:
            paths = marked[name] or tables[name] or plain[name]
        else:
            paths = marked[name] or plain[name] or tables[name]
        if not paths:
            raise InputError(
                f"{folder}: has no truth for {name}, such as {name}_mask.png, {name}.mat or {name}.csv"
            )
        if len(paths) > 1:
            raise InputError(f"{folder}: {paths[0].name} and {paths[1].name} both look like truth for {name}")
        found[name] = paths[0]
    return found


def labelled_images(
    images: str | Path | Sequence[AnyImage], truth: str | Path | Sequence[Truth] | None = None
) -> list[tuple[AnyImage | Path, Truth]]:
    """Each image with its truth, from lists or folders. Without `truth`, it lies beside the images."""
    sources: Sequence[AnyImage | Path]
    if isinstance(images, str | os.PathLike):
        folder = Path(images)
        sources = [path for path in files_in(folder) if not TRUTH_ENDING.search(path.stem)]
        if truth is None:
            truth = folder
    else:
        sources = images
    if isinstance(truth, str | os.PathLike):
        paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
        if len(paths) < len(sources):
            raise InputError("a folder of truths needs images that are files; give a list of truths")
        beside = any(path.resolve().parent == Path(truth).resolve() for path in paths)
        found = find_truths([path.stem for path in paths], Path(truth), beside)
        truth = [found[path.stem] for path in paths]
    if truth is None or len(truth) != len(sources):
        raise InputError(f"{len(sources)} images need as many truths, or a folder of them")
    return list(zip(sources, truth, strict=True))


def read_truth(source: Truth, dimensions: int | None = 2) -> list[np.ndarray]:
    """One array per annotator, from an image file, a BSDS500 .mat file, an array or a list of them."""
    if isinstance(source, list | tuple):
        return [plane for item in source for plane in read_truth(item, dimensions)]
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and path.suffix.lower() == ".mat":
        return _read_bsds(path)
    raster = open_raster(source, dimensions=dimensions)
    values, valid = raster.read()
    if valid is not None:
        values = np.where(valid[..., None], values, 0)

    if path and path.suffix.lower() in LOSSY_SUFFIXES:
        plane = _clean_mask(path, values.max(axis=-1))
    elif raster.palette is not None and raster.palette[0].any() and not is_grey(raster.palette):
        plane = _number_colours(values + np.uint32(1))  # an encoder may have given 0 to any colour
    elif (values == values[..., :1]).all():
        plane = values[..., 0]
    else:
        plane = _number_colours(values)
    return [plane if valid is None else _on_transparency(plane, valid)]


def as_lines(plane: np.ndarray) -> np.ndarray:
    """The lines of a two-valued mask: the rarer value, so that black on white works too."""
    low, high = plane.min(), plane.max()
    lines = plane != low
    if (plane[lines] != high).any():
        raise InputError("the truth for lines must be a mask of two values, but this has more")
    return lines if lines.mean() <= 0.5 else ~lines


def as_instances(plane: np.ndarray) -> np.ndarray:
    """A label image as it is; a two-valued mask with a label for each connected piece."""
    from skimage.measure import label

    values, numbered = np.unique(plane, return_inverse=True)
    numbered = np.where(plane == 0, 0, numbered.reshape(plane.shape) + 1)
    if len(values) <= 2:
        background = values[0] if len(values) == 2 else 0
        return label(plane != background)
    if label(numbered).max() > 5 * len(values):
        raise InputError("the truth is not a label image: each of its values is scattered in many pieces")
    if 0 not in values:
        raise InputError("the truth has no background, which must be 0 in a label image")
    return numbered


def _read_bsds(path: Path) -> list[np.ndarray]:
    from scipy.io import loadmat

    try:
        return [np.asarray(entry["Boundaries"][0, 0]) for entry in loadmat(path)["groundTruth"][0]]
    except Exception as error:  # loadmat raises every kind of exception on damaged files.
        raise InputError(f"{path}: cannot read this as BSDS500 ground truth ({error})") from None


def _number_colours(values: np.ndarray) -> np.ndarray:
    """A number for each colour; 0 for black if there is any, else for the commonest colour."""
    packed = np.ascontiguousarray(values).view(f"V{values.shape[-1] * values.itemsize}")[..., 0]
    _, numbers, counts = np.unique(packed, return_inverse=True, return_counts=True)
    numbers = numbers.reshape(packed.shape) + 1
    is_background = ~values.any(axis=-1)
    if not is_background.any():
        is_background = numbers == counts.argmax() + 1
    return np.where(is_background, 0, numbers)


def _clean_mask(path: Path, plane: np.ndarray) -> np.ndarray:
    """A mask without the ripples of lossy compression."""
    if np.mean((plane > 64) & (plane < 192)) > 0.02:
        raise InputError(f"{path}: not a black and white mask, the only truth that a JPEG file can hold")
    return plane > 127


def _on_transparency(plane: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Transparent pixels are background. Strokes of one colour, even black, are what was drawn."""
    drawn = plane[valid]
    has_one_colour = (drawn == drawn[:1]).all()
    return valid if has_one_colour else np.where(valid, plane, 0)
