"""Which stacks are movies, and reading their frames."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mppkit.errors import InputError
from mppkit.image import Raster, open_raster
from mppkit.image.raster import Region, cut_region, region_bytes
from mppkit.image.stacks import Unchosen
from mppkit.scene import Model
from mppkit.scene.sources import Opened, opened


class Contents(NamedTuple):
    """A hash of a movie's content, and the sd of the values of each frame that is not wholly missing."""

    digest: str
    contrasts: dict[int, float]


@dataclass(frozen=True, eq=False)
class Frames:
    """A movie of `count` frames, of which `raster` opens one."""

    count: int
    raster: Callable[[int], Raster]

    @cached_property
    def first(self) -> Raster:
        """The first frame. It stands for the whole file, so it names no page."""
        return replace(self.raster(0), page=None)

    @cached_property
    def contents(self) -> Contents:
        """Read every frame once, so that a damaged one is found before any work is done."""
        digest = hashlib.sha256(repr((self.count, self.first.shape)).encode())
        contrasts = {}
        for frame in range(self.count):
            raster = self.raster(frame)
            if raster.shape != self.first.shape:
                raise InputError(f"{raster.name}: page {frame} differs in size from the first; use --page")
            values, valid = raster.read()
            digest.update(region_bytes(values, valid))
            if valid is None or valid.any():
                contrasts[frame] = float(np.std(values if valid is None else values[valid], dtype=float))
        if not contrasts:
            raise InputError(f"{self.first.name}: none of its frames holds any data")
        return Contents(digest.hexdigest(), contrasts)


def opened_whole(
    model: Model, source: object, page: int | None = None, channel: int | None = None
) -> Frames | Opened:
    """Open a source as `opened` does. For a model that samples, pages that are no volume are a movie."""
    if isinstance(source, Frames):
        return source
    try:
        return opened(model, source, page, channel)
    except Unchosen as error:
        if error.what != "page" or model.solver.mode != "samples" or len(model.observations) > 1:
            raise
        return _frames(source, channel, model.dimensions, error.count)


def _frames(source: object, channel: int | None, dimensions: int | None, pages: int) -> Frames:
    """A stack with both time and z is a movie of volumes, unless the model asks for planes."""
    try:
        stack = open_raster(source, None, channel, 3)
    except InputError as error:
        if dimensions is None and isinstance(error, Unchosen) and error.what == "page":
            return Frames(error.count, partial(_page, source, channel, 3))
    else:
        if dimensions in (None, 2) and stack.shape[0] == pages:
            # Opening a file anew for each page would take a time that grows with the square of their number.
            return Frames(pages, partial(_plane, stack, open_raster(source, 0, channel, 2)))
    return Frames(pages, partial(_page, source, channel, dimensions or 2))


def _page(source: object, channel: int | None, dimensions: int, frame: int) -> Raster:
    return open_raster(source, frame, channel, dimensions)


def _plane(stack: Raster, first: Raster, frame: int) -> Raster:
    """One plane of a stack that is already open, described like the first."""

    def decode(*region: slice) -> Region:
        values, valid = stack.decode(slice(frame, frame + 1), *region)
        return cut_region(values, valid, 0)

    return replace(first, decode=decode, page=frame)
