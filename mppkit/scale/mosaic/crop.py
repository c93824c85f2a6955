"""A model as one part of a large image sees it: in that part's coordinates, with its maps cut to size."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.image import Image
from mppkit.objects import ObjectType
from mppkit.parts import Bounds
from mppkit.scale.mosaic.layout import Box
from mppkit.scene import Model, Scene
from mppkit.space import Window

Maps = Mapping[tuple[str, int, str], np.ndarray]
"""The arrays that parts hold for each pixel, by the model's field, the part's place in it, and its key."""


def maps_of(model: Model, shape: tuple[int, int], box: Box | None = None) -> Maps:
    return {
        (group, index, key): value if box is None else value[box.slices]
        for group in ("energy", "kernels")
        for index, part in enumerate(getattr(model, group) or ())
        for key, value in part
        if isinstance(value, np.ndarray) and value.shape[:2] == shape
    }


def with_maps(model: Model, maps: Maps) -> Model:
    for (group, index, key), value in maps.items():
        parts = list(getattr(model, group))
        parts[index] = parts[index].replace(**{key: value})
        model = model.replace(**{group: parts})
    return model


def moved(objects: np.ndarray, dx: float, dy: float) -> np.ndarray:
    objects = objects.copy()
    objects["x"] += dx
    objects["y"] += dy
    return objects


def part_of(window: Window, bounds: Bounds, box: Box, crop: Box) -> Window | None:
    """What a window with these bounds has in a box, in the coordinates of a crop. None if nothing."""
    low, high = np.maximum(bounds[::2], box.bounds[::2]), np.minimum(bounds[1::2], box.bounds[1::2])
    if (low >= high).any():
        return None
    mask, origin = window.mask, np.array([crop.left, crop.top])
    if mask is not None:
        cells = []
        for start, end, (first, last), n in zip(
            low, high, (bounds[:2], bounds[2:]), mask.shape[::-1], strict=True
        ):
            centres = np.linspace(start, end, 2 * math.ceil(end - start) + 1)[1::2]
            cells.append(((centres - first) / (last - first) * n).astype(int))
        if not (mask := mask[np.ix_(cells[1], cells[0])]).any():
            return None
    x, y = np.transpose([low - origin, high - origin]).tolist()
    return Window(x=x, y=y, mask=mask, polygon=None if window.polygon is None else window.polygon - origin)


def restaged(scene: Scene, model: Model, bounds: Bounds, image: Image | None) -> Scene:
    """The scene with another window or other fixed objects. Nothing is checked or prepared again."""
    other = copy.copy(scene)
    other.model, other.bounds, other.image = model, bounds, image
    other.region, other._derived = bounds, {}
    return other


def columns_of(kind: ObjectType, objects: Any) -> dict[str, np.ndarray]:
    """The columns that define and describe objects, with the derived ones worked out where they now lie."""
    records = kind.records(objects)
    if kind.exported and len(records):
        x, y = ((records[axis].min() - 1, records[axis].max() + 1) for axis in "xy")
        records = Chain(Scene(Model(kind, window=Window(x=x, y=y), fixed=records, n=0))).fixed
    return {name: records[name] for name in [*kind.columns, *kind.exported]}
