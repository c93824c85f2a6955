"""Which cell of a label image each object lies in, and how many objects each cell holds."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from mppkit.errors import InputError
from mppkit.image import Image, Raster
from mppkit.outputs.base import Output
from mppkit.outputs.result import Result
from mppkit.parts import SceneView
from mppkit.parts.fields import located, read_array, write_array

if TYPE_CHECKING:
    import pandas as pd

CELLS = "cells"
NAME = "{name}"
"""In the labels' path, this stands for the name of each image."""
INTERVAL = 0.025, 0.975
SIZE_NAMES = {1: "length", 2: "area", 3: "volume"}


def _read_labels(given: object, info: ValidationInfo) -> np.ndarray | str | None:
    if given is None:
        return None
    if isinstance(given, str) and NAME in given:
        return str(located(given, info))
    labels = read_array(given, info)
    if labels.dtype.kind == "f":
        labels = np.where(np.isnan(labels), 0, labels)
        if not np.isfinite(labels).all() or (labels != labels.round()).any():
            raise ValueError("should be a label image: a whole number for each cell, and 0 for none")
    if labels.min(initial=0) < 0:
        raise ValueError("should have no negative label: 0 stands for no cell")
    return np.asarray(labels, np.min_scalar_type(int(labels.max(initial=0))))


def _write_labels(labels: np.ndarray | str | None, info: SerializationInfo) -> object:
    return write_array(labels, info) if isinstance(labels, np.ndarray) else labels


Labels = Annotated[np.ndarray | str | None, PlainValidator(_read_labels), PlainSerializer(_write_labels)]


class CellCounts(Output):
    """Gives each object its `cell` in a label image, and counts each cell's objects in the table `cells`.

    Attributes:
        labels: whole numbers of the image's shape, with 0 for no cell. One plane may serve a whole volume.
            In a path, `{name}` stands for the image's name. Without labels, this output does nothing.

    Example:
        ```python
        model = mpp.load_model("spots").replace(outputs=[mpp.CellCounts(labels="cells.tif")])
        run = mpp.sample(model, "image.tif")
        print(run.result.tables["cells"])
        ```
    """

    table_stems = (CELLS,)
    suits_sampled_tiles = True

    labels: Labels = None

    def check(self, scene: SceneView) -> None:
        kind = scene.model.object
        if self.labels is not None and (kind.position is not None or "cell" in kind.marks()):
            raise InputError("it needs objects that lie in the image, and have no mark called 'cell'")

    def for_input(self, image: Image | Raster | None, name: str | None) -> Self | None:
        if self.labels is None:
            return None
        if image is None:
            raise InputError("it needs an image")
        if isinstance(self.labels, str):
            if name is None:
                raise InputError(f"the labels' path has {NAME}, but the image was not read from a file")
            return self.replace(labels=self.labels.replace(NAME, name)).for_input(image, None)
        if self.labels.shape not in (image.shape, image.shape[-2:]):
            raise InputError(
                f"the labels are {_size(self.labels.shape)}, but the image is {_size(image.shape)}"
            )
        return self

    def apply(self, result: Result, scene: SceneView) -> Result:
        from mppkit.outputs.catalogue import CATALOGUE

        labels = self.labels
        if not isinstance(labels, np.ndarray):
            return result
        tables = {**result.tables, CELLS: cell_counts(labels, result)}
        if CATALOGUE in tables:
            tables[CATALOGUE] = tables[CATALOGUE].assign(cell=cells_of(labels, tables[CATALOGUE]))
        objects = result.objects.assign(cell=cells_of(labels, result.objects))
        return replace(result, objects=objects, tables=tables)


def cells_of(labels: np.ndarray, objects: "pd.DataFrame | np.ndarray") -> np.ndarray:
    """The label of the pixel in which each object lies, and 0 beyond the image."""
    axes = "xyz"[: labels.ndim][::-1]
    pixels = np.floor(np.column_stack([objects[axis] for axis in axes]) + 0.5).astype(int)
    inside = ((pixels >= 0) & (pixels < labels.shape)).all(axis=1)
    cells = np.zeros(len(pixels), np.int64)
    cells[inside] = labels[*pixels[inside].T]
    return cells


def cell_counts(labels: np.ndarray, result: Result) -> "pd.DataFrame":
    """A table of each cell's count and size. A result without draws, as from annealing, has no errors."""
    import pandas as pd

    cells, sizes = np.unique(labels[labels > 0], return_counts=True)

    def count(objects: "pd.DataFrame | np.ndarray") -> np.ndarray:
        found = cells_of(labels, objects)
        return np.bincount(np.searchsorted(cells, found[found > 0]), minlength=len(cells))

    table = pd.DataFrame({"cell": cells.astype(np.int64)})
    if result.draws:
        counts = np.array([count(objects) for objects in result.draws])
        low, high = np.quantile(counts, INTERVAL, axis=0, method="inverted_cdf")
        table = table.assign(count=counts.mean(axis=0), count_sd=counts.std(axis=0))
        table = table.assign(count_low=low, count_high=high)
    else:
        table["count"] = count(result.objects)
    table[SIZE_NAMES[labels.ndim]] = sizes
    return table


def _size(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape[::-1]))
