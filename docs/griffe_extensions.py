"""Extensions to griffe, which reads the source for the API reference."""

import pkgutil
import re

import griffe
from pydantic.fields import FieldInfo

import mppkit as mpp
from mppkit.parts.spec import Spec

# A prompt, and the lines that follow it up to the next blank line.
DOCTEST = re.compile(r"^( *)>>> .*(\n\1.*\S.*)*", re.M)


class FencedDoctests(griffe.Extension):
    """Put doctests into code blocks. Markdown would read their prompts as nested quotations."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = DOCTEST.sub(r"\1```pycon\n\g<0>\n\1```", obj.docstring.value)


class FieldsAsSignature(griffe.Extension):
    """Show a pydantic class's fields and their defaults as its signature, in place of `**fields`."""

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
