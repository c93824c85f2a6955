"""Similarities: the collective terms that the `iclust` solver reads."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

import mppkit as mpp
from mppkit.models.grouping.outputs import Clusters
from mppkit.models.grouping.routes import Matrix, Route, TupleFunction, function_route, spread_route
from mppkit.models.grouping.spread import spread_similarity, standardise
from mppkit.parts import DUMPER, parser

MAX_ORDER = 16

Columns = Mapping[str, np.ndarray]


class Similarity(mpp.CollectiveTerm, abstract=True):
    """The base of terms that say how alike some objects are, for `IclustSolver`.

    Its statistic is the mean similarity within clusters, and its energy is minus that. Similarities can be
    added, weighted and multiplied by each other. A subclass defines `function`; `similarity_term` is a
    shorter way.

    Attributes:
        order: How many objects are compared at once, from 2 to 16.

    Example:
        ```python
        class SameLength(Similarity):
            def function(self, objects, scene, order):
                return lambda tuples: np.exp(-objects["length"][tuples].var(axis=0))
        ```
    """

    order: int = Field(2, ge=2, le=MAX_ORDER)
    any_order: ClassVar[bool] = True
    """False if `function` takes tuples of its own order only."""

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        """Make the function that compares objects. This is called once, before the chains begin.

        Args:
            objects: The objects' columns, by name.
            scene: The model and its image.
            order: How many objects to compare. In a `Product` it is the product's order, and not this term's.

        Returns:
            A function from an array of object numbers, of shape (order, M), to M similarities. It must not
                depend on the order of the objects within a tuple.
        """
        raise NotImplementedError

    def route(self, objects: Columns, scene: mpp.SceneView, clusters: int) -> Route:
        """Choose how the similarity is summed over tuples. This is called once, before the chains begin.

        By default `function` is evaluated on every tuple or, if they are too many, on a random sample.
        Override this where there is a quicker way, and return an object with the members of `Route`.
        """
        function = self.function(objects, scene, self.order)
        return function_route(function, len(objects["x"]), self.order, clusters)

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"": -1.0}

    def outputs(self, scene: mpp.SceneView) -> list[mpp.Output]:
        return [Clusters()]

    def check(self, scene: mpp.SceneView) -> None:
        if not getattr(scene.model.solver, "clusters", None):
            raise mpp.InputError("a similarity needs the solver 'iclust'")

    def __mul__(self, factor: Any) -> Any:
        if isinstance(factor, Similarity):
            return Product(of=(self, factor), order=max(self.order, factor.order))
        return super().__mul__(factor)


Similarities = Annotated[tuple[Annotated[Similarity, parser("term"), DUMPER], ...], Field(max_length=32)]


def product_of(
    factors: tuple[Similarity, ...], objects: Columns, scene: mpp.SceneView, order: int
) -> TupleFunction:
    """Make the function that multiplies some similarities, and their weights, at this order."""
    for factor in factors:
        if not factor.any_order and factor.order != order:
            raise mpp.InputError(f"'{factor.type_name}' has order {factor.order}, and cannot take {order}")
    weight = np.prod([factor.weight for factor in factors])
    functions = [factor.function(objects, scene, order) for factor in factors]
    return lambda tuples: weight * np.prod([function(tuples) for function in functions], axis=0)


def columns(objects: Columns, *names: str) -> np.ndarray:
    """Put the named columns side by side, and refuse any that is missing or not finite."""
    for name in names:
        if name not in objects:
            raise mpp.InputError(f"the objects have no '{name}', only {', '.join(list(objects)[:12])}")
    table = np.column_stack([objects[name] for name in names]).astype(float)
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise mpp.InputError(f"'{names[column]}' of object {row} is NaN or infinite")
    return table


class Product(Similarity):
    """The product of similarities, so that objects must be alike in every way.

    In Python, `Colour() * Proximity()` makes one.

    Attributes:
        of: The factors.
        order: The order at which all of them are taken.
    """

    of: Annotated[Similarities, Field(min_length=1)]

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        return product_of(self.of, objects, scene, order)


class Spread(Similarity):
    """Objects are alike if their features vary little.

    This is equation 3 of Bai, Luo, Zou and Zhao, or their equation 5 for pairs. With one or two features, its
    time grows only linearly with the number of objects.

    Attributes:
        order: How many objects are compared at once.
        features: The names of the objects' columns to compare. Each is standardised first.
    """

    order: int = Field(3, ge=2, le=MAX_ORDER)
    features: tuple[str, ...] = Field(("darker", "lighter"), min_length=1)

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        return partial(spread_similarity, standardise(columns(objects, *self.features), order))

    def route(self, objects: Columns, scene: mpp.SceneView, clusters: int) -> Route:
        return spread_route(columns(objects, *self.features), self.order, clusters)


class Precomputed(Similarity):
    """Pairwise similarities that are given as a matrix.

    Attributes:
        matrix: A symmetric matrix with a row for each object, in their order. Its diagonal is ignored.
    """

    matrix: mpp.Array
    order: int = Field(2, ge=2, le=2)
    any_order = False

    @model_validator(mode="after")
    def _is_square(self) -> Self:
        if self.matrix.ndim != 2 or self.matrix.shape[0] != self.matrix.shape[1]:
            raise ValueError(f"the matrix should be square, not of shape {self.matrix.shape}")
        return self

    def _values(self, objects: Columns) -> np.ndarray:
        if len(self.matrix) != len(objects["x"]):
            raise mpp.InputError(f"the matrix has {len(self.matrix)} rows for {len(objects['x'])} objects")
        values = self.matrix.astype(float)
        np.fill_diagonal(values, 0)
        if not np.isfinite(values).all():
            raise mpp.InputError("the matrix holds NaN or infinity")
        if np.abs(values - values.T).max() > 1e-5 * np.abs(values).max():
            raise mpp.InputError("the matrix is not symmetric")
        return (values + values.T) / 2

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        values = self._values(objects)
        return lambda pairs: values[pairs[0], pairs[1]]

    def route(self, objects: Columns, scene: mpp.SceneView, clusters: int) -> Route:
        return Matrix(self._values(objects))


def similarity_term(similarity: Callable[..., np.ndarray]) -> Similarity:
    """Make a similarity from a function of two objects or more. Use it as a decorator.

    Args:
        similarity: A NumPy function such as `f(a, b)` or `f(a, b, c)`, which must not depend on the order of
            its arguments. Each argument holds many objects, so `a.x` and `a.length` are arrays.

    Returns:
        A term with the function's name, whose order is the number of arguments that have no default.

    Example:
        ```python
        @similarity_term
        def parallel(a, b):
            return np.cos(a.angle - b.angle) ** 2


        energy = Colour() + 0.1 * parallel
        ```
    """
    arguments = inspect.signature(similarity).parameters.values()
    arity = sum(argument.default is argument.empty for argument in arguments)
    if arity < 2:
        raise mpp.InputError(f"{similarity.__name__}: a similarity takes two objects or more")

    class Decorated(Similarity, abstract=True):
        order: int = Field(arity, ge=arity, le=arity)
        any_order = False

        def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
            dtype = [(name, column.dtype) for name, column in objects.items()]
            records = np.rec.fromarrays(list(objects.values()), dtype)
            return lambda tuples: similarity(*(records[members] for members in tuples))

    names = {
        "type_name": similarity.__name__,
        "__module__": similarity.__module__,
        "__doc__": similarity.__doc__,
    }
    return type(similarity.__name__, (Decorated,), names)()
