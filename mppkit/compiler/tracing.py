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

from mppkit.compiler.sources import python_function, references

MOST_BRANCHES, MOST_STEPS = 6, 3000  # on one path through the function
MOST_CASES = 100
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_FUNCTIONS = "cos sin tan sqrt cbrt exp log floor ceil fabs radians degrees deg2rad hypot tanh"
_IN_NUMPY = {name: name for name in _FUNCTIONS.split()}
_IN_NUMPY |= {"acos": "arccos", "asin": "arcsin", "atan": "arctan", "atan2": "arctan2", "pow": "power"}


class _Undecided(BaseException):  # which no `except Exception` in the function can swallow
    """The function has come to a branch beyond those whose outcomes are given."""


class _Tape:
    def __init__(self, outcomes: tuple[bool, ...]) -> None:
        self.outcomes, self.steps = list(outcomes), dict[str, _Symbol]()

    def write(self, form: str, *values: Any) -> Any:
        if not all(isinstance(value, _Symbol | Real) for value in values):
            return NotImplemented  # an array then does it to each of its members
        if len(self.steps) == MOST_STEPS:
            raise ValueError(f"it takes over {MOST_STEPS:,} steps")
        return self.steps.setdefault(form.format(*map(_source, values)), _Symbol(self, f"t{len(self.steps)}"))

    def lines(self, start: int) -> list[str]:
        return [f"{symbol.name} = {step}" for step, symbol in self.steps.items()][start:]


class _Symbol:
    def __init__(self, tape: _Tape, name: str) -> None:
        self.tape, self.name = tape, name
        self.truth: bool | None = None

    def __bool__(self) -> bool:
        if self.truth is None:
            if not self.tape.outcomes:
                raise _Undecided(self.name)
            self.truth = self.tape.outcomes.pop(0)
        return self.truth


def _method(form: str) -> Callable:
    return lambda self, *others: self.tape.write(form, self, *others)


_FORMS = {"__neg__": "-{}", "__pos__": "{}", "__abs__": "abs({})"}
_FORMS |= {f"__{name}__": f"{{0}} {sign} {{1}}" for name, sign in (_OPERATORS | _COMPARISONS).items()}
_FORMS |= {f"__r{name}__": f"{{1}} {sign} {{0}}" for name, sign in _OPERATORS.items()}
# NumPy applies a function to an object by calling the method of that name.
_FORMS |= {name: f"np.{name}({{}}{', {}' * (getattr(np, name).nin - 1)})" for name in _IN_NUMPY.values()}
for _name, _form in _FORMS.items():
    setattr(_Symbol, _name, _method(_form))


def _source(value: Any) -> str:
    return value.name if isinstance(value, _Symbol) else f"({float(value)!r})"


def _of_objects(make: Callable) -> Callable:
    return lambda first, dtype=None: make(first, dtype=object)


def _on_symbols(function: Callable, name: str) -> Callable:
    def either(*values: Any) -> Any:
        tapes = [value.tape for value in values if isinstance(value, _Symbol)]
        return (
            tapes[0].write(f"np.{name}({', '.join(['{}'] * len(values))})", *values)
            if tapes
            else function(*values)
        )

    return either


def _mixed(name: str) -> Callable:
    """A NumPy function for arrays that hold both symbols and numbers."""
    function = getattr(np, name)
    return np.frompyfunc(_on_symbols(function, name), function.nin, 1)


_STAND_INS: dict[Any, Any] = {make: _of_objects(make) for make in (np.array, np.asarray, np.empty, np.zeros)}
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

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._module, name))


def _stand_in(value: Any) -> Any:
    """What takes the place of a module or a function, so that symbols can pass through it."""
    if isinstance(value, ModuleType):
        return _Module(value)
    if not (function := python_function(value)):
        return next((new for old, new in _STAND_INS.items() if old is value), value)

    def copy(*arguments: Any, **keywords: Any) -> Any:
        names = {name[0] for name, _ in references(function)} & function.__globals__.keys()
        scope = {name: _stand_in(function.__globals__[name]) for name in names} | {"__builtins__": _BUILT_IN}
        cells = tuple(CellType(_stand_in(cell.cell_contents)) for cell in function.__closure__ or ())
        twin = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
        return twin(*arguments, **(function.__kwdefaults__ or {}) | keywords)

    return copy


def traced(function: Callable, numbers: Sequence[str], categories: Mapping[str, int]) -> Callable:
    """`function(a)`, which returns rows of numbers, as a function that compiles and returns tuples.

    The fields of `a` are `numbers`, and `categories` with so many values each.
    """
    if math.prod(categories.values()) > MOST_CASES:
        raise ValueError(f"its categories have over {MOST_CASES} combinations")
    cases: dict[tuple[str, ...], list[str]] = {}
    for values in itertools.product(*map(range, categories.values())):
        case = dict(zip(categories, values, strict=True))
        condition = " and ".join(f"a.{name} == {value}" for name, value in case.items())
        cases.setdefault(tuple(_body(function, numbers, case)), []).append(condition)
    *others, (last, _) = cases.items()
    lines = [line for body, conditions in others for line in _if(" or ".join(conditions), body)]
    scope: dict[str, Any] = {"np": np, "inf": math.inf, "__name__": __name__}
    exec("\n    ".join(["def arithmetic(a):", *lines, *last]), scope)
    return scope["arithmetic"]


def _body(
    function: Callable, numbers: Sequence[str], case: dict, outcomes: tuple = (), start: int = 0
) -> list[str]:
    """The source from step `start` on, given the outcomes of the branches before it."""
    tape = _Tape(outcomes)
    a = SimpleNamespace(**{name: _Symbol(tape, f"a.{name}") for name in numbers}, **case)
    try:
        rows = _stand_in(function)(a)
    except _Undecided as condition:
        if len(outcomes) == MOST_BRANCHES:
            raise ValueError(f"it branches over {MOST_BRANCHES} times") from None
        yes, no = (_body(function, numbers, case, (*outcomes, way), len(tape.steps)) for way in (True, False))
        return [*tape.lines(start), *_if(str(condition), yes), *no]
    shown = (f"({''.join(f'float({_source(x)}), ' for x in np.ravel(row))}), " for row in rows)
    return [*tape.lines(start), f"return {''.join(shown)}"]


def _if(condition: str, body: Sequence[str]) -> list[str]:
    return [f"if {condition}:", *(f"    {line}" for line in body)]
