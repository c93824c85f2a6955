"""What a part may ask of the scene that it is used in."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from mppkit.errors import CompileError, InputError, ModelError
from mppkit.image import Image

Bounds = tuple[float, ...]
"""A box's (xmin, xmax), (xmin, xmax, ymin, ymax) or (xmin, xmax, ymin, ymax, zmin, zmax)."""

T = TypeVar("T")


class SceneView(Protocol):
    """The side of a `Scene` that parts and the engine see. `Scene` documents each member."""

    model: Any
    image: Image | None
    datasets: Any
    fewest_objects: int
    bounds: Bounds
    region: Bounds
    settled: Mapping[str, np.ndarray] | None

    @property
    def data(self) -> Any: ...
    @property
    def window(self) -> Any: ...
    @property
    def image_bounds(self) -> Bounds | None: ...
    @property
    def dimensions(self) -> int: ...
    @property
    def area(self) -> float: ...
    @property
    def size(self) -> float: ...
    @property
    def reach(self) -> float: ...
    @property
    def weights(self) -> list[dict[str, float]]: ...
    @property
    def statistic_names(self) -> list[str]: ...
    @property
    def kernel_names(self) -> list[str]: ...
    @property
    def priors(self) -> dict[str, Any]: ...
    @property
    def rate(self) -> float: ...
    def data_of(self, term: Any) -> Any: ...
    def is_data(self, term: Any) -> bool: ...
    def is_tempered(self, term: Any) -> bool: ...
    def with_values(self, values: Mapping[str, Any]) -> Self: ...
    def require_image(self) -> Image: ...
    def reach_of(self, term: Any) -> float: ...
    def prepared(self, part: Any) -> dict[str, Any]: ...
    def placed(self, value: Any) -> Any: ...
    def arguments(self, part: Any) -> dict[str, Any]: ...
    def derived(self, function: Callable[["SceneView"], T]) -> T: ...
    def altered(
        self, *, region: Bounds | None = None, reach: float | None = None, **changes: Any
    ) -> Self: ...
    def random_objects(self, count: int, random: np.random.Generator) -> np.ndarray: ...


def ranges_of(bounds: Bounds) -> dict[str, tuple[float, float]]:
    """The ends of each axis, by its name."""
    return dict(zip("xyz", zip(bounds[::2], bounds[1::2], strict=True), strict=False))


def sides_of(bounds: Bounds) -> tuple[float, ...]:
    return tuple(high - low for low, high in ranges_of(bounds).values())


def cell_centres(bounds: Bounds, counts: Any) -> list[np.ndarray]:
    """Along each axis, of a grid with so many cells."""
    ranges = zip(ranges_of(bounds).values(), counts, strict=True)
    return [np.linspace(low, high, 2 * count + 1)[1::2] for (low, high), count in ranges]


def area_of(bounds: Bounds) -> float:
    """A box's length, area or volume."""
    return math.prod(sides_of(bounds))


def side_of(area: float, dimensions: int) -> float:
    """The side of the interval, square or cube of this size."""
    return (area, math.sqrt(area), math.cbrt(area))[dimensions - 1]


@contextmanager
def blaming(part: Any) -> Iterator[None]:
    """Name the part in an input error raised inside."""
    try:
        yield
    except InputError as error:
        if isinstance(error, CompileError):
            raise
        label = f"{part.kind} '{part.type_name}': " * (not str(error).startswith(f"{part.kind} '"))
        raise ModelError(f"{label}{error}") from None
