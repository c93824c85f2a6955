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
"""The arguments that are filled from the run's image, each with the attribute of `Image` that it gets."""


def fields_of(*functions: tuple[Callable, int]) -> dict[str, Any]:
    """Return pydantic fields, as (type, default), for the parameters of some functions.

    Each function comes with the number of its leading arguments that are not parameters. A parameter that
    several functions share needs a default in only one of them. An Ellipsis stands for no default.
    """
    fields: dict[str, Any] = {}
    for function, skip in functions:
        for parameter in further_parameters(function, skip):
            name = parameter.name
            annotation, default = _field(parameter)
            earlier_default = fields[name][1] if name in fields else ...
            if name in IMAGE_ARGUMENTS and default is ...:
                continue
            if earlier_default is ...:
                fields[name] = annotation, default
            elif default is not ... and not np.array_equal(earlier_default, default):
                raise InputError(f"{function.__name__}: '{name}' has two different defaults; give it once")
    return fields


def further_parameters(function: Callable, skip: int) -> list[inspect.Parameter]:
    """Return a function's arguments after the first `skip`, with their annotations evaluated."""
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


def _field(parameter: inspect.Parameter) -> tuple[object, Any]:
    """Return a parameter's type and default. Without an annotation, the default decides the type."""
    default: Any = ... if parameter.default is parameter.empty else parameter.default
    annotation = parameter.annotation
    if annotation is parameter.empty:
        annotation = _type_for(default)
    if annotation is np.ndarray:
        return Array, default if default is ... else np.asarray(default)
    return annotation, default


def _type_for(default: Any) -> object:
    if np.ndim(default):
        return np.ndarray
    if type(default) in (bool, str):
        return type(default)
    if type(default) is float:
        # It stays a float when it is set to a whole number, which would otherwise compile again.
        return float | Array
    return int | float | Array


def subclass_with(base: Any, name: str, module: str, members: dict) -> Any:
    """Return an unregistered subclass of a part's class, with these members as class variables.

    Members that the base has already are left out, since they count in a stored run's identity.
    """
    members = {key: value for key, value in members.items() if getattr(base, key, ...) != value}
    namespace = {"__module__": module, "__annotations__": dict.fromkeys(members, ClassVar[Any]), **members}
    return type(base)(name, (base,), namespace, abstract=True)


def define_part(base: Any, doc: str | None, fields: dict, **inherited: Any) -> Any:
    """Register a subclass of `base` with these new fields, and with new defaults for `inherited` ones.

    Returns a part if every field has a default, and otherwise the class.
    """
    name = base.__name__
    for field in fields:
        if hasattr(base, field) or field in base.model_fields:
            raise InputError(f"{name}: a parameter cannot be called '{field}'")
    fields = inherited | fields
    from_data = {key: default for key, (_, default) in fields.items() if isinstance(default, FromData)}
    for key in from_data:  # such a field is None until `Part.for_data` fills it in
        annotation, _ = fields[key]
        fields[key] = annotation | None, None
    fields["type_name"] = ClassVar[str], name
    if from_data:
        fields["defaults_from_data"] = ClassVar[Any], from_data
    part_class = create_model(name, __base__=base, __module__=base.__module__, __doc__=doc, **fields)
    if any(field.is_required() for field in part_class.model_fields.values()):
        return part_class
    return part_class()
