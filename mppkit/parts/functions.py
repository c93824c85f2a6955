"""Parts from plain functions. A function's further arguments become the part's parameters."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from pydantic import create_model

from mppkit.errors import InputError
from mppkit.parts.data_arguments import FromData
from mppkit.parts.fields import Array

IMAGE_ARGUMENTS = {"image": "grey", "raw_image": "raw", "image_proportions": "proportions"}
"""The arguments that the run's image fills, each with one of its attributes."""


def fields_of(*functions: tuple[Callable, int]) -> dict[str, Any]:
    """pydantic fields for the arguments after each function's first few. One default serves them all."""
    fields: dict[str, Any] = {}
    for function, skip in functions:
        for parameter in further_parameters(function, skip):
            name, (kind, default) = parameter.name, _field(parameter)
            known = fields.get(name, (None, ...))[1]
            if known is ... and (name not in IMAGE_ARGUMENTS or default is not ...):
                fields[name] = kind, default
            elif default is not ... and not np.array_equal(known, default):
                raise InputError(f"{function.__name__}: '{name}' has two different defaults; give it once")
    return fields


def further_parameters(function: Callable, skip: int) -> list[inspect.Parameter]:
    if not callable(function):
        raise InputError(f"a part is made from a function, not from {function!r:.40}")
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < skip or any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
        raise InputError(f"{function.__name__}: it needs {skip} named argument(s) first, then its parameters")
    # Only the parameters' annotations are read: those of the objects may name things for a type checker.
    scope = getattr(function, "__globals__", {})
    return [
        p.replace(annotation=eval(p.annotation, scope)) if isinstance(p.annotation, str) else p
        for p in parameters[skip:]
    ]


def _field(parameter: inspect.Parameter) -> tuple[Any, Any]:
    """A type and a default. Without an annotation, the default decides the type."""
    default: Any = ... if parameter.default is parameter.empty else parameter.default
    kind = parameter.annotation
    if kind is parameter.empty:
        # A float stays one when it is set to a whole number, which would otherwise compile again.
        scalar = {bool: bool, str: str, float: float | Array}.get(type(default), int | float | Array)
        kind = np.ndarray if np.ndim(default) else scalar
    if kind is np.ndarray:
        return Array, default if default is ... else np.asarray(default)
    return kind, default


def subclass_with(base: Any, name: str, module: str, members: dict) -> Any:
    """Members that the base has already are left out, since they count in a stored run's identity."""
    members = {key: value for key, value in members.items() if getattr(base, key, ...) != value}
    namespace = {"__module__": module, "__annotations__": dict.fromkeys(members, ClassVar[Any]), **members}
    return type(base)(name, (base,), namespace, abstract=True)


def define_part(base: Any, doc: str | None, fields: dict, **inherited: Any) -> Any:
    """Register `base` with these fields. Returns a part if every field has a default, else the class."""
    name, module = base.__name__, base.__module__
    if taken := [field for field in fields if hasattr(base, field) or field in base.model_fields]:
        raise InputError(f"{name}: a parameter cannot be called '{taken[0]}'")
    fields = inherited | fields
    sources = {key: default for key, (_, default) in fields.items() if isinstance(default, FromData)}
    fields |= {key: (fields[key][0] | None, None) for key in sources}
    fields["type_name"] = ClassVar[str], name
    if sources:
        fields["defaults_from_data"] = ClassVar[Any], sources
    part = create_model(name, __base__=base, __module__=module, __doc__=doc, **fields)
    return part if any(field.is_required() for field in part.model_fields.values()) else part()
