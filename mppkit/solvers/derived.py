"""Quantities that are worked out at each draw, from the parameters or from all the objects."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from mppkit.common.limits import MOST_PARTS
from mppkit.errors import InputError
from mppkit.observations.likelihoods import Objects
from mppkit.parts import DUMPER, Part, SceneView, parser
from mppkit.parts.fields import Array, Name
from mppkit.parts.functions import define_part, fields_of, subclass_with
from mppkit.parts.unknowns import NAME, Unknown, Values, leaves, replaced


class Derived(Part, abstract=True):
    """A number or an array that `posterior` holds at every draw. It has no effect on the chain.

    Its static `quantity(objects, ...)` runs as plain Python. It gets the objects as a `Likelihood` does, and
    its further arguments from the fields, which may be parameters.

    Attributes:
        name: in `posterior`. By default its type's.
    """

    kind = "derived"
    _takes_parameters: ClassVar[bool] = True
    quantity: ClassVar[Callable[..., Any]]

    name: Name = None

    @property
    def label(self) -> str:
        return self.name or self.type_name

    def at(self, objects: Objects, values: Values) -> Any:
        """Its value for these objects and these values of the parameters."""
        fields = vars(self) | {
            name: np.asarray(replaced(given, lambda unknown: unknown.at(values)))[()]
            for name, given in self._unknown.items()
        }
        return self.quantity(objects, *[fields[name] for name in type(self).model_fields if name != "name"])

    def check(self, scene: SceneView) -> None:
        for name in self.parameter_priors().keys() - scene.priors.keys():
            raise InputError(f"no term or mark uses its parameter '{name}'")
        others = [own.label for own in scene.model.derived or () if own is not self]
        if self.label in (*others, *scene.priors, *scene.statistic_names, *_RESERVED):
            raise InputError(f"the name '{self.label}' is taken; give it another `name`")


_RESERVED = "n_objects", "energy", "chain", "draw"


class Expression(Derived):
    """An expression of parameters, such as `$width / $height`."""

    value: float | Array

    @staticmethod
    def quantity(objects: Objects, value: Any) -> Any:
        return value


def derived(quantity: Callable) -> Any:
    """A derived quantity from `quantity(objects, ...)`. Further arguments are parameters. See `Derived`."""
    fields = fields_of((quantity, 1))
    name = quantity.__name__.strip("<>")
    base = subclass_with(Derived, name, quantity.__module__, {"quantity": staticmethod(quantity)})
    return define_part(base, quantity.__doc__, fields)


def _as_parts(given: Any) -> Any:
    """From a mapping by name, or a list of functions, parts and such mappings."""
    found = []
    for item in given if isinstance(given, list | tuple) else [given]:
        if isinstance(item, Mapping) and "type" not in item:
            found += [_as_part(own, name) for name, own in item.items()]
        else:
            found.append(_as_part(item, None))
    return found


def _as_part(given: Any, name: str | None) -> Any:
    if any(isinstance(own, Unknown) or isinstance(own, str) and NAME.search(own) for own in leaves(given)):
        given = {"type": "expression", "value": given}
        if name is None:
            raise ValueError(f"an expression needs a name, as in {{'ratio': {given['value']}}}")
    elif inspect.isfunction(given):
        if name is None and given.__name__ == "<lambda>":
            raise ValueError("a lambda needs a name, as in {'total': lambda objects: ...}")
        given = derived(_renamed(given, name) if name else given)
    if name is None:
        return given
    if isinstance(given, Derived | type):
        return given(name=name)
    return {**given, "name": name} if isinstance(given, Mapping) else {"type": given, "name": name}


def _renamed(function: Any, name: str) -> Callable:
    """Parts are told apart by the names of their types, which all lambdas would share."""
    copy = type(function)(
        function.__code__, function.__globals__, name, function.__defaults__, function.__closure__
    )
    copy.__annotations__, copy.__module__ = function.__annotations__, function.__module__
    return copy


DerivedQuantities = Annotated[
    tuple[Annotated[Derived, parser("derived"), DUMPER], ...],
    Field(max_length=MOST_PARTS),
    BeforeValidator(_as_parts),
]
