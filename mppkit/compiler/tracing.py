"""From a function that builds lists or arrays, which cannot be compiled, to one of plain arithmetic.

The function is called on symbols that write down what is done to them. It is called again for each category,
and for each outcome of a branch on a symbol.
"""

import builtins
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mppkit.compiler.sources import python_function, references

MOST_BRANCHES = 6  # on one path through the function
MOST_STEPS = 3000  # likewise
MOST_CASES = 100  # combinations of categories
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_FUNCTIONS = "cos sin tan sqrt cbrt exp log floor ceil fabs radians degrees deg2rad hypot tanh"
_IN_NUMPY = {name: name for name in _FUNCTIONS.split()}
_IN_NUMPY |= {"acos": "arccos", "asin": "arcsin", "atan": "arctan", "atan2": "arctan2", "pow": "power"}


class _Undecided(BaseException):  # which no `except Exception` in the function can swallow
    """The function has come to a branch beyond those whose outcomes are given."""


class _Tape:
    """The steps of one call of the function, and the outcomes that its branches are to have."""

    def __init__(self, outcomes: tuple[bool, ...]) -> None:
        self.outcomes = list(outcomes)
        self.steps: dict[str, _Symbol] = {}  # by their source, so that each is computed once

    def write(self, form: str, *values: object) -> "_Symbol":
        """Note one step, whose source is `form` with the values filled in, and return its result."""
        if not all(isinstance(value, _Symbol | Real) for value in values):
            return NotImplemented  # an array then does it to each of its members
        if len(self.steps) == MOST_STEPS:
            raise ValueError(f"it takes over {MOST_STEPS:,} steps")
        source = form.format(*map(_source, values))
        return self.steps.setdefault(source, _Symbol(self, f"t{len(self.steps)}"))

    def lines(self, start: int) -> list[str]:
        return [f"{symbol.name} = {step}" for step, symbol in self.steps.items()][start:]


class _Symbol:
    """Stands for a number. Its operators, which are added below, write to the tape."""

    def __init__(self, tape: _Tape, name: str) -> None:
        self.tape = tape
        self.name = name
        self.truth: bool | None = None

    def __bool__(self) -> bool:
        if self.truth is None:
            if not self.tape.outcomes:
                raise _Undecided(self.name)
            self.truth = self.tape.outcomes.pop(0)
        return self.truth


def _numpy_form(name: str, n_arguments: int) -> str:
    """The source of a call, with a gap for each argument: `np.hypot({}, {})`."""
    gaps = ", ".join(["{}"] * n_arguments)
    return f"np.{name}({gaps})"


def _method(form: str) -> Callable:
    return lambda self, *others: self.tape.write(form, self, *others)


_FORMS = {"__neg__": "-{}", "__pos__": "{}", "__abs__": "abs({})"}
_FORMS |= {f"__{name}__": f"{{0}} {sign} {{1}}" for name, sign in (_OPERATORS | _COMPARISONS).items()}
_FORMS |= {f"__r{name}__": f"{{1}} {sign} {{0}}" for name, sign in _OPERATORS.items()}
# NumPy applies a function to an object by calling the method of that name.
_FORMS |= {name: _numpy_form(name, getattr(np, name).nin) for name in _IN_NUMPY.values()}
for _name, _form in _FORMS.items():
    setattr(_Symbol, _name, _method(_form))


def _source(value: Any) -> str:
    return value.name if isinstance(value, _Symbol) else f"({float(value)!r})"


def _of_objects(make: Callable) -> Callable:
    return lambda first, dtype=None: make(first, dtype=object)


def _on_symbols(function: Callable, name: str) -> Callable:
    """`function` for plain numbers. If an argument is a symbol, it writes NumPy's `name` to the tape."""

    def either(*values: object) -> object:
        for value in values:
            if isinstance(value, _Symbol):
                return value.tape.write(_numpy_form(name, len(values)), *values)
        return function(*values)

    return either


def _mixed(name: str) -> Callable:
    """A NumPy function for arrays that hold both symbols and numbers."""
    function = getattr(np, name)
    return np.frompyfunc(_on_symbols(function, name), function.nin, 1)


_STAND_INS: dict[Callable, Callable] = {
    make: _of_objects(make) for make in (np.array, np.asarray, np.empty, np.zeros)
}
_STAND_INS |= {
    getattr(np, name): _mixed(name) for name in [*_IN_NUMPY.values(), "minimum", "maximum", "sign"]
}
_STAND_INS |= {
    vars(math)[own]: _on_symbols(vars(math)[own], name)
    for own, name in _IN_NUMPY.items()
    if own in vars(math)
}
_BUILT_IN = vars(builtins) | {"float": lambda value: value}


class _Module:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> object:
        return _stand_in(getattr(self._module, name))


def _stand_in(value: object) -> Any:
    """What takes the place of a module or a function, so that symbols can pass through it."""
    if isinstance(value, ModuleType):
        return _Module(value)
    function = python_function(value)
    if function is None:
        # The value may not be hashable, so it is not looked up.
        return next((new for old, new in _STAND_INS.items() if old is value), value)

    def copy(*arguments: object, **keywords: object) -> object:
        names = {name[0] for name, _ in references(function)} & function.__globals__.keys()
        scope = {name: _stand_in(function.__globals__[name]) for name in names}
        scope["__builtins__"] = _BUILT_IN
        cells = tuple(CellType(_stand_in(cell.cell_contents)) for cell in function.__closure__ or ())
        twin = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
        defaults = function.__kwdefaults__ or {}
        return twin(*arguments, **(defaults | keywords))

    return copy


def traced(function: Callable, numbers: Sequence[str], categories: Mapping[str, int]) -> Callable:
    """`function(a)`, which returns rows of numbers, as a function that compiles and returns tuples.

    The fields of `a` are `numbers`, and `categories` with so many values each.
    """
    if math.prod(categories.values()) > MOST_CASES:
        raise ValueError(f"its categories have over {MOST_CASES} combinations")
    conditions_by_body: dict[tuple[str, ...], list[str]] = {}
    for values in itertools.product(*map(range, categories.values())):
        case = dict(zip(categories, values, strict=True))
        condition = " and ".join(f"a.{name} == {value}" for name, value in case.items())
        body = tuple(_body(function, numbers, case))
        conditions_by_body.setdefault(body, []).append(condition)

    *bodies, last_body = conditions_by_body
    lines = ["def arithmetic(a):"]
    for body in bodies:
        lines += _if(" or ".join(conditions_by_body[body]), body)
    lines += last_body
    scope: dict[str, Any] = {"np": np, "inf": math.inf, "__name__": __name__}
    exec("\n    ".join(lines), scope)
    return scope["arithmetic"]


def _body(
    function: Callable,
    numbers: Sequence[str],
    case: dict[str, int],
    outcomes: tuple[bool, ...] = (),
    start: int = 0,
) -> list[str]:
    """The source from step `start` on, given the outcomes of the branches before it."""
    tape = _Tape(outcomes)
    a = SimpleNamespace(**{name: _Symbol(tape, f"a.{name}") for name in numbers}, **case)
    try:
        rows = _stand_in(function)(a)
    except _Undecided as condition:
        if len(outcomes) == MOST_BRANCHES:
            raise ValueError(f"it branches over {MOST_BRANCHES} times") from None
        if_true = _body(function, numbers, case, (*outcomes, True), len(tape.steps))
        if_false = _body(function, numbers, case, (*outcomes, False), len(tape.steps))
        return [*tape.lines(start), *_if(str(condition), if_true), *if_false]
    steps = tape.lines(start)
    result = "".join(f"{_tuple_source(row)}, " for row in rows)
    return [*steps, f"return {result}"]


def _tuple_source(row: ArrayLike) -> str:
    members = "".join(f"float({_source(value)}), " for value in np.ravel(row))
    return f"({members})"


def _if(condition: str, body: Sequence[str]) -> list[str]:
    return [f"if {condition}:", *(f"    {line}" for line in body)]
