"""Named values that Python and compiled code share through one pointer."""

from collections.abc import Mapping
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np


class ArrayKind(NamedTuple):
    dtype: np.dtype
    ndim: int


class TupleKind(NamedTuple):
    member: type
    length: int


class Layout(NamedTuple):
    """The type of a bundle: its class, and each field's name, kind and first word."""

    owner: type
    fields: tuple[tuple[str, Any, int], ...]

    def methods(self) -> tuple[FunctionType, ...]:
        """Those that compiled code can call on this bundle and on the ones that it holds."""
        own = [getattr(member, "fget", member) for member in public_members(self.owner).values()]
        return (*own, *(f for _, kind, _ in self.fields if isinstance(kind, Layout) for f in kind.methods()))


def public_members(owner: type) -> dict[str, Any]:
    """The methods and properties of a bundle's class, which work in compiled code only."""
    return {name: member for name, member in vars(owner).items() if not name.startswith("_")}


class Bundle:
    """A C struct of numbers, tuples, arrays and other bundles, which both sides see as attributes.

    An array is held as its address and shape, so compiled code counts no references.
    """

    layout: Layout
    address: int

    def __init__(self, /, **values: Any) -> None:
        fields, size = [], 0
        for name, value in values.items():
            kind = _kind(name, value)
            fields.append((name, kind, size))
            size += 1 + kind.ndim if isinstance(kind, ArrayKind) else getattr(kind, "length", 1)
        # The spare words keep two threads' bundles off one cache line.
        words = np.zeros(size + 16, np.int64)
        vars(self).update(
            layout=Layout(type(self), tuple(fields)),
            address=words.ctypes.data,
            _places={name: (kind, word) for name, kind, word in fields},
            _words=words,
            _floats=words.view(np.float64),
        )
        for name, value in values.items():
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_places", ()):
            raise AttributeError(name)
        kind, word = self._places[name]
        return kind((self._floats if kind is float else self._words)[word])

    def __setattr__(self, name: str, value: Any) -> None:
        kind, word = self._places[name]
        if isinstance(kind, ArrayKind):
            value = vars(self)[name] = np.ascontiguousarray(value, kind.dtype)
            self._words[word : word + 1 + kind.ndim] = value.ctypes.data, *value.shape
        elif isinstance(kind, TupleKind):
            vars(self)[name] = tuple(map(kind.member, value))
            (self._floats if kind.member is float else self._words)[word : word + kind.length] = value
        elif isinstance(kind, Layout):
            vars(self)[name] = value
            self._words[word] = value.address
        else:
            (self._floats if kind is float else self._words)[word] = value


class State(Bundle):
    """A bundle whose numbers compiled code may change. In any other, only the arrays' contents can."""


class Shared(Bundle):
    """A bundle whose arrays many chains use at once, so that compiled code may only read them."""


def _kind(name: str, value: Any) -> Any:
    if isinstance(value, Bundle):
        return value.layout
    if isinstance(value, tuple):
        return TupleKind(_kind(name, value[0]), len(value))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufV":
        return ArrayKind(value.dtype, value.ndim)
    for kind, numpy_kind in (bool, np.bool_), (int, np.integer), (float, np.floating):
        if isinstance(value, (kind, numpy_kind)):
            return kind
    raise TypeError(f"'{name}' is {value!r:.40}, but compiled code takes only numbers and arrays of numbers")


def bundled(values: Mapping[str, Any]) -> Bundle:
    """Bundle a part's arguments: mappings and named tuples nest, and other sequences become arrays."""

    def convert(value: Any) -> Any:
        if hasattr(value, "_asdict"):
            return bundled(value._asdict())
        if isinstance(value, Mapping):
            return bundled(value)
        return np.asarray(value) if isinstance(value, (list, tuple)) else value

    return Shared(**{name: convert(value) for name, value in values.items()})


def same(first: Any, second: Any) -> bool:
    """Whether two numbers are equal, or two bundles hold the same numbers and the very same arrays."""
    if isinstance(first, Bundle):
        return first._words.tobytes() == second._words.tobytes()
    return first == second
