"""Frames that are laid one below another as one image, so that they share the work of a run.

The pixels between them are missing and outside the window, and so many that no frame feels the next.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mppkit.engine.tiles import range_of_influence
from mppkit.image import Image
from mppkit.image.raster import Region, cut_region
from mppkit.image.stretched import read_region
from mppkit.observations import Smooth, traits
from mppkit.observations.backgrounds import Background
from mppkit.observations.signal_functions import as_python
from mppkit.observations.signal_traits import given_maps
from mppkit.scale.mosaic.layout import Table
from mppkit.scale.mosaic.locality import why_not_stationary
from mppkit.scene import Model, Scene
from mppkit.space import Window

KNOTS_BETWEEN = 2  # a spline can then jump from one frame's background to the next


def suits_montages(model: Model, frame: Scene) -> bool:
    """Whether the model means the same wherever a frame lies. `frame` is its scene on one."""
    signal = frame.model.signal
    if signal is None or frame.dimensions < 2 or model.derived or why_not_stationary(model):
        return False
    if signal.combine != "sum" or not signal.has_bumps(frame) or frame.reach == math.inf:
        return False
    if isinstance(signal.background, Background) and not isinstance(signal.background, Smooth):
        return False
    return signal.same_everywhere or traits.moves_with_object(frame, *as_python(signal, frame))


class Montage(NamedTuple):
    """A layout of frames as one image.

    Attributes:
        shape: the shape of one frame.
        border: the pixels round each frame in which objects may lie too, for the signal's margin.
        step: the distance along y from one frame to the next.
    """

    shape: tuple[int, ...]
    border: int
    step: int

    @classmethod
    def of(cls, scene: Scene, shape: tuple[int, ...], margin: float) -> Self:
        """Lay out frames with gaps that suit the reach and the background of the scene's signal."""
        signal = scene.model.signal
        assert signal
        border = math.ceil(margin)
        gap = 2 * border + range_of_influence(signal, scene) / 2
        if isinstance(signal.background, Smooth):
            gap = max(gap, KNOTS_BETWEEN * _spacing(signal.background, shape)[1])
        return cls(shape, border, shape[-2] + math.ceil(gap))

    def slices(self, slot: int) -> tuple[slice, ...]:
        """Where the pixels of the frame in this slot lie."""
        starts = [self.border] * len(self.shape)
        starts[-2] += slot * self.step
        return tuple(slice(start, start + size) for start, size in zip(starts, self.shape, strict=True))

    def _laid(self, arrays: Sequence[np.ndarray], between: float) -> np.ndarray:
        """Put an array for each frame in its slot, with the value `between` everywhere else."""
        size = [span.stop + self.border for span in self.slices(len(arrays) - 1)]
        laid = np.full((*size, *arrays[0].shape[len(size) :]), between, arrays[0].dtype)
        for slot, array in enumerate(arrays):
            laid[self.slices(slot)] = array
        return laid

    def scene(self, model: Model, frames: Sequence[Image]) -> Scene:
        """The scene of a model for one frame, on a montage of these frames."""
        signal = model.signal
        assert signal
        changes: dict[str, Any] = {
            name: self._laid([np.broadcast_to(values, self.shape).astype(float)] * len(frames), np.nan)
            for name, values in given_maps(signal).items()
        }
        if isinstance(signal.background, Smooth):
            changes["background"] = signal.background.replace(spacing=_spacing(signal.background, self.shape))
        on_montage = signal.replace(margin=0.0, **changes)
        image = self._image(frames)
        inside = np.arange(image.shape[-2]) % self.step < self.shape[-2] + 2 * self.border
        window = Window(mask=np.broadcast_to(inside[:, None], image.shape).copy())
        energy = [on_montage if term is signal else term for term in model.energy]
        return Scene(model.replace(energy=energy, window=window), image)

    def _image(self, frames: Sequence[Image]) -> Image:
        regions = [frame.as_raster().read() for frame in frames]
        values = self._laid([own for own, _ in regions], 0)
        valid = self._laid([np.ones(self.shape, bool) if own is None else own for _, own in regions], False)

        def decode(*region: slice) -> Region:
            return cut_region(values, valid, region)

        return read_region(replace(frames[0].as_raster(), shape=valid.shape, decode=decode))

    def slots(self, objects: np.ndarray | pd.DataFrame) -> np.ndarray:
        """The slot in which each row of a table lies."""
        middle = self.border + (self.shape[-2] - 1) / 2
        return np.rint((np.asarray(objects["y"]) - middle) / self.step).astype(int)

    def by_frame(self, objects: Table, count: int) -> list[Table]:
        """The rows of a table that lie in each of the first slots, in the coordinates of its frame."""
        slots = self.slots(objects)
        moved = objects.copy()
        for axis in "xyz"[: len(self.shape)]:
            moved[axis] -= self.border + (slots * self.step if axis == "y" else 0)
        order = np.argsort(slots, kind="stable")
        in_order = moved.take(order)
        ends = slots[order].searchsorted(np.arange(count + 1))
        return [in_order[start:stop] for start, stop in pairwise(ends.tolist())]


def _spacing(background: Smooth, shape: tuple[int, ...]) -> list[float]:
    """The spacing of the background's knots in a frame by itself, along x, y and z."""
    sides = np.array(shape[::-1])
    return (sides / np.ceil(sides / background.spacing)).tolist()
