"""Reads an expression from a model file. The text is never run: each piece is looked up in a table."""

import ast
import math
from collections.abc import Callable, Mapping

import numpy as np

from mppkit.parts.operations import FUNCTIONS, OPERATORS, REDUCTIONS, reduction
from mppkit.parts.unknowns import MOST_CHARACTERS, NAME, Applied, Unknown, as_expression
from mppkit.parts.wording import suggestion

_BINARY = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.MatMult: "matmul",
}
_NUMBERS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}

ArrayReader = Callable[[str], np.ndarray]


def parsed(text: str, parameters: Mapping[str, Unknown], read_array: ArrayReader) -> Unknown:
    """Parse text such as `2 * exp($width)`. `read_array` returns the array in a file that the text names."""
    for name in NAME.findall(text):
        if name not in parameters:
            raise ValueError(f"unknown parameter '{name}'; {suggestion(name, parameters)}")
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"'{text[:60]}' is too long: put its arrays in files, as in array('design.npy')")
    # The parameters are numbered, so that one may share its name with a function.
    aliases = {name: f"_{k}_" for k, name in enumerate(parameters)}
    source = NAME.sub(lambda match: f" {aliases[match[1]]} ", text).replace("\n", " ").strip()
    by_alias = {alias: parameters[name] for name, alias in aliases.items()}
    reader = _Reader({**_NUMBERS, **by_alias}, read_array)
    try:
        return as_expression(reader.value(ast.parse(source, mode="eval").body))
    except (SyntaxError, OverflowError, RecursionError, MemoryError):
        advice = "; quote it if it has a comma" if text.count("(") > text.count(")") else ""
        raise ValueError(
            f"'{text[:60]}' may use only numbers, $names, lists, indices, + - * / ** @ "
            f"and functions such as exp{advice}"
        ) from None


class _Reader:
    """Turns a syntax tree into an expression. It raises `SyntaxError` for whatever is not allowed."""

    def __init__(self, names: Mapping[str, float | Unknown], read_array: ArrayReader) -> None:
        self.names = names
        self.read_array = read_array

    def value(self, node: ast.expr) -> float | list | np.ndarray | Unknown:
        match node:
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                return float(number)
            case ast.Name(name) if name in self.names:
                return self.names[name]
            case ast.List(members):
                return [self.value(member) for member in members]
            case ast.UnaryOp(ast.USub(), operand):
                value = self.value(operand)
                return -value if isinstance(value, float) else -as_expression(value)
            case ast.BinOp(left, sign, right) if type(sign) in _BINARY:
                return Applied(OPERATORS[_BINARY[type(sign)]], self.value(left), self.value(right))
            case ast.Subscript(array, index):
                return as_expression(self.value(array))[self.index(index)]
            case ast.Call(ast.Name("array"), [ast.Constant(str() as path)], []):
                return self.read_array(path)
            case ast.Call(ast.Name(name), [array, *axes], options) if name in REDUCTIONS:
                return Applied(reduction(name, _axis(axes, options)), self.value(array))
            case ast.Call(ast.Name(name), arguments, []):
                return self.call(name, arguments)
        raise SyntaxError

    def call(self, name: str, arguments: list[ast.expr]) -> Unknown:
        if name not in FUNCTIONS:
            known = suggestion(name, [*FUNCTIONS, *REDUCTIONS])
            raise ValueError(
                f"unknown function '{name}': it may use only numbers and elementary functions; {known}"
            )
        count = FUNCTIONS[name].template.count("{}")
        if len(arguments) != count:
            raise ValueError(f"'{name}' takes {count} argument(s), not {len(arguments)}")
        return Applied(FUNCTIONS[name], *map(self.value, arguments))

    def index(self, node: ast.expr | None) -> object:
        match node:
            case None | ast.Constant(None):
                return None
            case ast.Constant(value) if value is Ellipsis:
                return value
            case ast.Tuple(items):
                return tuple(map(self.index, items))
            case ast.Slice(start, stop, step):
                return slice(self.index(start), self.index(stop), self.index(step))
        return self.value(node)


def _axis(arguments: list[ast.expr], options: list[ast.keyword]) -> int | None:
    """Return the axis of a call such as `sum($p, 0)` or `sum($p, axis=-1)`."""
    given = [*arguments, *(option.value for option in options)]
    if len(given) > 1 or any(option.arg != "axis" for option in options):
        raise SyntaxError
    match given:
        case []:
            return None
        case [ast.Constant(int() as axis)]:
            return int(axis)
        case [ast.UnaryOp(ast.USub(), ast.Constant(int() as axis))]:
            return -axis
    raise SyntaxError
