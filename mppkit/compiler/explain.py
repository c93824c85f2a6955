"""Turns numba's long reports into one line: the cause, and the user's line of code."""

import dis
import linecache
import re
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType

from numba.core import event
from numba.core.ir import Loc

from mppkit.compiler.sources import is_ours, python_function, references

_ALLOCATES = "compiled code cannot create arrays or lists; use tuples, or pass an array as a parameter"
_SHARED = "all chains share this array, so it is read-only; a kernel may write to move.scratch"
_UNKNOWN = r"compiled code cannot use '\1': only numbers, tuples, arrays and plain functions"
_CAUSES = [
    (r"Cannot modify readonly array|setitem\(readonly array", _SHARED),
    (r"^'NoneType' object has no attribute 'args'$", _SHARED),  # how numba fails on `array += 1`
    (r"NRT required|function (array|arange|linspace|(zeros|ones|empty|full)(_like)?)[> ]", _ALLOCATES),
    (r"it must return a number .*, not (none|Optional)", "it must return a number on every path"),
    (r"it must return a number ", "it must return a number or a tuple of numbers"),
    (r"it needs one coordinate for each axis[\w ]*|it needs an object or a position", r"\g<0>"),
    (r"Field '(\w+)' was not found in record", r"the object has no '\1'"),
    (r"Cannot resolve setattr: \(Record.*\)\.(\w+) =", r"the object has no '\1'"),
    (r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'", r"compiled code has no \2.\1"),
    (r"Unknown attribute '(\w+)' of type Move", r"a move has no '\1'"),
    (r"(?:Untyped global name|assigned to variable) '(\w+)'", _UNKNOWN),
    (r"Cannot bind .* due to \"TypeError: (.*?)\"", r"a call does not fit its function: \1"),
    (r"[gs]etitem\(\w* ?array\(.*?\), (\w*Tuple\([^)]*)?float", "an index must be an integer: use int()"),
    (r"load_from_data_pointer", "a helper cannot return an object inside a tuple: return it alone"),
    (r"yield in a closure", "write this generator expression as a `for` loop"),
    (r"unsupported opcode \(IMPORT", "put the import outside the function"),
    (r"Type of variable '\$.*cannot be determined", "numba cannot follow this line; split it into two"),
    (r">>> implementation\(Move", "these arguments do not fit the move's method"),
    (r"(?s)No implementation of function.*?>>> (.*?)\n", r"compiled code has no \1"),
]


class Failures(event.Listener):
    """Notes which functions fail to compile. A helper fails before its caller."""

    def __init__(self) -> None:
        self.errors: dict[FunctionType, BaseException] = {}

    def on_start(self, notice: event.Event) -> None:
        pass

    def on_end(self, notice: event.Event) -> None:
        function = notice.data["dispatcher"].py_func
        raised = getattr(notice, "_exc_details", None)  # numba's `is_failed` has it the wrong way round
        if not raised:
            self.errors.pop(function, None)  # an earlier failure was a guess at its types
        elif python_function(function) and not is_ours(function):
            self.errors.setdefault(function, raised[1])

    def explain(self, entry: Callable, error: BaseException) -> str:
        """The cause of an entry's failure, and the line of the user's code where it first showed."""
        if not self.errors:
            return _cause(error) + place(entry)
        function, error = next(iter(self.errors.items()))
        code = function.__code__
        own_lines = {line for *_, line in code.co_lines()}
        lines = [
            location.line
            for location in _locations(error)
            if location.filename == code.co_filename and location.line in own_lines
        ]
        lines += map(int, re.findall(rf"{re.escape(code.co_filename)} \((\d+)\)", str(error)))
        return _cause(error) + _line(function, lines[0] if lines else code.co_firstlineno)


def place(entry: Callable, names: str = "") -> str:
    """The first line of the user's code under `entry` that uses one of `names`, else where it begins."""
    users_functions = [function for function in _callees(entry, set()) if not is_ours(function)]
    if not users_functions:
        return ""
    if names:
        for function in users_functions:
            for step in dis.get_instructions(function):
                if isinstance(step.argval, str) and re.fullmatch(names, step.argval) and step.positions:
                    return _line(function, step.positions.lineno or 0)
    return _line(users_functions[0], users_functions[0].__code__.co_firstlineno)


def _callees(function: Callable, seen: set[Callable]) -> Iterator[Callable]:
    """A function, and all the Python functions that it calls, depth first."""
    seen.add(function)
    yield function
    for _, value in references(function):
        callee = python_function(value)
        if callee and callee not in seen:
            yield from _callees(callee, seen)


def _locations(error: BaseException | None) -> Iterator[Loc]:
    """Where numba was, innermost first. Some errors say so; for the others, its own frames do."""
    while error is not None:
        holders: list[object] = [error]
        for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
            holders += [frame.f_locals.get("constraint"), frame.f_locals.get("self")]
        for holder in holders:
            location = getattr(holder, "__dict__", {}).get("loc")
            if isinstance(location, Loc):
                yield location
        error = error.__context__


def _cause(error: BaseException) -> str:
    if isinstance(error, KeyError):  # how numba says that a record lacks a field
        return f"the object has no {error}"
    report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))  # the terminal's colours
    report = re.sub(r"Record\((\[\(.*?\)\], \d+, True|.*?;\d+;True)\)", "Record()", report)
    report = re.sub(r"Literal\[\w+\]\((.*?)\)", r"\1", report)
    cause = _summary(report) or type(error).__name__
    return cause.replace("Record()", "object")[:200]


def _summary(report: str) -> str:
    """Our own words for a known cause, or else the report's first line that says something."""
    for pattern, cause in _CAUSES:
        if found := re.search(pattern, report):
            return found.expand(cause)
    for line in map(str.strip, report.splitlines()):
        if line and not line.startswith("Failed in"):
            return line
    return ""


def _line(function: Callable, number: int) -> str:
    file = function.__code__.co_filename
    where = f"{Path(file).name}, line {number}, in {function.__name__}"
    source = linecache.getline(file, number).strip()
    return f" ({where}: {source[:120]})" if source else f" ({where})"
