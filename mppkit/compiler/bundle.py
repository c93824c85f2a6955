"""Named values that Python and compiled code share through one pointer."""

import ctypes
import struct
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

_SPARE_WORDS = 16  # they keep two threads' bundles off one cache line

Kind: TypeAlias = "type | ArrayKind | TupleKind | Layout"
"""What a field holds: a float, an int, a bool, an array, a tuple or another bundle."""


class ArrayKind(NamedTuple):
    dtype: np.dtype
    ndim: int


class TupleKind(NamedTuple):
    member: type
    length: int


class Layout(NamedTuple):
    """The type of a bundle: its class, and each field's name, kind and first word."""

    owner: type
    fields: tuple[tuple[str, Kind, int], ...]

    def methods(self) -> tuple[FunctionType, ...]:
        """The methods that compiled code can call on this bundle and on the ones that it holds."""
        methods = [function_of(member) for member in public_members(self.owner).values()]
        for _, kind, _ in self.fields:
            if isinstance(kind, Layout):
                methods += kind.methods()
        return tuple(methods)


def public_members(owner: type) -> dict[str, Callable | property]:
    """The methods and properties of a bundle's class, which work in compiled code only."""
    return {name: member for name, member in vars(owner).items() if not name.startswith("_")}


def function_of(member: Callable | property) -> FunctionType:
    """The function behind a method or a property."""
    function = member.fget if isinstance(member, property) else member
    assert isinstance(function, FunctionType)
    return function


class Bundle:
    """A C struct of numbers, tuples, arrays and other bundles, which both sides see as attributes.

    An array is held as its address and shape, so compiled code counts no references.
    """

    layout: Layout
    address: int

    def __init__(self, /, **values: object) -> None:
        kinds = tuple(map(_kind, values, values.values()))
        layout, places, size = _arranged(type(self), tuple(values), kinds)  # type: ignore[arg-type]
        words = (ctypes.c_int64 * (size + _SPARE_WORDS))()
        view = memoryview(words).cast("B")
        vars(self).update(
            layout=layout,
            address=ctypes.addressof(words),
            _places=places,
            _words=view.cast("q"),
            _floats=view.cast("d"),
        )
        for name, value in values.items():
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_places", ()):
            raise AttributeError(name)
        kind, word = self._places[name]
        return self._floats[word] if kind is float else kind(self._words[word])

    def __setattr__(self, name: str, value: Any) -> None:
        kind, word = self._places[name]
        if kind is float:
            self._floats[word] = value
        elif kind is int or kind is bool:
            self._words[word] = int(value)
        elif isinstance(kind, ArrayKind):
            array = np.ascontiguousarray(value, kind.dtype)
            vars(self)[name] = array  # this also keeps its memory alive
            struct.pack_into(f"{1 + kind.ndim}q", self._words, 8 * word, array.ctypes.data, *array.shape)
        elif isinstance(kind, TupleKind):
            members = tuple(map(kind.member, value))
            vars(self)[name] = members
            code = "d" if kind.member is float else "q"
            struct.pack_into(f"{kind.length}{code}", self._words, 8 * word, *members)
        else:
            vars(self)[name] = value
            self._words[word] = value.address


@lru_cache(maxsize=1024)
def _arranged(
    owner: type, names: tuple[str, ...], kinds: tuple[Kind, ...]
) -> tuple[Layout, dict[str, tuple[Kind, int]], int]:
    """The layout, each field's kind and first word, and the number of words."""
    fields = []
    size = 0
    for name, kind in zip(names, kinds, strict=True):
        fields.append((name, kind, size))
        size += _words_in(kind)
    places = {name: (kind, word) for name, kind, word in fields}
    return Layout(owner, tuple(fields)), places, size


def _words_in(kind: Kind) -> int:
    if isinstance(kind, ArrayKind):
        return 1 + kind.ndim  # the address, and then the shape
    if isinstance(kind, TupleKind):
        return kind.length
    return 1


class State(Bundle):
    """A bundle whose numbers compiled code may change. In any other, only the arrays' contents can."""


class Shared(Bundle):
    """A bundle whose arrays many chains use at once, so that compiled code may only read them."""


def _kind(name: str, value: object) -> Kind:
    if type(value) in (float, int, bool):
        return type(value)
    if isinstance(value, Bundle):
        return value.layout
    if isinstance(value, tuple):
        return TupleKind(_scalar_kind(name, value[0]), len(value))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufV":
        return ArrayKind(value.dtype, value.ndim)
    return _scalar_kind(name, value)


def _scalar_kind(name: str, value: object) -> type:
    for kind, numpy_kind in (bool, np.bool_), (int, np.integer), (float, np.floating):
        if isinstance(value, (kind, numpy_kind)):
            return kind
    raise TypeError(f"'{name}' is {value!r:.40}, but compiled code takes only numbers and arrays of numbers")


def bundled(values: Mapping[str, object]) -> Bundle:
    """Bundle a part's arguments: mappings and named tuples nest, and other sequences become arrays."""
    return Shared(**{name: _as_field(value) for name, value in values.items()})


def _as_field(value: object) -> object:
    if type(value) is float:  # the usual case, tested first for speed
        return value
    if hasattr(value, "_asdict"):
        return bundled(value._asdict())
    if isinstance(value, Mapping):
        return bundled(value)
    if isinstance(value, list | tuple):
        return np.asarray(value)
    return value


def same(first: object, second: object) -> bool:
    """Whether two numbers are equal, or two bundles hold the same numbers and the very same arrays."""
    if isinstance(first, Bundle) and isinstance(second, Bundle):
        return first._words.tobytes() == second._words.tobytes()
    return first == second
