"""Named values that Python and compiled code share through one pointer."""

import ctypes
import struct
from collections.abc import Mapping
from functools import lru_cache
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
        kinds = tuple(map(_kind, values, values.values()))
        layout, places, size = _arranged(type(self), tuple(values), kinds)  # type: ignore[arg-type]
        # The spare words keep two threads' bundles off one cache line.
        words = (ctypes.c_int64 * (size + 16))()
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
            value = vars(self)[name] = np.ascontiguousarray(value, kind.dtype)
            struct.pack_into(f"{1 + kind.ndim}q", self._words, 8 * word, value.ctypes.data, *value.shape)
        elif isinstance(kind, TupleKind):
            value = vars(self)[name] = tuple(map(kind.member, value))
            struct.pack_into(
                f"{kind.length}{'d' if kind.member is float else 'q'}", self._words, 8 * word, *value
            )
        else:
            vars(self)[name] = value
            self._words[word] = value.address


@lru_cache(maxsize=1024)
def _arranged(owner: type, names: tuple[str, ...], kinds: tuple) -> tuple[Layout, dict[str, tuple], int]:
    """The layout, each field's kind and first word, and the number of words."""
    fields, size = [], 0
    for name, kind in zip(names, kinds, strict=True):
        fields.append((name, kind, size))
        size += 1 + kind.ndim if isinstance(kind, ArrayKind) else getattr(kind, "length", 1)
    return Layout(owner, tuple(fields)), {name: (kind, word) for name, kind, word in fields}, size


class State(Bundle):
    """A bundle whose numbers compiled code may change. In any other, only the arrays' contents can."""


class Shared(Bundle):
    """A bundle whose arrays many chains use at once, so that compiled code may only read them."""


def _kind(name: str, value: Any) -> Any:
    if type(value) in (float, int, bool):
        return type(value)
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
    return Shared(**{name: _as_field(value) for name, value in values.items()})


def _as_field(value: Any) -> Any:
    if type(value) is float:
        return value
    if hasattr(value, "_asdict"):
        return bundled(value._asdict())
    if isinstance(value, Mapping):
        return bundled(value)
    return np.asarray(value) if isinstance(value, (list, tuple)) else value


def same(first: Any, second: Any) -> bool:
    """Whether two numbers are equal, or two bundles hold the same numbers and the very same arrays."""
    if isinstance(first, Bundle):
        return first._words.tobytes() == second._words.tobytes()
    return first == second
