"""Outputs that look at the image, applied a tile at a time."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mppkit.errors import InputError
from mppkit.image import Image
from mppkit.outputs import Output, Result
from mppkit.runs.executor import Executor, Resources
from mppkit.scale.mosaic.layout import At, Box
from mppkit.scale.mosaic.plan import Plan
from mppkit.scene import Model, Scene


@dataclass(frozen=True)
class TiledLabels:
    """A label image kept as its tiles' compressed planes. Index it with slices, or make it an array."""

    shape: tuple[int, ...]
    tiles: dict[Box, list[bytes]] = field(default_factory=dict)

    def __getitem__(self, region: tuple[slice, ...]) -> np.ndarray:
        box = Box.of(*np.transpose([span.indices(n)[:2] for span, n in zip(region, self.shape, strict=True)]))
        labels = np.zeros(box.shape, np.uint32)
        for tile, packed in self.tiles.items():
            if min((shared := tile & box).shape) > 0:
                *depth, rows, columns = shared.within(tile).slices
                planes = b"".join(map(zlib.decompress, packed[depth[0]] if depth else packed))
                values = np.frombuffer(planes, np.uint32).reshape(-1, *tile.shape[-2:])
                labels[shared.within(box).slices] = values[:, rows, columns]
        return labels

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[(slice(None),) * len(self.shape)], dtype)


def apply_in_tiles(step: Output, result: Result, plan: Plan, executor: Executor) -> Result:
    """Each tile shows the output the objects on and around it, and keeps what it says of its own.

    Outputs index the pixels in Python, so they get the objects in the coordinates of the tile's crop.
    """
    if not step.reads_image:
        return step.apply(result, plan.scene)
    whole, kind, tiles = plan.scene.model, plan.scene.model.object, list(plan.tiles)
    records, axes = kind.record_layout.records(result.objects), "xyz"[: len(plan.shape)]
    rows = _rows_by_tile(records, plan)

    def job(at: At) -> tuple[int, Image, Result]:
        crop = plan.crop(at)
        moved = records[rows[at]]
        for axis, shift in zip(axes, crop.corner, strict=True):
            moved[axis] -= shift
        moved = plan.scene.placed_objects(moved)
        columns = {name: moved[name] for name in [*kind.record_layout.columns, *kind.exported]}
        table = result.objects.iloc[rows[at]].reset_index(drop=True).assign(**columns)
        outlines = result.outlines[rows[at]] - crop.corner
        local = Result(table, result.geometry, outlines, colour_by=result.colour_by)
        return (whole.outputs or ()).index(step), plan.survey.read(crop), local

    tables, features, labels, outlines = {}, {}, TiledLabels(plan.shape), {}
    owned = {at: plan.tiles[at].holds(_clipped(records[rows[at]], plan.shape)) for at in tiles}
    for index, future in executor.completed(_apply, map(job, tiles), len(tiles), lambda share: None):
        at, local = tiles[index], future.result()
        own, core, crop = owned[at], plan.tiles[at], plan.crop(at)
        if len(local.objects) != len(own):
            raise InputError("it must keep every row to be applied tile by tile")
        tables[at] = local.objects[own].set_axis(rows[at][own])
        outlines[at] = local.outlines[own] + crop.corner
        placed = [replace(f, vertices=f.vertices + crop.corner) for f in local.features]
        features[at] = [f for f in placed if core.holds(dict(zip(axes, f.vertices[0], strict=True)))]
        if local.labels is not None:
            numbers = np.append(0, rows[at] + 1).astype(np.uint32)
            planes = numbers[local.labels[core.within(crop).slices]].reshape(-1, *core.shape[-2:])
            labels.tiles[core] = [zlib.compress(plane.tobytes(), 1) for plane in planes]
    table = pd.concat([tables[at] for at in tiles])
    positions = {name: result.objects[name] for name in (*axes, *kind.exported)}
    return replace(
        result,
        objects=table.sort_index().assign(**positions),
        geometry=local.geometry,
        outlines=np.concatenate([outlines[at] for at in tiles])[np.argsort(table.index)],
        features=[*result.features, *(feature for at in tiles for feature in features[at])],
        colour_by=local.colour_by,
        labels=labels if labels.tiles else result.labels,  # type: ignore[arg-type]
    )


def _clipped(records: np.ndarray, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Fixed objects may lie beyond the image; the nearest tile looks after them."""
    return {axis: records[axis].clip(0, size - 1) for axis, size in zip("xyz", shape[::-1], strict=False)}


def _rows_by_tile(records: np.ndarray, plan: Plan) -> dict[At, np.ndarray]:
    inside, rows = pd.DataFrame(_clipped(records, plan.shape)), {}
    for at in plan.tiles:
        crop = plan.crop(at)
        if at[-1] == 0:
            band = inside[Box(crop.start, (*crop.stop[:-1], plan.shape[-1])).holds(inside)]
        rows[at] = band.index[crop.holds(band)].to_numpy()
    return rows


def _apply(model: Model, job: tuple[int, Image, Result], resources: Resources) -> Result:
    index, image, result = job
    return (model.outputs or ())[index].apply(result, Scene(model.replace(window=None, fixed=None), image))
