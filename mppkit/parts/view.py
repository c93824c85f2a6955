"""What a part may ask of the scene that it is used in."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from mppkit.errors import CompileError, InputError, ModelError
from mppkit.image import Image

Bounds = tuple[float, ...]
"""A box's (xmin, xmax), (xmin, xmax, ymin, ymax) or (xmin, xmax, ymin, ymax, zmin, zmax)."""

T = TypeVar("T")


class SceneView(Protocol):
    """What a part may ask of the scene that it is used in: the model, the window and the data.

    The `scene` argument of `prepare`, `check`, `reach` and the other methods of a part has this type. `Scene`
    implements it. Treat it as read-only, since all chains share it.

    Example:
        A term that computes a map of the image's edges once, however often its parameters change:

        ```python
        def edge_map(scene: mpp.SceneView) -> np.ndarray:
            return skimage.filters.sobel(scene.require_image().grey)


        class OnEdges(mpp.UnaryTerm):
            def prepare(self, scene: mpp.SceneView):
                return {"edges": scene.derived(edge_map)}

            @staticmethod
            def statistic(a, edges):
                return -mpp.pixel(edges, a.x, a.y)
        ```
    """

    # `Any` stands here for classes that are built on parts, which this module therefore cannot import.
    model: Any
    """The `Model`, with its estimates, kernels and outputs filled in."""
    image: Image | None
    """The `Image` whose pixels are the objects' coordinates, or None."""
    datasets: Any
    """A mapping from each observation's name to its `Data`. It is empty if there are no observations."""
    fewest_objects: int
    """The smallest number of objects that the model allows. An altered scene keeps the original's."""
    bounds: Bounds
    """The window's box: (xmin, xmax), followed by (ymin, ymax) and (zmin, zmax) if it has those axes."""
    region: Bounds
    """The part of `bounds` in which objects may lie. This is all of it, except in a tile."""
    settled: Mapping[str, np.ndarray] | None
    """A chain's saved state that takes the place of the pilot run, as in a movie's blocks, or None.

    The chains then hold its background and noise fixed.
    """

    @property
    def data(self) -> Any:
        """The `Data` of the first observation, or None if the model has no observations."""

    @property
    def window(self) -> Any:
        """The `Window` in which objects may lie. For events, a polygon or a mask is widened by the margin."""

    @property
    def image_bounds(self) -> Bounds | None:
        """The box that the pixels of `image` cover, or None. In a mosaic's tile, this is the crop's box."""

    @property
    def dimensions(self) -> int:
        """The number of axes of the objects' positions: 1, 2 or 3."""

    @property
    def area(self) -> float:
        """The length, area or volume of `bounds`. A mask or a polygon does not reduce it."""

    @property
    def size(self) -> float:
        """A rough guess at the number of objects, by which the default efforts scale."""

    @property
    def reach(self) -> float:
        """The longest reach of any term."""

    @property
    def weights(self) -> list[dict[str, float]]:
        """For each term, the energy per unit of each of its statistics, by their names in the trace."""

    @property
    def statistic_names(self) -> list[str]:
        """The names of all the terms' statistics in the trace, in order."""

    @property
    def kernel_names(self) -> list[str]:
        """A distinct name for each of the model's kernels, in order."""

    @property
    def priors(self) -> dict[str, Any]:
        """Each parameter's prior `Distribution`, by the parameter's name."""

    @property
    def rate(self) -> float:
        """The reference process's number of objects per unit area, as the `intensity` terms set it."""

    def data_of(self, term: Any) -> Any:
        """Return the `Data` of one of the model's observations."""

    def is_data(self, term: Any) -> bool:
        """Tell whether a term belongs to the likelihood: it says so, or takes the image as an argument."""

    def is_tempered(self, term: Any) -> bool:
        """Tell whether a term's energy is divided by the temperature. With parameters, only data are."""

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy of the scene with these values, by name, in place of all its parameters."""

    def require_image(self) -> Image:
        """Return `image`, or raise an `InputError` that says that the part needs one."""

    def reach_of(self, term: Any) -> float:
        """Return the longest reach that a term can have under the priors of its parameters."""

    def prepared(self, part: Any) -> dict[str, Any]:
        """Return what `part.prepare` returns. It is computed only once."""

    def placed(self, value: Any) -> Any:
        """Make an array that has a value for each pixel of `image` indexable by the objects' coordinates.

        That changes it only in a mosaic's tile, whose image is a crop. Any other value is returned as it is.
        """

    def arguments(self, part: Any) -> dict[str, Any]:
        """Return the arguments of a part's compiled functions by name: its fields, and what it prepares."""

    def derived(self, function: Callable[["SceneView"], T]) -> T:
        """Return `function(scene)`, which is computed only once for all the parts and chains that ask.

        The result is kept under the function itself, so pass the same one each time and not a new lambda.
        """

    def altered(self, *, region: Bounds | None = None, reach: float | None = None, **changes: Any) -> Self:
        """Return a variant of this scene, cheaply and without any checks.

        The parts keep what they prepare for the original, and `size` stays the same.

        Args:
            region: the box in which objects may lie.
            reach: one reach for every term, in place of their own.
            **changes: new values for fields of the model, such as `energy=(term,)`.
        """

    def random_objects(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Draw a structured array of objects: uniform on `region`, with marks from their distributions.

        A mask or a polygon is ignored. Use `mppkit.inside` to select the objects within it.
        """


def ranges_of(bounds: Bounds) -> dict[str, tuple[float, float]]:
    """Return the two ends of each axis of a box, by the axis's name."""
    ends = zip(bounds[::2], bounds[1::2], strict=True)
    return dict(zip("xyz", ends, strict=False))


def box_between(lows: np.ndarray, highs: np.ndarray) -> Bounds:
    """Return the box that has these lowest and highest coordinates along its axes."""
    return tuple(np.column_stack([lows, highs]).ravel().tolist())


def sides_of(bounds: Bounds) -> tuple[float, ...]:
    return tuple(high - low for low, high in ranges_of(bounds).values())


def cell_centres(bounds: Bounds, counts: Iterable[int]) -> list[np.ndarray]:
    """Return the centres of a grid's cells along each axis, given the number of cells along each."""
    ranges = zip(ranges_of(bounds).values(), counts, strict=True)
    return [np.linspace(low, high, 2 * count + 1)[1::2] for (low, high), count in ranges]


def area_of(bounds: Bounds) -> float:
    """A box's length, area or volume."""
    return math.prod(sides_of(bounds))


def side_of(area: float, dimensions: int) -> float:
    """The side of the interval, square or cube of this size."""
    if dimensions == 1:
        return area
    return math.sqrt(area) if dimensions == 2 else math.cbrt(area)


@contextmanager
def blaming(part: Any) -> Iterator[None]:
    """Put the part's kind and name before the message of an `InputError` that is raised inside."""
    try:
        yield
    except InputError as error:
        if isinstance(error, CompileError):
            raise
        message = str(error)
        if not message.startswith(f"{part.kind} '"):
            message = f"{part.kind} '{part.type_name}': {message}"
        raise ModelError(message) from None
