"""The data of an observation. A data point is a pixel, a row of a table, or an event."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from mppkit.errors import InputError
from mppkit.image import Image
from mppkit.parts import Bounds
from mppkit.parts.fields import Finite, Positive
from mppkit.parts.spec import Spec
from mppkit.parts.view import area_of
from mppkit.parts.wording import suggestion

Triple = tuple[float, float, float]
_PER_AXIS = BeforeValidator(lambda one: np.ravel(one).tolist()), Field(min_length=1, max_length=3)


def as_triple(values: Iterable[float], fill: float = 0.0) -> Triple:
    """Return one to three numbers as three floats, with `fill` for the axes that they lack."""
    x, y, z = [*map(float, values), fill, fill][:3]
    return x, y, z


class Placement(NamedTuple):
    """Where an image lies: the centre of its first pixel and the side of a pixel, along x, y and z."""

    origin: Triple = 0.0, 0.0, 0.0
    size: Triple = 1.0, 1.0, 1.0

    def centres(self, shape: tuple[int, ...]) -> list[np.ndarray]:
        """Return the centres of the pixels along each axis, x first, for an image of this shape."""
        return [self.origin[k] + self.size[k] * np.arange(count) for k, count in enumerate(shape[::-1])]

    def bounds(self, shape: tuple[int, ...]) -> Bounds:
        """Return the box that an image of this shape covers."""
        bounds = []
        for origin, size, count in zip(self.origin, self.size, shape[::-1], strict=False):
            bounds += [origin - size * 0.5, origin + size * (count - 0.5)]
        return tuple(bounds)


class PixelGrid(Spec):
    """Where an image lies, in the objects' coordinates. Each field is one number, or one for each axis.

    Attributes:
        size: the side of a pixel.
        origin: the centre of the first pixel. By default its outer corner is at -0.5, as with a size of 1.
    """

    size: Annotated[tuple[Positive, ...], *_PER_AXIS] = (1.0,)
    origin: Annotated[tuple[Finite, ...], *_PER_AXIS] | None = None

    def placement(self, dimensions: int) -> Placement:
        """Return the placement of an image with this many axes."""
        if any(len(given) not in (1, dimensions) for given in (self.size, self.origin or self.size)):
            raise InputError(f"its pixels need one size and origin, or one for each of the {dimensions} axes")
        size = np.broadcast_to(self.size, dimensions)
        origin = np.broadcast_to(self.origin or (size - 1) / 2, dimensions)
        return Placement(as_triple(origin), as_triple(size, fill=1.0))


@dataclass(frozen=True, eq=False)
class Data:
    """The data of one observation, as `Observation.read` returns them and `for_data` receives them.

    Attributes:
        values: floats, with NaN where one is missing: an image's, indexed [z, y, x], or one for each row.
        bounds: the box that the data cover.
        positions: an array (points, axes) sorted by x, for a table or events. None for an image.
        rows: the row of the table that each data point came from.
        image: the `Image`, if the data are one.
        path: the file that they were read from, if any.
        errors: the factor by which each point scales a `normal` or `student_t` noise.
        exposures: the factor by which each point scales the mean.
        placement: where an image's pixels lie.
        columns: the columns that were read, in the order of the points. Labels are numbered from 0.
        labels: for each column of labels, what its numbers stand for.
        headings: the table's own heading for each column that was read.
        unread: the headings of the table's other columns.
        coverage: for events whose window is no box, which cells of `bounds` it covers, indexed [z, y, x].
        is_own_box: whether the outermost events set `bounds`, because no window was given.
        left_out: how many events were left out, for each reason.

    Example:
        >>> data = Data(np.zeros((2, 3)), bounds=(-0.5, 2.5, -0.5, 1.5))
        >>> data.axes, data.area, data.places().shape
        ('xy', 6.0, (6, 2))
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
        """The names of the coordinates: "x", "xy" or "xyz"."""
        return "xyz"[: len(self.bounds) // 2]

    @property
    def is_absent(self) -> bool:
        """Whether the observation reads no data at all. It is False for a table with no rows."""
        return self.rows is None and not self.values.size

    @property
    def files(self) -> list[Path]:
        """The file that the data were read from, as a list."""
        return [self.path] if self.path else []

    @cached_property
    def values_digest(self) -> str:
        """A hash of the values and their positions."""
        return hashlib.sha256(self.values.tobytes() + self.places().tobytes()).hexdigest()

    @cached_property
    def digest(self) -> str:
        """A hash of everything that a likelihood can depend on."""
        digest = hashlib.sha256(self.values_digest.encode() + np.array(self.bounds, float).tobytes())
        for name, array in {"errors": self.errors, "exposures": self.exposures, **self.columns}.items():
            if array is not None:
                digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()

    def places(self) -> np.ndarray:
        """Return the positions as an array (points, axes), in the order of the flattened values."""
        if self.positions is not None:
            return self.positions
        grids = np.meshgrid(*self.placement.centres(self.values.shape)[::-1], indexing="ij")
        return np.column_stack([grid.ravel() for grid in grids[::-1]])

    def nearest_points(self, places: np.ndarray) -> np.ndarray:
        """Return the index of the pixel, or of the next point on a line, at each of some (places, axes)."""
        if self.positions is not None:
            return np.searchsorted(self.positions[:, 0], places[:, 0]).clip(0, self.values.size - 1)
        origin = self.placement.origin[: self.values.ndim]
        size = self.placement.size[: self.values.ndim]
        indices = np.rint((places - origin) / size).astype(int)
        return np.ravel_multi_index(tuple(indices.T[::-1]), self.values.shape, mode="clip")

    def column(self, name: str) -> np.ndarray:
        """Return a column by name. An image's columns are its coordinates and `value`."""
        known = [*self.columns] or [*self.axes, "value"]
        if name not in known:
            raise InputError(f"no column '{name}' was read from the data; {suggestion(name, known)}")
        if self.columns:
            return self.columns[name]
        return self.values.ravel() if name == "value" else self.places()[:, self.axes.index(name)]

    def without(self, unwanted: np.ndarray, reason: str) -> "Data":
        """Return the events without the `unwanted` ones, which are counted under this reason."""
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
        """Return a user's array for each pixel or row, in the order of the flattened values."""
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
