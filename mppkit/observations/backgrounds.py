"""What a signal's mean is where there are no objects."""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from mppkit.errors import InputError
from mppkit.observations.base import fields_and_columns
from mppkit.parts import Part
from mppkit.parts.data_arguments import Column
from mppkit.parts.fields import read_array, write_array
from mppkit.parts.functions import define_part, subclass_with
from mppkit.parts.part import dump_part, parse_part


@lru_cache(maxsize=64)
def _arguments_of(function: Callable) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


class Background(Part, abstract=True):
    """The static `function(...)` gives its value at every point at once, as plain Python on arrays.

    Each argument is one of its own fields, else one of the signal's, else a coordinate or a column.
    """

    kind = "background"
    _takes_parameters: ClassVar[bool] = True
    function: ClassVar[Callable[..., Any]]
    from_columns: ClassVar[Mapping[str, Column]] = {}

    def at(self, known: Mapping[str, Any]) -> Any:
        """A number, or one for each point. `known` has the signal's fields and the columns."""
        arguments = {}
        for name in _arguments_of(self.function):
            own = getattr(self, name, None)
            arguments[name] = known[name] if own is None else own
        try:
            return self.function(**arguments)
        except Exception as error:  # the user's own code
            advice = "; a column that indexes needs `mpp.column(labels=True)`" * isinstance(error, IndexError)
            cause = f"{type(error).__name__}: {error}{advice}"
            raise InputError(f"background '{self.type_name}' failed with {cause}") from None


def background(function: Callable) -> Any:
    """A background from a function of coordinates, columns and parameters, which works on whole arrays.

    >>> @background
    ... def ramp(x, level=0.0, slope=0.0):
    ...     return level + slope * x
    >>> ramp(slope=2.0).at({"x": np.array([1.0, 3.0])})
    array([2., 6.])
    """
    fields, columns = fields_and_columns((function, 0))
    members = {"function": staticmethod(function), "from_columns": columns}
    base = subclass_with(Background, function.__name__, function.__module__, members)
    return define_part(base, function.__doc__, fields)


def sharing_fields(function: Callable, name: str, module: str) -> Any:
    """A background with no fields of its own, for a function that is given to the decorator `signal`."""
    return define_part(
        subclass_with(Background, name, module, {"function": staticmethod(function)}), None, {}
    )


def _read(given: Any, info: ValidationInfo) -> Any:
    is_name = isinstance(given, str) and given.isidentifier()
    if isinstance(given, Part | type) or is_name or (isinstance(given, Mapping) and "file" not in given):
        return parse_part("background", given, info)
    if callable(given):
        raise ValueError("a function becomes a background by the decorator `mpp.background`")
    if isinstance(given, int | float | np.number) and not isinstance(given, bool):
        if not math.isfinite(given):
            raise ValueError("should be finite")
        return float(given)
    return read_array(given, info)


def _write(value: Any, info: SerializationInfo) -> Any:
    if isinstance(value, float):
        return value
    return dump_part(value, info) if isinstance(value, Part) else write_array(value, info)


AnyBackground = Annotated[Any, PlainValidator(_read), PlainSerializer(_write)]
"""A number, an array or a `Background`."""
