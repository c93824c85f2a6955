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
_OURS: dict[Any, str] = {}  # only users' functions change while a process runs


def _is_native(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _NATIVE or module == "mppkit.compiler.primitives"


def python_function(value: Any) -> FunctionType | None:
    """The function to compile for `value`, if it is one. A numba dispatcher gives its original."""
    function = getattr(value, "py_func", value)
    return function if isinstance(function, FunctionType) and not _is_native(function.__module__) else None


@cache
def _dotted_names(code: CodeType) -> tuple[tuple[str, ...], ...]:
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
    inner = [name for const in code.co_consts if isinstance(const, CodeType) for name in _dotted_names(const)]
    return tuple(dict.fromkeys([*map(tuple, names), *inner]))


def references(function: FunctionType) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each global or enclosed value that `function` reads, followed through modules, with its dotted name."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    enclosed = {name: cell.cell_contents for name, cell in cells}
    for name in _dotted_names(function.__code__):
        scope = enclosed if name[0] in enclosed else function.__globals__
        if name[0] not in scope:
            continue
        value, depth = scope[name[0]], 1
        while isinstance(value, ModuleType) and not _is_native(value.__name__) and depth < len(name):
            if not hasattr(value, name[depth]):
                break
            value, depth = getattr(value, name[depth]), depth + 1
        yield name[:depth], value


def is_ours(function: Callable) -> bool:
    return (function.__module__ or "").startswith("mppkit.")


def has_unsigned_indices(function: FunctionType) -> bool:
    """Whether its module sets `UNSIGNED_INDICES`: a promise never to count from an array's end."""
    return bool(function.__globals__.get("UNSIGNED_INDICES"))


@cache
def is_library(file: str | Path | None) -> bool:
    """Whether a module's file is Python's, ours or an installed package's, and so not edited."""
    path, ours = Path(file or "/").resolve(), Path(__file__).resolve().parents[1]
    homes = Path(sysconfig.get_path("stdlib")).resolve(), ours, *(inner.resolve() for inner in ours.iterdir())
    return bool({"site-packages", "dist-packages"} & {*path.parts}) or any(map(path.is_relative_to, homes))


def fingerprint(value: Any, known: Collection[str] | None = None) -> str:
    """A hash that changes with a function's code, its helpers' code and every value that they read.

    If `known` lists files whose content is hashed elsewhere, their code and the libraries' counts by name.
    """
    local: dict[Any, str] = {}

    def by_name(module: str | None) -> bool:
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        elsewhere = known is not None and file and (is_library(file) or str(Path(file).resolve()) in known)
        return bool(elsewhere) or _is_native(module) or module in sys.builtin_module_names

    def contents(value: Any) -> Any:
        if isinstance(value, ModuleType | type):
            own = {} if by_name(getattr(value, "__module__", value.__name__)) else dict(vars(value))
            shown = {k: v for k, v in own.items() if not k.startswith(("__", "_abc")) or python_function(v)}
            return value.__name__, getattr(value, "_fields", ()), shown, getattr(value, "__bases__", ())
        if by_name(value.__module__):
            return value.__qualname__, [cell.cell_contents for cell in value.__closure__ or ()]
        code = is_ours(value), has_unsigned_indices(value), value.__code__
        return code, value.__defaults__, value.__kwdefaults__, list(references(value))

    def visit(value: Any) -> str:
        if type(value) is str:
            return repr(value)
        if known is None and type(value) is FunctionType and value in _OURS:
            return _OURS[value]
        value = python_function(value) or value
        if known is None and isinstance(value, _STAND_INS):
            return type(value).__name__
        if isinstance(value, CodeType):
            value = value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_argcount
        if isinstance(value, Mapping):
            return visit(list(value.items()))
        if isinstance(value, tuple | list | set | frozenset):
            items = [visit(item) for item in value]
            text = f"{getattr(value, '_fields', '')}{items if isinstance(value, Sequence) else sorted(items)}"
            # Each level of nesting doubles the backslashes, which would soon fill the memory.
            return text if len(text) < 100_000 else hashlib.sha256(text.encode()).hexdigest()
        if isinstance(value, staticmethod | classmethod | property | cached_property | MethodType | partial):
            return visit([getattr(value, name, None) for name in _WRAPPED])
        if not isinstance(value, FunctionType | ModuleType | type) or isinstance(value, enum.EnumType):
            return _describe(value) or _opaque(value, visit, known is not None)
        lasts = known is None and isinstance(value, FunctionType) and is_ours(value) and not value.__closure__
        if value not in local and not (lasts and value in _OURS):
            local[value] = "recursion"
            (_OURS if lasts else local)[value] = hashlib.sha256(visit(contents(value)).encode()).hexdigest()
        return (lasts and _OURS.get(value)) or local[value]

    return hashlib.sha256(visit(value).encode()).hexdigest()


def _describe(value: Any) -> str | None:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, enum.EnumType):
        return repr(value.__members__)
    if value is None or isinstance(
        value, int | float | complex | str | bytes | np.generic | enum.Enum | Path
    ):
        return repr(value)
    native = isinstance(value, BuiltinFunctionType | np.ufunc) or _is_native(
        getattr(value, "__module__", None)
    )
    return (
        f"{getattr(value, '__module__', '')}.{value.__name__}"
        if native and hasattr(value, "__name__")
        else None
    )


def _opaque(value: Any, visit: Callable[[Any], str], runs_as_python: bool) -> str:
    """What we cannot see inside is never taken for the same as anything of an earlier process."""
    if runs_as_python:
        with contextlib.suppress(Exception):  # pickling can raise anything
            inside = getattr(value, "__wrapped__", None) or value.__reduce_ex__(2)
            return visit([type(value), inside if callable(inside) else inside[1:3]])
    return f"{_THIS_PROCESS}{id(value)}"
