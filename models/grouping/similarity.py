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
    """How alike `order` objects are. Its statistic is <s>, and its energy minus that.

    Similarities add, take weights, and multiply each other.
    """

    order: int = Field(2, ge=2, le=MAX_ORDER)
    any_order: ClassVar[bool] = True
    """False if `function` takes tuples of its own order only."""

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        """A symmetric function from an (order, M) array of object numbers to M similarities."""
        raise NotImplementedError

    def route(self, objects: Columns, scene: mpp.SceneView, clusters: int) -> Route:
        """How to sum over tuples. Override it where there is a quicker way than listing them."""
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
    for factor in factors:
        if not factor.any_order and factor.order != order:
            raise mpp.InputError(f"'{factor.type_name}' has order {factor.order}, and cannot take {order}")
    weight = np.prod([factor.weight for factor in factors])
    functions = [factor.function(objects, scene, order) for factor in factors]
    return lambda tuples: weight * np.prod([function(tuples) for function in functions], axis=0)


def columns(objects: Columns, *names: str) -> np.ndarray:
    """The named columns side by side."""
    if missing := [name for name in names if name not in objects]:
        raise mpp.InputError(f"the objects have no '{missing[0]}', only {', '.join(list(objects)[:12])}")
    table = np.column_stack([objects[name] for name in names]).astype(float)
    for row, column in np.argwhere(~np.isfinite(table))[:1]:
        raise mpp.InputError(f"'{names[column]}' of object {row} is NaN or infinite")
    return table


class Product(Similarity):
    """The product of similarities, all taken at this term's order: objects must be alike in every way."""

    of: Annotated[Similarities, Field(min_length=1)]

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        return product_of(self.of, objects, scene, order)


class Spread(Similarity):
    """Objects are alike if their `features` vary little: Bai et al.'s equation 3, or 5 for pairs."""

    order: int = Field(3, ge=2, le=MAX_ORDER)
    features: tuple[str, ...] = Field(("darker", "lighter"), min_length=1)

    def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
        return partial(spread_similarity, standardise(columns(objects, *self.features), order))

    def route(self, objects: Columns, scene: mpp.SceneView, clusters: int) -> Route:
        return spread_route(columns(objects, *self.features), self.order, clusters)


class Precomputed(Similarity):
    """A symmetric matrix of pairwise similarities, with a row for each object. Its diagonal is ignored."""

    matrix: mpp.Array
    order: int = Field(2, ge=2, le=2)
    any_order = False

    @model_validator(mode="after")
    def _is_a_similarity(self) -> Self:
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
    """A term from a symmetric function of as many objects as its order, such as `f(a, b, c)`.

    It is NumPy code: each argument holds many objects, so `a.x` and `a.length` are arrays.
    """
    arguments = inspect.signature(similarity).parameters.values()
    arity = sum(argument.default is argument.empty for argument in arguments)
    if arity < 2:
        raise mpp.InputError(f"{similarity.__name__}: a similarity takes two objects or more")

    class Decorated(Similarity, abstract=True):
        order: int = Field(arity, ge=arity, le=arity)
        any_order = False

        def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
            records = np.rec.fromarrays(
                list(objects.values()), [(name, c.dtype) for name, c in objects.items()]
            )
            return lambda tuples: similarity(*(records[members] for members in tuples))

    names = {
        "type_name": similarity.__name__,
        "__module__": similarity.__module__,
        "__doc__": similarity.__doc__,
    }
    return type(similarity.__name__, (Decorated,), names)()
