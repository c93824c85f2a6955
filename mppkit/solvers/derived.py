"""Quantities that are worked out at each draw, from the parameters or from all the objects."""

import inspect
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from mppkit.common.limits import MOST_PARTS
from mppkit.errors import InputError
from mppkit.observations.likelihoods import Objects
from mppkit.parts import DUMPER, Part, SceneView, parser
from mppkit.parts.fields import Array, Name
from mppkit.parts.functions import define_part, fields_of, subclass_with
from mppkit.parts.unknowns import NAME, Unknown, Values, leaves, replaced


class Derived(Part, abstract=True):
    """A derived quantity: a number or an array that `posterior` holds at every draw.

    It has no effect on the chain. A subclass defines the static method `quantity(objects, ...)`, which runs
    as plain Python. It gets the objects as a `Likelihood` does, and its further arguments from the fields,
    which may be parameters. The decorator `derived` is a shorter way to make one.

    Attributes:
        name: its name in `posterior`. By default that of its type.

    Example:
        ```python
        class CountLeft(mpp.Derived):
            limit: float = 0.5

            @staticmethod
            def quantity(objects, limit):
                return (objects.x < limit).sum()
        ```
    """

    kind = "derived"
    _takes_parameters: ClassVar[bool] = True
    quantity: ClassVar[Callable[..., Any]]

    name: Name = None

    @property
    def label(self) -> str:
        return self.name or self.type_name

    def at(self, objects: Objects, values: Values) -> ArrayLike:
        """The quantity for these objects and these values of the parameters."""
        fields = dict(vars(self))
        for name, given in self._unknown.items():
            value = np.asarray(replaced(given, lambda unknown: unknown.at(values)))
            fields[name] = value if value.ndim else value[()]
        return self.quantity(objects, *[fields[name] for name in type(self).model_fields if name != "name"])

    def check(self, scene: SceneView) -> None:
        for name in self.parameter_priors():
            if name not in scene.priors:
                raise InputError(f"no term or mark uses its parameter '{name}'")
        others = [other.label for other in scene.model.derived or () if other is not self]
        if self.label in (*others, *scene.priors, *scene.statistic_names, *_RESERVED):
            raise InputError(f"the name '{self.label}' is taken; give it another `name`")


_RESERVED = "n_objects", "energy", "chain", "draw"


class Expression(Derived):
    """An expression of parameters, such as `$width / $height`."""

    value: float | Array

    @staticmethod
    def quantity(objects: Objects, value: ArrayLike) -> ArrayLike:
        return value


def derived(quantity: Callable) -> Any:
    """Make a derived quantity from a function, so that `posterior` holds its value at every draw.

    Args:
        quantity: a plain Python function of the objects that returns a number or an array of fixed shape.
            Its further arguments become fields, which may be given parameters.

    Returns:
        A `Derived` part for the model's `derived`, or its class if some argument has no default.

    Example:
        ```python
        @mpp.derived
        def total_flux(objects):
            return objects.flux.sum()

        model = model.replace(derived=[total_flux])
        ```
    """
    fields = fields_of((quantity, 1))
    name = quantity.__name__.strip("<>")
    base = subclass_with(Derived, name, quantity.__module__, {"quantity": staticmethod(quantity)})
    return define_part(base, quantity.__doc__, fields)


def _as_parts(given: object) -> list[object]:
    """Read a model's `derived`: a mapping by name, or a list of functions, parts and such mappings."""
    items = given if isinstance(given, list | tuple) else [given]
    parts = []
    for item in items:
        if isinstance(item, Mapping) and "type" not in item:
            parts += [_as_part(value, name) for name, value in item.items()]
        else:
            parts.append(_as_part(item, None))
    return parts


def _is_expression(given: object) -> bool:
    """Whether a value, or anything within it, is a parameter or text that names one."""
    return any(
        isinstance(leaf, Unknown) or (isinstance(leaf, str) and NAME.search(leaf)) for leaf in leaves(given)
    )


def _as_part(given: object, name: str | None) -> object:
    """One entry of `derived`, as a part or as what the parser makes one from."""
    if _is_expression(given):
        if name is None:
            raise ValueError(f"an expression needs a name, as in {{'ratio': {given}}}")
        given = {"type": "expression", "value": given}
    elif inspect.isfunction(given):
        if name is None and given.__name__ == "<lambda>":
            raise ValueError("a lambda needs a name, as in {'total': lambda objects: ...}")
        given = derived(_renamed(given, name) if name else given)
    if name is None:
        return given
    if isinstance(given, Derived | type):
        return given(name=name)
    if isinstance(given, Mapping):
        return {**given, "name": name}
    return {"type": given, "name": name}


def _renamed(function: FunctionType, name: str) -> FunctionType:
    """A copy under another name. Parts are told apart by their types' names, which all lambdas share."""
    copy = FunctionType(
        function.__code__, function.__globals__, name, function.__defaults__, function.__closure__
    )
    copy.__annotations__ = function.__annotations__
    copy.__module__ = function.__module__
    return copy


DerivedQuantities = Annotated[
    tuple[Annotated[Derived, parser("derived"), DUMPER], ...],
    Field(max_length=MOST_PARTS),
    BeforeValidator(_as_parts),
]
