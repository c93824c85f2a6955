"""The data of an observation: pixels, the rows of a table, or events. Each is a point."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mppkit.errors import InputError
from mppkit.image import Image
from mppkit.parts import Bounds
from mppkit.parts.view import area_of
from mppkit.parts.wording import suggestion


class Placement(NamedTuple):
    """Along x, y and z: where the centre of an image's first pixel lies, and the side of a pixel."""

    origin: tuple[float, float, float] = 0.0, 0.0, 0.0
    size: tuple[float, float, float] = 1.0, 1.0, 1.0

    def centres(self, shape: tuple[int, ...]) -> list[np.ndarray]:
        """Of the pixels of an image of this shape, along each of its axes, x first."""
        return [self.origin[k] + self.size[k] * np.arange(count) for k, count in enumerate(shape[::-1])]

    def bounds(self, shape: tuple[int, ...]) -> Bounds:
        ends = [(k, end) for k, count in enumerate(shape[::-1]) for end in (-0.5, count - 0.5)]
        return tuple(self.origin[k] + self.size[k] * end for k, end in ends)


@dataclass(frozen=True, eq=False)
class Data:
    """The data of an observation.

    Attributes:
        values: floats with NaN where there are none: an image's, indexed [z, y, x], or one for each point.
        bounds: the box that they cover.
        positions: (points, axes) for a table or events, by rising x. An image's points are its pixels.
        rows: which row of the table each of those came from.
        image: the image, if it is one, and `placement`, where its pixels lie.
        errors: what multiplies a `normal` or `student_t` noise at each point.
        exposures: what multiplies the mean at each point.
        columns: those that were read from a table, in the order of the points. Labels are numbered from 0.
        labels: for a column of labels, what its numbers stand for.
        headings: the table's own name for each column that was read, and `unread`, its other columns.
        coverage: for events whose window is no box, which cells of `bounds` it covers, indexed [z, y, x].
        is_own_box: whether the outermost events set `bounds`, for want of a window.
        left_out: how many rows of events were, for each reason.
    """

    values: np.ndarray
    bounds: Bounds
    positions: np.ndarray | None = None
    rows: np.ndarray | None = None
    image: Image | None = None
    path: Path | None = None
    errors: np.ndarray | None = None
    exposures: np.ndarray | None = None
    placement: Placement = Placement()
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    labels: Mapping[str, list[str]] = field(default_factory=dict)
    headings: Mapping[str, str] = field(default_factory=dict)
    unread: tuple[str, ...] = ()
    coverage: np.ndarray | None = None
    is_own_box: bool = False
    left_out: Mapping[str, int] = field(default_factory=dict)
    page = channel = calibration = None

    @property
    def area(self) -> float:
        """The length, area or volume of the box, or of what the window covers of it."""
        return area_of(self.bounds) * (1.0 if self.coverage is None else float(self.coverage.mean()))

    @property
    def axes(self) -> str:
        return "xyz"[: len(self.bounds) // 2]

    @property
    def is_absent(self) -> bool:
        """True for an observation that reads none. A table with no rows is not that."""
        return self.rows is None and not self.values.size

    @property
    def files(self) -> list[Path]:
        return [self.path] if self.path else []

    @cached_property
    def values_digest(self) -> str:
        """Of the values and where they lie."""
        return hashlib.sha256(self.values.tobytes() + self.places().tobytes()).hexdigest()

    @cached_property
    def digest(self) -> str:
        """Of all that a likelihood can depend on."""
        digest = hashlib.sha256(self.values_digest.encode() + np.array(self.bounds, float).tobytes())
        for name, array in {"errors": self.errors, "exposures": self.exposures, **self.columns}.items():
            if array is not None:
                digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()

    def places(self) -> np.ndarray:
        """(points, axes), in the order of the flattened values."""
        if self.positions is not None:
            return self.positions
        grids = np.meshgrid(*self.placement.centres(self.values.shape)[::-1], indexing="ij")
        return np.column_stack([grid.ravel() for grid in grids[::-1]])

    def nearest_points(self, places: np.ndarray) -> np.ndarray:
        """The numbers of the pixels, or of the points of a line, that lie at some (places, axes)."""
        if self.positions is not None:
            return np.searchsorted(self.positions[:, 0], places[:, 0]).clip(0, self.values.size - 1)
        count = self.values.ndim
        indices = np.rint((places - self.placement.origin[:count]) / self.placement.size[:count])
        return np.ravel_multi_index(tuple(indices.T[::-1].astype(int)), self.values.shape, mode="clip")

    def column(self, name: str) -> np.ndarray:
        """One of a table's `columns`, or else a coordinate or the `value`, for each point."""
        known = [*self.columns] or [*self.axes, "value"]
        if name not in known:
            raise InputError(f"no column '{name}' was read from the data; {suggestion(name, known)}")
        if self.columns:
            return self.columns[name]
        return self.values.ravel() if name == "value" else self.places()[:, self.axes.index(name)]

    def without(self, unwanted: np.ndarray, reason: str) -> "Data":
        """Events, less some."""
        if not unwanted.any():
            return self
        kept = ~unwanted
        return replace(
            self,
            values=self.values[kept],
            positions=self.places()[kept],
            rows=None if self.rows is None else self.rows[kept],
            columns={name: column[kept] for name, column in self.columns.items()},
            left_out={**self.left_out, reason: int(unwanted.sum())},
        )

    def at_points(self, array: np.ndarray, name: str) -> np.ndarray:
        """An array that the user gave for each pixel or row, in the order of the flattened values."""
        if array.shape != self.values.shape:
            raise InputError(f"the {name} has shape {array.shape}, the data {self.values.shape}")
        return array.ravel() if self.rows is None else array[self.rows]


class Datasets(dict[str, Data]):
    """The data of several observations, by their names."""

    path = calibration = None
    page: int | None = None
    channel: int | None = None

    @property
    def files(self) -> list[Path]:
        return [path for data in self.values() for path in data.files]

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr({name: data.digest for name, data in self.items()}).encode()).hexdigest()
