"""Which stacks are movies, and reading their frames."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from mppkit.errors import InputError
from mppkit.image import Raster, open_raster
from mppkit.image.raster import Region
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
        """It stands for the whole file, so it names no page."""
        return replace(self.raster(0), page=None)

    @cached_property
    def contents(self) -> Contents:
        """It reads every frame, so a damaged one is found before any work is done."""
        digest = hashlib.sha256(repr((self.count, self.first.shape)).encode())
        contrasts = {}
        for frame in range(self.count):
            raster = self.raster(frame)
            if raster.shape != self.first.shape:
                raise InputError(f"{raster.name}: page {frame} differs in size from the first; use --page")
            values, valid = raster.read()
            digest.update(values.tobytes() + (b"" if valid is None else valid.tobytes()))
            if valid is None or valid.any():
                contrasts[frame] = float(np.std(values if valid is None else values[valid], dtype=float))
        if not contrasts:
            raise InputError(f"{self.first.name}: none of its frames holds any data")
        return Contents(digest.hexdigest(), contrasts)


def opened_whole(
    model: Model, source: Any, page: int | None = None, channel: int | None = None
) -> Frames | Opened:
    """Like `opened`. For a model that samples, pages that are no volume are a movie."""
    if isinstance(source, Frames):
        return source
    try:
        return opened(model, source, page, channel)
    except Unchosen as error:
        if error.what != "page" or model.solver.mode != "samples" or len(model.observations) > 1:
            raise
        return _frames(source, channel, model.dimensions, error.count)


def _frames(source: Any, channel: int | None, dimensions: int | None, pages: int) -> Frames:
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


def _page(source: Any, channel: int | None, dimensions: int, frame: int) -> Raster:
    return open_raster(source, frame, channel, dimensions)


def _plane(stack: Raster, first: Raster, frame: int) -> Raster:
    def decode(*region: slice) -> Region:
        values, valid = stack.decode(slice(frame, frame + 1), *region)
        return values[0], None if valid is None else valid[0]

    return replace(first, decode=decode, page=frame)
