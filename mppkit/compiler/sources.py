"""What a plain Python function refers to, and a fingerprint of all that would be compiled into it."""

import contextlib
import dis
import enum
import hashlib
import sys
import sysconfig
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from mppkit.parts.data_arguments import Column, FromData
from mppkit.parts.unknowns import Unknown

# numba has its own version of these modules' functions.
_NATIVE = ("builtins", "cmath", "math", "numba", "numpy", "operator", "random", "scipy")
_WRAPPED = "__func__", "__self__", "fget", "func", "args", "keywords"
# Defaults in whose place compiled code is given a value at run time. It could not read them themselves.
_STAND_INS = Column, FromData, Unknown
_THIS_PROCESS = uuid.uuid4().hex
_LONGEST_TEXT = 100_000
_OURS: dict[object, str] = {}  # only users' functions change while a process runs


def _is_native(module: str | None) -> bool:
    """Whether numba, or `intrinsics`, has its own version of this module's functions."""
    return (module or "").partition(".")[0] in _NATIVE or module == "mppkit.compiler.primitives"


def python_function(value: object) -> FunctionType | None:
    """The function to compile for `value`, if it is one. A numba dispatcher gives its original."""
    function = getattr(value, "py_func", value)
    return function if isinstance(function, FunctionType) and not _is_native(function.__module__) else None


@cache
def _dotted_names(code: CodeType) -> tuple[tuple[str, ...], ...]:
    """The global and enclosed names that some code reads, each with the attributes that follow it."""
    names: list[list[str]] = []
    follows_name = False
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            names.append([instruction.argval])
            follows_name = True
        elif follows_name and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            names[-1].append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            follows_name = False
    found = [tuple(name) for name in names]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # a nested function
            found += _dotted_names(constant)
    return tuple(dict.fromkeys(found))


def references(function: Callable) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each global or enclosed value that `function` reads, followed through modules, with its dotted name."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    enclosed = {name: cell.cell_contents for name, cell in cells}
    for first, *attributes in _dotted_names(function.__code__):
        scope = enclosed if first in enclosed else function.__globals__
        if first not in scope:
            continue
        value = scope[first]
        path = [first]
        for attribute in attributes:
            is_followed = isinstance(value, ModuleType) and not _is_native(value.__name__)
            if not (is_followed and hasattr(value, attribute)):
                break
            value = getattr(value, attribute)
            path.append(attribute)
        yield tuple(path), value


def is_ours(function: Callable) -> bool:
    """Whether a function is the library's or a built-in model's, rather than a user's."""
    return (function.__module__ or "").startswith("mppkit.")


def has_unsigned_indices(function: Callable) -> bool:
    """Whether its module sets `UNSIGNED_INDICES`: a promise never to count from an array's end."""
    return bool(function.__globals__.get("UNSIGNED_INDICES"))


@cache
def is_library(file: str | Path | None) -> bool:
    """Whether a module's file is Python's, ours or an installed package's, and so not edited."""
    path = Path(file or "/").resolve()
    if {"site-packages", "dist-packages"} & set(path.parts):
        return True
    ours = Path(__file__).resolve().parents[1]
    homes = [Path(sysconfig.get_path("stdlib")).resolve(), ours]
    homes += [inner.resolve() for inner in ours.iterdir()]  # in a checkout, some of these are links
    return any(path.is_relative_to(home) for home in homes)


def fingerprint(value: object, known: Collection[str] | None = None) -> str:
    """A hash that changes with a function's code, its helpers' code and every value that they read.

    Without `known` it is a key for compiled code. With it, it is part of a stored run's identity: `known`
    lists files whose content is hashed elsewhere, and their code and the libraries' counts by name alone.
    """
    return _hashed(_Describer(known).text(value))


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class _Describer:
    """Writes a value, and all that it refers to, as text. Stored runs hold hashes of this very text."""

    def __init__(self, known: Collection[str] | None) -> None:
        self._known = known
        self._for_compiler = known is None
        self._hashes: dict[object, str] = {}  # of the functions, classes and modules met so far

    def text(self, value: Any) -> str:
        if type(value) is str:
            return repr(value)
        if self._for_compiler and type(value) is FunctionType and value in _OURS:
            return _OURS[value]
        value = python_function(value) or value
        if self._for_compiler and isinstance(value, _STAND_INS):
            return type(value).__name__
        if isinstance(value, CodeType):
            value = value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_argcount
        if isinstance(value, Mapping):
            return self.text(list(value.items()))
        if isinstance(value, tuple | list | set | frozenset):
            return self._collection(value)
        if isinstance(value, staticmethod | classmethod | property | cached_property | MethodType | partial):
            return self.text([getattr(value, name, None) for name in _WRAPPED])
        if isinstance(value, FunctionType | ModuleType | type) and not isinstance(value, enum.EnumType):
            return self._definition(value)
        return _plain_text(value) or self._opaque(value)

    def _collection(self, values: Collection) -> str:
        items = [self.text(item) for item in values]
        if not isinstance(values, Sequence):
            items.sort()
        text = f"{getattr(values, '_fields', '')}{items}"
        # Each level of nesting doubles the backslashes, which would soon fill the memory.
        return text if len(text) < _LONGEST_TEXT else _hashed(text)

    def _definition(self, value: FunctionType | ModuleType | type) -> str:
        """The hash of a function, a module or a class, which is worked out once."""
        is_constant = (
            self._for_compiler
            and isinstance(value, FunctionType)
            and is_ours(value)
            and not value.__closure__
        )
        hashes = _OURS if is_constant else self._hashes
        if value not in hashes and value not in self._hashes:
            self._hashes[value] = "recursion"  # what it is called within its own description
            hashes[value] = _hashed(self.text(self._contents(value)))
        return hashes.get(value) or self._hashes[value]

    def _contents(self, value: FunctionType | ModuleType | type) -> tuple:
        if isinstance(value, ModuleType | type):
            members = self._members(value)
            return value.__name__, getattr(value, "_fields", ()), members, getattr(value, "__bases__", ())
        if self._counts_by_name(value.__module__):
            return value.__qualname__, [cell.cell_contents for cell in value.__closure__ or ()]
        code = is_ours(value), has_unsigned_indices(value), value.__code__
        return code, value.__defaults__, value.__kwdefaults__, list(references(value))

    def _members(self, owner: ModuleType | type) -> dict[str, object]:
        if self._counts_by_name(getattr(owner, "__module__", owner.__name__)):
            return {}
        return {
            name: member
            for name, member in dict(vars(owner)).items()
            if not name.startswith(("__", "_abc")) or python_function(member)
        }

    def _counts_by_name(self, module: str | None) -> bool:
        if _is_native(module) or module in sys.builtin_module_names:
            return True
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        if self._known is None or not file:
            return False
        return is_library(file) or str(Path(file).resolve()) in self._known

    def _opaque(self, value: object) -> str:
        """A value that we cannot see inside is never taken for the same as one of an earlier process."""
        if not self._for_compiler:
            with contextlib.suppress(Exception):  # pickling can raise anything
                inside = getattr(value, "__wrapped__", None) or value.__reduce_ex__(2)
                return self.text([type(value), inside if callable(inside) else inside[1:3]])
        return f"{_THIS_PROCESS}{id(value)}"


def _plain_text(value: object) -> str | None:
    """The text of an array, a constant or a native function. None for anything else."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, enum.EnumType):
        return repr(value.__members__)
    if isinstance(value, int | float | complex | str | bytes | np.generic | enum.Enum | Path | None):
        return repr(value)
    module = getattr(value, "__module__", "")
    is_native = isinstance(value, BuiltinFunctionType | np.ufunc) or _is_native(module)
    if is_native and hasattr(value, "__name__"):
        return f"{module}.{value.__name__}"
    return None
