"""What a plain Python function refers to, and a fingerprint of all that would be compiled into it."""

import dis
import enum
import hashlib
import uuid
from collections.abc import Iterator
from functools import cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

# numba has its own version of these modules' functions.
_NATIVE = ("builtins", "cmath", "math", "numba", "numpy", "operator", "random", "scipy")
_THIS_PROCESS = uuid.uuid4().hex
_OURS: dict[FunctionType, str] = {}  # only users' functions change while a process runs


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


def fingerprint(value: Any, trusting: str | None = None) -> str:
    """A hash that changes with a function's code, its helpers' code and every constant that they read.

    Functions of the package `trusting` count by name alone.
    """
    local: dict[FunctionType, str] = {}

    def visit(value: Any) -> str:
        if isinstance(value, CodeType):
            return visit(
                (value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_argcount)
            )
        if isinstance(value, tuple):
            return f"{getattr(value, '_fields', '')}{[visit(item) for item in value]}"
        function = python_function(value)
        if function is None or (function.__module__ or "").partition(".")[0] == trusting:
            return _describe(value)
        seen = _OURS if is_ours(function) and not function.__closure__ else local
        if function not in seen and function not in local:
            local[function] = "recursion"
            read = [(name, visit(found)) for name, found in references(function)]
            own = visit(
                (is_ours(function), has_unsigned_indices(function), function.__code__, function.__defaults__)
            )
            seen[function] = hashlib.sha256(f"{own}{read}".encode()).hexdigest()
        return seen.get(function) or local[function]

    return visit(value)


def is_ours(function: FunctionType) -> bool:
    return (function.__module__ or "").startswith("mppkit.")


def has_unsigned_indices(function: FunctionType) -> bool:
    """Whether its module sets `UNSIGNED_INDICES`: a promise never to count from an array's end."""
    return bool(function.__globals__.get("UNSIGNED_INDICES"))


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, enum.EnumType):
        return repr(value.__members__)
    if isinstance(value, type):
        shape = getattr(value, "_fields", ""), getattr(value, "_field_defaults", "")
        return f"{value.__module__}.{value.__qualname__}{shape}"
    if isinstance(value, (ModuleType, FunctionType, BuiltinFunctionType, np.ufunc)):
        return f"{getattr(value, '__module__', '')}.{value.__name__}"
    if value is None or isinstance(
        value, (int, float, complex, str, bytes, frozenset, np.generic, enum.Enum)
    ):
        return repr(value)
    if _is_native(getattr(value, "__module__", None)) and hasattr(value, "__name__"):
        return f"{value.__module__}.{value.__name__}"
    # We cannot see inside it, so code that uses it is never taken from an earlier process.
    return f"{_THIS_PROCESS}{id(value)}"
