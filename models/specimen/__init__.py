"""The part of a picture that is specimen, without what a scanner, a program or a faulty sensor added."""

import dataclasses
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.image import fill_invalid
from mppkit.models.specimen.field import round_or_turned_field
from mppkit.models.specimen.margins import Box, within_margins
from mppkit.models.specimen.marks import burnt_in, is_grainy, sensor_faults

Extent = Literal["auto", "all"]
"""`auto` leaves out what is not specimen."""


class Specimen(NamedTuple):
    """A rectangle of the picture. What is no specimen is painted over and, unless tiny, not `valid`."""

    image: mpp.Image
    box: Box
    left_out: tuple[str, ...] = ()
    stretch: tuple[float, float] = 0.0, 1.0  # the picture's values that are now 0 and 1

    @property
    def corner(self) -> np.ndarray:
        """The x and y of its first pixel in the picture."""
        return np.array([span.start for span in self.box[::-1]])

    def bounds(self, scene: mpp.SceneView) -> tuple[float, float, float, float]:
        """Its left, right, top and bottom edges in the scene."""
        (left, top), (rows, columns) = (scene.image_bounds or scene.bounds)[::2], self.box
        return left + columns.start, left + columns.stop, top + rows.start, top + rows.stop

    def window(self, scene: mpp.SceneView) -> tuple[float, ...]:
        """The scene's bounds, less the margins. A mosaic's tiles cannot know those of the whole."""
        if scene.image_bounds != scene.bounds and scene.require_image().typical:
            return scene.bounds
        pairs = zip(self.bounds(scene), scene.image_bounds or (), scene.bounds, (max, min) * 2, strict=True)
        return tuple(whole if own == edge else inner(own, whole) for own, edge, whole, inner in pairs)

    def in_picture(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """A map of the specimen as one of the picture, with zeros round it."""
        return np.pad(
            values, [(span.start, side - span.stop) for span, side in zip(self.box, shape, strict=True)]
        )

    def remarks(self) -> Iterator[mpp.Remark]:
        if self.left_out:
            yield mpp.Remark("specimen", f"without {', '.join(self.left_out)}")


def specimen_of(image: mpp.Image, extent: str) -> Specimen:
    return (image.derived(_find) if extent == "auto" else None) or Specimen(image, _whole(image))


def _whole(image: mpp.Image) -> Box:
    return slice(0, image.shape[0]), slice(0, image.shape[1])


def _find(image: mpp.Image) -> Specimen | None:
    """None for the picture itself, whose memo would otherwise keep it in memory."""
    box = within_margins(image.grey)
    grey, holes, blemishes = image.grey[box], {}, {}
    if is_grainy(grey):
        surround = round_or_turned_field(grey)
        field = grey if surround is None else np.where(surround, np.median(grey[~surround]), grey)
        holes = {"the field's surround": surround, "burnt-in marks": burnt_in(field)}
        blemishes = {"sensor faults": sensor_faults(grey, image.stored.dtype.kind != "f", *holes.values())}
    masks = {name: mask for name, mask in (holes | blemishes).items() if mask is not None}
    left_out = ("margins",) * (box != _whole(image)) + tuple(masks)
    typical = image.typical and specimen_of(image.typical, "auto")
    if not left_out and not (typical and typical.left_out):
        return None
    pixels, stored, valid = (
        image.pixels[box],
        image.stored[box],
        None if image.valid is None else image.valid[box],
    )
    if masks:
        kept = ~np.logical_or.reduce([*masks.values()])
        pixels, stored = fill_invalid(pixels, kept), fill_invalid(stored, kept)
    for name in masks.keys() & holes.keys():
        valid = ~masks[name] if valid is None else valid & ~masks[name]
    low, high = typical.stretch if typical else (float(pixels.min()), float(pixels.max()))
    changes = {"pixels": (pixels - low) / (high - low or 1), "stored": stored, "valid": valid}
    cleaned = dataclasses.replace(image, typical=typical and typical.image, **changes)  # type: ignore[arg-type]
    return Specimen(cleaned, box, left_out, (low, high))
