"""The background: what a signal's mean is where there are no objects."""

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
    """A background that is computed from coordinates, columns and parameters.

    The decorator `background` makes one from a function. A subclass defines the static method `function`.

    Example:
        ```python
        class Slope(mpp.Background):
            from_columns = {"x": mpp.column()}
            slope: float = 0.0

            @staticmethod
            def function(x, slope):
                return slope * x
        ```
    """

    kind = "background"
    _takes_parameters: ClassVar[bool] = True
    function: ClassVar[Callable[..., Any]]
    """Returns the background at all the data points at once. It runs as plain Python, on arrays.

    Each argument is one of the background's fields, else one of the signal's, else a coordinate or a column.
    """
    from_columns: ClassVar[Mapping[str, Column]] = {}
    """The arguments of `function` that are read from the data, unless they are given a value."""

    def at(self, known: Mapping[str, object]) -> np.ndarray | float:
        """Return one number, or one for each data point. It is called whenever the mean is recomputed.

        Args:
            known: the signal's fields and the data's columns, by name.
        """
        arguments = {}
        for name in _arguments_of(self.function):
            own = getattr(self, name, None)
            arguments[name] = known[name] if own is None else own
        try:
            return self.function(**arguments)
        except Exception as error:  # the user's own code
            cause = f"{type(error).__name__}: {error}"
            if isinstance(error, IndexError):
                cause += "; a column that indexes needs `mpp.column(labels=True)`"
            raise InputError(f"background '{self.type_name}' failed with {cause}") from None


def background(function: Callable) -> Any:
    """Make a background from a function of coordinates, columns and parameters.

    Args:
        function: it runs as plain Python on whole arrays. An argument with a default is a parameter, and one
            without is a coordinate or a column.

    Returns:
        A `Background` to give to a signal. Model files know it by the function's name.

    Example:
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


def sharing_fields(function: Callable, name: str, module: str) -> Background:
    """Return a background whose arguments are the signal's fields, for a function given to `signal`."""
    base = subclass_with(Background, name, module, {"function": staticmethod(function)})
    return define_part(base, None, {})


def _read(given: object, info: ValidationInfo) -> Background | np.ndarray | float:
    is_name = isinstance(given, str) and given.isidentifier()
    is_description = isinstance(given, Mapping) and "file" not in given
    if isinstance(given, Part | type) or is_name or is_description:
        return parse_part("background", given, info)
    if callable(given):
        raise ValueError("a function becomes a background by the decorator `mpp.background`")
    if isinstance(given, int | float | np.number) and not isinstance(given, bool):
        if not math.isfinite(given):
            raise ValueError("should be finite")
        return float(given)
    return read_array(given, info)


def _write(value: Background | np.ndarray | float, info: SerializationInfo) -> Any:
    if isinstance(value, float):
        return value
    return dump_part(value, info) if isinstance(value, Part) else write_array(value, info)


AnyBackground = Annotated[Any, PlainValidator(_read), PlainSerializer(_write)]
"""A number, an array or a `Background`."""
