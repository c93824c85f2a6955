"""Numbers that are to be inferred: named parameters with priors, and arithmetic on them."""

import ast
import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.parts.wording import plain_name, suggestion

NAME = re.compile(r"\$([A-Za-z_]\w*)")
_ALLOWED = ast.Expression, ast.Name, ast.Load, ast.Constant, ast.UnaryOp, ast.BinOp
_OPERATORS = ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub

Values = Mapping[str, Any]
"""Each parameter's number or array, by name."""


@cache
def arithmetic(text: str) -> Any:
    """Code for numbers, `$names` and + - * / **. Anything else is a `SyntaxError`."""
    tree = ast.parse(NAME.sub(r"\1", text).strip(), mode="eval")
    for node in ast.walk(tree):
        if not isinstance(node, _ALLOWED + _OPERATORS):
            raise SyntaxError
        if isinstance(node, ast.Constant):
            node.value = float(node.value)  # type: ignore[arg-type]  # integers could grow without bound
    return compile(tree, "<expression>", "eval")


def _operator(template: str) -> Callable[..., "Unknown"]:
    def combine(self: "Unknown", other: Any = 0) -> "Unknown":
        if isinstance(other, np.ndarray):
            raise InputError(
                f"{self.text} and an array cannot be combined: pass each to a function of your own"
            )
        if not isinstance(other, Unknown | Real):
            return NotImplemented
        texts = [o.text if isinstance(o, Unknown) else repr(float(o)) for o in (self, other)]
        operands = [text if re.fullmatch(r"[$\w.]+", text) else f"({text})" for text in texts]
        return Unknown(template.format(*operands), merged(self.priors, getattr(other, "priors", {})))

    return combine


class Unknown:
    """A parameter, or arithmetic on parameters, to stand where a term or a distribution takes a number."""

    __array_ufunc__ = None  # makes a NumPy number on the left leave the arithmetic to us

    def __init__(self, text: str, priors: Mapping[str, Any]) -> None:
        self.text, self.priors = text, priors

    __add__, __radd__, __neg__ = _operator("{0} + {1}"), _operator("{1} + {0}"), _operator("-{0}")
    __sub__, __rsub__ = _operator("{0} - {1}"), _operator("{1} - {0}")
    __mul__, __rmul__ = _operator("{0} * {1}"), _operator("{1} * {0}")
    __truediv__, __rtruediv__ = _operator("{0} / {1}"), _operator("{1} / {0}")
    __pow__, __rpow__ = _operator("{0} ** {1}"), _operator("{1} ** {0}")

    def at(self, values: Values) -> Any:
        """A number, or nested lists of them."""
        if self.text[1:] in values:
            value = values[self.text[1:]]
        else:
            with np.errstate(all="ignore"):
                names = {name: np.asarray(values[name], float) for name in self.priors}
                value = eval(arithmetic(self.text), {"__builtins__": {}}, names)
        return value if type(value) is float else np.asarray(value, float).tolist()

    def __repr__(self) -> str:
        return self.text


def merged(*priors: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters of several parts. Those that a prior depends on come before it."""
    known: dict[str, Any] = {}
    for name, prior in itertools.chain.from_iterable(own.items() for own in priors):
        if known.setdefault(name, prior) is not prior and known[name] != prior:
            raise ValueError(f"two different parameters are called '{name}'")
    return known


def parsed(text: str, parameters: Mapping[str, Unknown]) -> Unknown:
    """From a model file's text, such as `2 * $width`."""
    for name in NAME.findall(text):
        if name not in parameters:
            raise ValueError(f"unknown parameter '{name}'; {suggestion(name, parameters)}")
    try:
        if set(arithmetic(text).co_names) != set(NAME.findall(text)):
            raise SyntaxError
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"'{text[:60]}' may use only numbers, $names and + - * / **") from None
    return Unknown(text.strip(), merged(*(parameters[name].priors for name in NAME.findall(text))))


def _is_by_label(value: Any) -> bool:
    """A mapping with a `type` is a part, which sees to its own parameters."""
    return isinstance(value, dict) and "type" not in map(plain_name, value)


def leaves(value: Any) -> Iterator[Any]:
    """The members of nested lists and mappings, or else the value itself."""
    if isinstance(value, list | tuple) or _is_by_label(value):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def priors_in(value: Any) -> dict[str, Any]:
    return merged(*(item.priors for item in leaves(value) if isinstance(item, Unknown)))


def replaced(value: Any, function: Callable[[Any], Any], kind: type = Unknown) -> Any:
    """Nested lists, with `function` applied to each member of this kind."""
    if isinstance(value, list | tuple):
        return [replaced(item, function, kind) for item in value]
    if _is_by_label(value):
        return {key: replaced(item, function, kind) for key, item in value.items()}
    return function(value) if isinstance(value, kind) else value


def first_values(priors: Mapping[str, Any]) -> dict[str, Any]:
    """Where a chain starts, and what a part's fields hold until it does."""
    return {name: prior.first_value() for name, prior in priors.items()}


def flattened(values: Values) -> np.ndarray:
    return np.hstack(
        [[], *(np.ravel(value) if isinstance(value, np.ndarray) else value for value in values.values())]
    )


def shaped(priors: Mapping[str, Any], numbers: np.ndarray) -> dict[str, Any]:
    """The reverse of `flattened`, along the last axis."""
    ends = np.cumsum([math.prod(prior.shape) for prior in priors.values()], dtype=int)
    pieces = zip(priors.items(), np.split(numbers, ends, -1), strict=False)
    arrays = {name: piece.reshape(numbers.shape[:-1] + prior.shape) for (name, prior), piece in pieces}
    return {name: array.copy() if array.ndim else float(array) for name, array in arrays.items()}


def corners(priors: Mapping[str, Any], ends: Callable[[Any], Any]) -> Iterator[dict[str, Any]]:
    """Values at the priors' two `ends`: in every combination or, of many, each alone and all together."""
    pairs = {name: [np.full(prior.shape, end) for end in ends(prior)] for name, prior in priors.items()}
    alone = np.eye(len(pairs) + 1, len(pairs), dtype=int)
    for choice in itertools.product((0, 1), repeat=len(pairs)) if len(pairs) <= 4 else [*alone, *1 - alone]:
        yield {name: pair[k] for (name, pair), k in zip(pairs.items(), choice, strict=True)}
