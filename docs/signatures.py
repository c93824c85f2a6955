"""A griffe extension that shows a pydantic class's fields, with their defaults, as its signature.

Without it, the API reference would show every part as `Part(**fields)`.
"""

import pkgutil

import griffe
from pydantic.fields import FieldInfo

import mppkit as mpp
from mppkit.parts.spec import Spec


class FieldsAsSignature(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: object) -> None:
        try:
            actual = pkgutil.resolve_name(cls.path)
        except AttributeError:  # it is defined only for type checkers, or inside a function
            return
        if isinstance(actual, type) and issubclass(actual, Spec):
            parameters = griffe.Parameters(griffe.Parameter("self"), *parameters_of(actual))
            cls.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def parameters_of(spec: type[Spec]) -> list[griffe.Parameter]:
    """List the fields that can be given by position, then the class's other fields, then inherited ones."""
    by_position = positional_fields(spec)
    declared = [name for base in spec.__mro__ for name in vars(base).get("__annotations__", ())]
    parameters = []
    for name in dict.fromkeys([*by_position, *declared, *spec.model_fields]):
        if name not in spec.model_fields:
            continue
        kinds = griffe.ParameterKind
        kind = kinds.positional_or_keyword if name in by_position else kinds.keyword_only
        parameters.append(griffe.Parameter(name, kind=kind, default=default_text(spec.model_fields[name])))
    if spec is mpp.Model:  # its own `__init__` supplies this default
        parameters[0].default = '"point"'
    return parameters


def positional_fields(spec: type[Spec]) -> list[str]:
    if spec is mpp.Model:
        return ["object"]
    if issubclass(spec, mpp.Distribution):
        return [name for name in spec.model_fields if name not in mpp.Distribution.model_fields]
    return []


def default_text(field: FieldInfo) -> str | None:
    """Write a field's default as Python. A required field has none, and a long one is left as dots."""
    if field.is_required():
        return None
    text = repr(field.get_default(call_default_factory=True))
    return "..." if len(text) > 40 else text
