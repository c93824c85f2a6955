"""Outputs that look at the image, applied a tile at a time."""

import zlib
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from mppkit.errors import InputError
from mppkit.image import Image
from mppkit.image.raster import bounded
from mppkit.outputs import Feature, Output, Result
from mppkit.runs.executor import Executor, Resources
from mppkit.scale import pieces
from mppkit.scale.mosaic.layout import Box, shifted
from mppkit.scale.mosaic.plan import Tiling
from mppkit.scale.pieces import At
from mppkit.scene import Model, Scene


@dataclass(frozen=True)
class TiledLabels:
    """A label image kept as its tiles' compressed planes. Index it with slices, or make it an array."""

    shape: tuple[int, ...]
    tiles: dict[Box, list[bytes]] = field(default_factory=dict)

    def add(self, tile: Box, labels: np.ndarray) -> None:
        planes = labels.astype(np.uint32, copy=False).reshape(-1, *tile.shape[-2:])
        self.tiles[tile] = [zlib.compress(plane.tobytes(), 1) for plane in planes]

    def __getitem__(self, region: tuple[slice, ...]) -> np.ndarray:
        spans = bounded(region, self.shape)
        box = Box.of((span.start for span in spans), (span.stop for span in spans))
        labels = np.zeros(box.shape, np.uint32)
        for tile, packed in self.tiles.items():
            shared = tile & box
            if min(shared.shape) <= 0:
                continue
            *depth, rows, columns = shared.within(tile).slices
            planes = b"".join(map(zlib.decompress, packed[depth[0]] if depth else packed))
            values = np.frombuffer(planes, np.uint32).reshape(-1, *tile.shape[-2:])
            labels[shared.within(box).slices] = values[:, rows, columns]
        return labels

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[(slice(None),) * len(self.shape)], dtype)


class _OutputJob(NamedTuple):
    """Which of the model's outputs to apply, to the pixels and the objects of one tile's crop."""

    number: int
    image: Image
    result: Result


def apply_in_tiles(step: Output, result: Result, tiling: Tiling, executor: Executor) -> Result:
    """Show the output each tile with the objects on and around it, and keep what it says of the tile's own.

    Outputs index the pixels in Python, so they get the objects in the coordinates of the tile's crop.
    """
    if not step.reads_image:
        return step.apply(result, tiling.scene)
    model = tiling.scene.model
    number = (model.outputs or ()).index(step)
    records = model.object.record_layout.records(result.objects)
    rows = _rows_by_tile(records, tiling)

    def job_at(at: At) -> _OutputJob:
        crop = tiling.crop(at)
        local = _in_crop(result, records, rows[at], crop, tiling.scene)
        return _OutputJob(number, tiling.overview.read(crop), local)

    places = list(tiling.tiles)
    tables = {}
    outlines = {}
    features = {}
    labels = TiledLabels(tiling.shape)
    for at, local in pieces.completed(executor, _apply, places, job_at):
        core = tiling.tiles[at]
        crop = tiling.crop(at)
        owned = core.holds(_clipped(records[rows[at]], tiling.shape))
        if len(local.objects) != len(owned):
            raise InputError("it must keep every row to be applied tile by tile")
        if local.tables:
            raise InputError("its tables cannot be made tile by tile; name them in its `table_stems`")
        tables[at] = local.objects[owned].set_axis(rows[at][owned])
        outlines[at] = local.outlines[owned] + crop.corner
        features[at] = _own_features(local, core, crop)
        if local.labels is not None:
            numbers = np.append(0, rows[at] + 1).astype(np.uint32)  # from the tile's labels to the whole's
            labels.add(core, numbers[local.labels[core.within(crop).slices]])

    table = pd.concat([tables[at] for at in places])
    axes = "xyz"[: len(tiling.shape)]
    positions = {name: result.objects[name] for name in (*axes, *model.object.exported)}
    return replace(
        result,
        objects=table.sort_index().assign(**positions),
        geometry=local.geometry,
        outlines=np.concatenate([outlines[at] for at in places])[np.argsort(table.index)],
        features=[*result.features, *(feature for at in places for feature in features[at])],
        colour_by=local.colour_by,
        labels=labels if labels.tiles else result.labels,  # type: ignore[arg-type]
    )


def _in_crop(result: Result, records: np.ndarray, rows: np.ndarray, crop: Box, scene: Scene) -> Result:
    """Some rows of the whole result, in the coordinates of a crop."""
    kind = scene.model.object
    moved = scene.placed_objects(shifted(records[rows], crop.corner, sign=-1))
    columns = {name: moved[name] for name in [*kind.record_layout.columns, *kind.exported]}
    table = result.objects.iloc[rows].reset_index(drop=True).assign(**columns)
    return Result(table, result.geometry, result.outlines[rows] - crop.corner, colour_by=result.colour_by)


def _own_features(local: Result, core: Box, crop: Box) -> list[Feature]:
    """The features whose first vertex lies in the tile, in the whole image's coordinates."""
    kept = []
    for feature in local.features:
        vertices = feature.vertices + crop.corner
        if core.holds(dict(zip("xyz", vertices[0], strict=False))):
            kept.append(replace(feature, vertices=vertices))
    return kept


def _clipped(records: np.ndarray, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """The positions moved into the image. The nearest tile then looks after a fixed object beyond it."""
    return {axis: records[axis].clip(0, size - 1) for axis, size in zip("xyz", shape[::-1], strict=False)}


def _rows_by_tile(records: np.ndarray, tiling: Tiling) -> dict[At, np.ndarray]:
    """The numbers of the objects that lie in each tile's crop."""
    positions = pd.DataFrame(_clipped(records, tiling.shape))
    rows = {}
    for at in tiling.tiles:
        crop = tiling.crop(at)
        if at[-1] == 0:  # The first tile of a row picks that row's objects, so the rest search only those.
            whole_row = Box(crop.start, (*crop.stop[:-1], tiling.shape[-1]))
            in_row = positions[whole_row.holds(positions)]
        rows[at] = in_row.index[crop.holds(in_row)].to_numpy()
    return rows


def _apply(model: Model, job: _OutputJob, resources: Resources) -> Result:
    output = (model.outputs or ())[job.number]
    return output.apply(job.result, Scene(model.replace(window=None, fixed=None), job.image))
