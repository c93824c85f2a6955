"""Frames that are laid one below another as one image, so that they share the work of a run.

The pixels between them are missing and outside the window, and so many that no frame feels the next.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from mppkit.engine.tiles import range_of_influence
from mppkit.image import Image, Raster
from mppkit.image.raster import Region
from mppkit.image.stretched import read_region
from mppkit.observations import Smooth, traits
from mppkit.observations.backgrounds import Background
from mppkit.scale.mosaic.locality import why_not_stationary
from mppkit.scene import Model, Scene
from mppkit.space import Window

KNOTS_BETWEEN = 2  # a spline can then jump from one frame's background to the next


def suits_sheets(model: Model, frame: Scene) -> bool:
    """Whether the model means the same wherever a frame lies. `frame` is its scene on one."""
    signal = frame.model.signal
    if signal is None or frame.dimensions < 2 or model.derived or why_not_stationary(model):
        return False
    if signal.combine != "sum" or not signal.has_bumps(frame) or frame.reach == math.inf:
        return False
    if isinstance(signal.background, Background) and not isinstance(signal.background, Smooth):
        return False
    return signal.same_everywhere or traits.moves_with_object(frame, *signal.as_python(frame))


class Sheet(NamedTuple):
    """Frames of this `shape` lie `step` pixels apart along y, each within a `border` for a margin."""

    shape: tuple[int, ...]
    border: int
    step: int

    @classmethod
    def of(cls, scene: Scene, shape: tuple[int, ...], margin: float) -> Self:
        """With room for the reach and the background that the scene's signal has."""
        signal: Any = scene.model.signal
        border, height = math.ceil(margin), shape[-2]
        gap = 2 * border + range_of_influence(signal, scene) / 2
        if isinstance(signal.background, Smooth):
            gap = max(gap, KNOTS_BETWEEN * _spacing(signal.background, shape)[1])
        return cls(shape, border, height + math.ceil(gap))

    def slices(self, slot: int) -> tuple[slice, ...]:
        """Where the pixels of the frame in this slot lie."""
        starts = [self.border] * len(self.shape)
        starts[-2] += slot * self.step
        return tuple(slice(start, start + size) for start, size in zip(starts, self.shape, strict=True))

    def _laid(self, arrays: Sequence[np.ndarray], between: float) -> np.ndarray:
        size = [span.stop + self.border for span in self.slices(len(arrays) - 1)]
        laid = np.full((*size, *arrays[0].shape[len(size) :]), between, arrays[0].dtype)
        for slot, array in enumerate(arrays):
            laid[self.slices(slot)] = array
        return laid

    def scene(self, model: Model, frames: Sequence[Image]) -> Scene:
        """Of a model for one frame, on them all."""
        signal: Any = model.signal
        changes: dict[str, Any] = {
            name: self._laid([np.broadcast_to(values, self.shape).astype(float)] * len(frames), np.nan)
            for name, values in signal.given_maps().items()
        }
        if isinstance(signal.background, Smooth):
            changes["background"] = signal.background.replace(spacing=_spacing(signal.background, self.shape))
        on_sheet = signal.replace(margin=0.0, **changes)
        image = self._image(frames)
        inside = np.arange(image.shape[-2]) % self.step < self.shape[-2] + 2 * self.border
        window = Window(mask=np.broadcast_to(inside[:, None], image.shape).copy())
        energy = [on_sheet if term is signal else term for term in model.energy]
        return Scene(model.replace(energy=energy, window=window), image)

    def _image(self, frames: Sequence[Image]) -> Image:
        regions = [frame.as_raster().read() for frame in frames]
        values = self._laid([own for own, _ in regions], 0)
        valid = self._laid([np.ones(self.shape, bool) if own is None else own for _, own in regions], False)

        def decode(*region: slice) -> Region:
            return values[region], valid[region]

        raster: Raster = replace(frames[0].as_raster(), shape=valid.shape, decode=decode)
        return read_region(raster)

    def slots(self, objects: Any) -> np.ndarray:
        """That of each row of a table."""
        middle = self.border + (self.shape[-2] - 1) / 2
        return np.rint((np.asarray(objects["y"]) - middle) / self.step).astype(int)

    def by_frame(self, objects: Any, count: int) -> list[Any]:
        """The rows of a table that lie in each of the first slots, in the coordinates of its frame."""
        slots, moved = self.slots(objects), objects.copy()
        for axis in "xyz"[: len(self.shape)]:
            moved[axis] -= self.border + (slots * self.step if axis == "y" else 0)
        order = np.argsort(slots, kind="stable")
        in_order, ends = moved.take(order), slots[order].searchsorted(np.arange(count + 1))
        return [in_order[start:stop] for start, stop in pairwise(ends.tolist())]


def _spacing(background: Smooth, shape: tuple[int, ...]) -> list[float]:
    """That of its knots in a frame by itself, along x, y and z."""
    sides = np.array(shape[::-1])
    return (sides / np.ceil(sides / background.spacing)).tolist()
