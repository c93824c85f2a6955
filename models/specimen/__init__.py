"""The part of a picture that is specimen, without what a scanner, a program or a faulty sensor added."""

import dataclasses
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

import mppkit as mpp
from mppkit.image import fill_invalid
from mppkit.models.specimen.field import round_or_turned_field
from mppkit.models.specimen.margins import Box, within_margins
from mppkit.models.specimen.overlays import burnt_in, is_grainy
from mppkit.models.specimen.sensor import sensor_faults

Extent = Literal["auto", "all"]
"""`auto` leaves out what is not specimen."""


class Specimen(NamedTuple):
    """The rectangle of a picture that holds its specimen.

    Attributes:
        image: its pixels. What is no specimen is painted over and, unless it is tiny, not `valid`.
        box: its rows and columns in the picture.
        left_out: what was found and removed, in words.
        stretch: the picture's values that are now 0 and 1.
    """

    image: mpp.Image
    box: Box
    left_out: tuple[str, ...] = ()
    stretch: tuple[float, float] = 0.0, 1.0

    @property
    def corner(self) -> np.ndarray:
        """The x and y of its first pixel in the picture."""
        return np.array([span.start for span in self.box[::-1]])

    def bounds(self, scene: mpp.SceneView) -> tuple[float, float, float, float]:
        """Its left, right, top and bottom edges in the scene."""
        left, top = (scene.image_bounds or scene.bounds)[::2]
        rows, columns = self.box
        return left + columns.start, left + columns.stop, top + rows.start, top + rows.stop

    def window(self, scene: mpp.SceneView) -> tuple[float, ...]:
        """The scene's bounds, less the margins. A mosaic's tiles cannot know those of the whole."""
        if scene.image_bounds != scene.bounds and scene.require_image().typical:
            return scene.bounds
        edges = []
        sides = zip(self.bounds(scene), scene.image_bounds or (), scene.bounds, (max, min) * 2, strict=True)
        for own, of_image, of_window, inner in sides:
            has_margin = own != of_image
            edges.append(inner(own, of_window) if has_margin else of_window)
        return tuple(edges)

    def in_picture(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Pad a map of the specimen with zeros, to the shape of the whole picture."""
        margins = [(span.start, side - span.stop) for span, side in zip(self.box, shape, strict=True)]
        return np.pad(values, margins)

    def remarks(self) -> Iterator[mpp.Remark]:
        if self.left_out:
            yield mpp.Remark("specimen", f"without {', '.join(self.left_out)}")


def specimen_of(image: mpp.Image, extent: str) -> Specimen:
    """The image's specimen if `extent` is `auto`, or else all of it."""
    found = image.derived(_find) if extent == "auto" else None
    return found or Specimen(image, _whole(image))


def _whole(image: mpp.Image) -> Box:
    return slice(0, image.shape[0]), slice(0, image.shape[1])


def _find(image: mpp.Image) -> Specimen | None:
    """None stands for the whole picture, which its own memo would otherwise keep in memory."""
    box = within_margins(image.grey)
    masks, holes = _foreign_parts(image.grey[box], holds_counts=image.stored.dtype.kind != "f")
    left_out = tuple(masks) if box == _whole(image) else ("margins", *masks)
    typical = specimen_of(image.typical, "auto") if image.typical else None
    if not left_out and not (typical and typical.left_out):
        return None
    pixels = image.pixels[box]
    stored = image.stored[box]
    if masks:
        kept = ~np.logical_or.reduce([*masks.values()])
        pixels = fill_invalid(pixels, kept)
        stored = fill_invalid(stored, kept)
    valid = None if image.valid is None else image.valid[box]
    if holes.any():
        valid = ~holes if valid is None else valid & ~holes
    low, high = typical.stretch if typical else (float(pixels.min()), float(pixels.max()))
    cleaned = dataclasses.replace(
        image,
        pixels=(pixels - low) / (high - low or 1),
        stored=stored,
        valid=valid,
        typical=typical.image if typical else None,
    )
    return Specimen(cleaned, box, left_out, (low, high))


def _foreign_parts(grey: np.ndarray, holds_counts: bool) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The masks of what to paint over, by name, and the holes: those parts that no object may lie in."""
    masks: dict[str, np.ndarray] = {}
    holes = np.zeros(grey.shape, bool)
    if not is_grainy(grey):
        return masks, holes
    field = grey
    surround = round_or_turned_field(grey)
    if surround is not None:
        masks["the field's surround"] = surround
        holes |= surround
        field = np.where(surround, np.median(grey[~surround]), grey)
    marks = burnt_in(field)
    if marks is not None:
        masks["burnt-in marks"] = marks
        holes |= marks
    faults = sensor_faults(grey, holds_counts, holes)
    if faults.any():
        masks["sensor faults"] = faults
    return masks, holes
