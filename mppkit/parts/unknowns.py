"""Numbers that are to be inferred: named parameters with priors, and expressions of them."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mppkit.common.limits import MOST_UNKNOWNS
from mppkit.errors import InputError
from mppkit.image.maps import calibration_of
from mppkit.parts import operations
from mppkit.parts.fields import MOST_INLINE_VALUES, array_file_name
from mppkit.parts.operations import FUNCTIONS, OPERATORS, Interval, Operation
from mppkit.parts.wording import plain_name, suggestion

NAME = re.compile(r"\$([A-Za-z_]\w*)")
MOST_DEPTH = 190  # Python's parser reads up to 200 nested brackets
MOST_CHARACTERS = 100_000
MOST_COMBINED = 4  # the most parameters whose ends are tried in every combination

Values = Mapping[str, Any]
"""Each parameter's number or array, by name."""


class Extreme(dict):
    """The parameters' values at one `side` of their `intervals`: 0 for the low end, 1 for the high end.

    At these values an expression gives that side of its own bounds, which need not be its value there.
    """

    def __init__(self, intervals: Mapping[str, Interval], side: int) -> None:
        super().__init__({name: interval[side] for name, interval in intervals.items()})
        self.intervals = intervals
        self.side = side


def _operator(name: str, reflected: bool = False) -> Callable[..., "Unknown"]:
    def combine(self: "Unknown", other: object) -> "Unknown":
        if not isinstance(other, Unknown | Real | list | tuple) and not hasattr(other, "__array__"):
            return NotImplemented
        if reflected:
            return Applied(OPERATORS[name], other, self)
        return Applied(OPERATORS[name], self, other)

    return combine


class Unknown:
    """A parameter, or an expression of parameters, which can stand where a part takes a number or an array.

    Attributes:
        text: the expression as a model file writes it.
        priors: the prior of each parameter in it, by name.
        shape: the shape of its value.
        arrays: the large arrays that the text names as files.
        depth: how deeply it is nested, which is limited.
        work: how many numbers it takes to evaluate, which is limited too.
        needs_brackets: whether its text needs brackets to be an operator's operand.
    """

    __pandas_priority__ = 5000  # makes a column on the left leave the arithmetic to us
    depth = 0
    work = 0
    needs_brackets = False

    def __init__(self, text: str, priors: Mapping[str, Any], shape: tuple[int, ...] = ()) -> None:
        self.text = text
        self.priors = priors
        self.shape = shape
        self.arrays: dict[str, np.ndarray] = {}

    __add__ = _operator("add")
    __radd__ = _operator("add", reflected=True)
    __sub__ = _operator("subtract")
    __rsub__ = _operator("subtract", reflected=True)
    __mul__ = _operator("multiply")
    __rmul__ = _operator("multiply", reflected=True)
    __truediv__ = _operator("divide")
    __rtruediv__ = _operator("divide", reflected=True)
    __pow__ = _operator("power")
    __rpow__ = _operator("power", reflected=True)
    __matmul__ = _operator("matmul")
    __rmatmul__ = _operator("matmul", reflected=True)

    def __neg__(self) -> "Unknown":
        return Applied(OPERATORS["negative"], self)

    def __abs__(self) -> "Unknown":
        return Applied(FUNCTIONS["abs"], self)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: object, **options: object
    ) -> "Unknown":
        name = "abs" if ufunc in (np.absolute, np.fabs) else ufunc.__name__
        if name not in OPERATORS and name not in FUNCTIONS:
            raise InputError(f"'{name}' cannot take a parameter; {suggestion(name, FUNCTIONS)}")
        if method != "__call__" or options:
            raise InputError(f"with a parameter, '{name}' takes no options and cannot work in place")
        return Applied(OPERATORS.get(name) or FUNCTIONS[name], *operands)

    def sum(self, axis: int | None = None, out: None = None) -> "Unknown":
        return Applied(operations.reduction("sum", axis), self)

    def mean(self, axis: int | None = None, dtype: None = None, out: None = None) -> "Unknown":
        return Applied(operations.reduction("mean", axis), self)

    def __getitem__(self, given: object) -> "Unknown":
        by_axis = given if isinstance(given, tuple) else (given,)
        items = [_index(item) for item in by_axis]
        text = ", ".join(map(_index_text, items)) or "..."
        member = Applied(operations.indexing(tuple(items), text), self)
        for item in items:
            if isinstance(item, np.ndarray):
                member.arrays |= Constant(item).arrays
        return member

    def __iter__(self) -> Iterator["Unknown"]:
        if not self.shape:
            raise TypeError(f"{self.text} is one number, not an array")
        return (self[k] for k in range(self.shape[0]))

    def __float__(self) -> float:
        raise TypeError(f"{self.text} has no value yet: use NumPy's functions, such as np.exp, not math's")

    def at(self, values: Values) -> Any:
        """Return its value as a field holds it: a number, nested lists or, if it is large, an array."""
        if type(self) is Unknown:
            value = values[self.text[1:]]
        else:
            with np.errstate(all="ignore"):
                if type(values) is Extreme:
                    value = self.bounds(values.intervals)[values.side]
                else:
                    value = self.evaluate(values)
        if isinstance(value, float):
            return float(value)
        value = np.asarray(value, float)
        return value.tolist() if value.size <= MOST_UNKNOWNS else value

    def evaluate(self, values: Values) -> Any:
        """Return its value as NumPy's number or array, so that a division by zero raises nothing."""
        value = values[self.text[1:]]
        return np.float64(value) if type(value) is float else np.asarray(value, float)[()]

    def bounds(self, intervals: Mapping[str, Interval]) -> Interval:
        """Return an interval that holds it while the parameters are in theirs. It may be too wide."""
        return intervals[self.text[1:]]

    def __repr__(self) -> str:
        return self.text


class Constant(Unknown):
    """A number or an array within an expression."""

    def __init__(self, given: Any) -> None:
        if calibration_of(given).transform:
            raise InputError("a map would lose its place in an expression: give np.asarray of it")
        try:
            array: Any = np.ma.asarray(given)
        except ValueError:
            raise InputError(f"the rows of {given!r:.40} should have one length") from None
        if array.dtype.kind not in "biuf" or not array.size:
            raise InputError(f"an expression takes numbers and arrays of numbers, not {given!r:.40}")
        values = np.array(array.astype(float).filled(np.nan), order="C")
        super().__init__("", {}, values.shape)
        if values.size <= MOST_INLINE_VALUES:
            self.text = repr(values.tolist())
        else:
            name = array_file_name(values)
            self.text = f"array('{name}')"
            self.arrays = {name: values}
        self._value = values[()]
        self.work = values.size
        self.needs_brackets = self.text.startswith("-")

    def evaluate(self, values: Values) -> Any:
        return self._value

    def bounds(self, intervals: Mapping[str, Interval]) -> Interval:
        return self._value, self._value


class Applied(Unknown):
    """An operation on parameters, constants and other expressions."""

    def __init__(self, operation: Operation, *given: object) -> None:
        operands = [as_expression(item) for item in given]
        self._operation = operation
        self._operands = operands
        is_operator = operation.template.startswith(("{", "-"))
        texts = [f"({item.text})" if is_operator and item.needs_brackets else item.text for item in operands]
        text = operation.template.format(*texts)
        try:
            shape = operation.shape(*(operand.shape for operand in operands))
        except (ValueError, IndexError, OverflowError) as error:
            shapes = " and ".join(str(operand.shape) for operand in operands[:2])
            raise InputError(f"cannot work out '{text[:60]}' with shape {shapes}: {error}") from None
        super().__init__(text, merged(*(operand.priors for operand in operands)), shape)
        self.arrays = {name: array for operand in operands for name, array in operand.arrays.items()}
        self.needs_brackets = operation.template.endswith("}")
        self.depth = 1 + max(operand.depth for operand in operands)
        self.work = math.prod(shape) + sum(operand.work for operand in operands)
        operations.require_modest(self.work)
        if self.depth > MOST_DEPTH or len(text) > MOST_CHARACTERS:
            raise InputError(f"'{text[:60]}' is too long: use an array parameter, with `sum` or `@`")

    def evaluate(self, values: Values) -> Any:
        return self._operation.function(*[operand.evaluate(values) for operand in self._operands])

    def bounds(self, intervals: Mapping[str, Interval]) -> Interval:
        return self._operation.bounds(*[operand.bounds(intervals) for operand in self._operands])


def as_expression(given: object) -> Unknown:
    if isinstance(given, Unknown):
        return given
    if isinstance(given, list | tuple) and any(isinstance(item, Unknown) for item in leaves(given)):
        return Applied(operations.stacking(len(given)), *given)
    return Constant(given)


def _index(given: Any) -> Any:
    """Return one axis's part of an index, with its numbers as integers."""
    if given is None or given is Ellipsis:
        return given
    if isinstance(given, slice):
        parts = [_index(part) for part in (given.start, given.stop, given.step)]
        if not all(part is None or isinstance(part, int) for part in parts):
            raise InputError("a slice takes whole numbers")
        return slice(*parts)
    expression = as_expression(given)
    if not expression.priors and np.asarray(given).dtype != bool:
        numbers = np.asarray(expression.at({}))
        if (np.abs(numbers) < 2**53).all() and (numbers == np.round(numbers)).all():
            return numbers.astype(int) if numbers.ndim else int(numbers)
    raise InputError(f"an index should be a slice or whole numbers, not {given!r:.40}")


def _index_text(item: object) -> str:
    if isinstance(item, slice):
        parts = ["" if part is None else str(part) for part in (item.start, item.stop, item.step)]
        return ":".join(parts).removesuffix(":")
    if isinstance(item, np.ndarray):
        return Constant(item).text
    return "..." if item is Ellipsis else str(item)


def merged(*priors: Mapping[str, Any]) -> dict[str, Any]:
    """Join the priors of several parts. The parameters that a prior depends on stay before it."""
    known: dict[str, Any] = {}
    for own in priors:
        for name, prior in own.items():
            if name not in known:
                known[name] = prior
            elif known[name] is not prior and known[name] != prior:
                raise ValueError(f"two different parameters are called '{name}'")
    return known


def _is_by_label(value: object) -> bool:
    """Tell whether this maps labels to values. A mapping with a `type` is a part instead."""
    return isinstance(value, dict) and "type" not in map(plain_name, value)


def leaves(value: Any) -> Iterator[Any]:
    """Yield the members of nested lists and mappings, or else the value itself."""
    if isinstance(value, list | tuple) or _is_by_label(value):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def priors_in(value: object) -> dict[str, Any]:
    """Return the priors of the parameters in a field's value, by name."""
    return merged(*(item.priors for item in leaves(value) if isinstance(item, Unknown)))


def replaced(value: Any, function: Callable[[Any], Any], kind: type = Unknown) -> Any:
    """Return a copy of nested lists and mappings, with `function` applied to each member of type `kind`."""
    if isinstance(value, list | tuple):
        return [replaced(item, function, kind) for item in value]
    if _is_by_label(value):
        return {key: replaced(item, function, kind) for key, item in value.items()}
    return function(value) if isinstance(value, kind) else value


def first_values(priors: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters' starting values, which a part's fields hold until a chain runs."""
    return {name: prior.first_value() for name, prior in priors.items()}


def flattened(values: Values) -> np.ndarray:
    """Return all the parameters' numbers as one vector."""
    numbers: list[float] = []
    for value in values.values():
        numbers += [value] if type(value) is float else np.ravel(value).tolist()
    return np.array(numbers, float)


def shaped(priors: Mapping[str, Any], numbers: np.ndarray) -> dict[str, Any]:
    """Split the last axis of `numbers` into each parameter's value. This is the reverse of `flattened`."""
    values = {}
    start = 0
    for name, prior in priors.items():
        stop = start + math.prod(prior.shape)
        array = numbers[..., start:stop].reshape(numbers.shape[:-1] + prior.shape)
        values[name] = array.copy() if array.ndim else float(array)
        start = stop
    return values


def corners(
    priors: Mapping[str, Any], ends: Callable[[Any], tuple[float, float]]
) -> Iterator[dict[str, Any]]:
    """Yield values of the parameters at the two `ends` of their priors.

    A few parameters are tried in every combination. Of many, each is tried alone at one end with the others
    at the other end, and all are tried together. An expression may be largest elsewhere, as sin(p) and
    p[0] - p[1] are, so the two `Extreme`s come last.
    """
    pairs: dict[str, Any] = {}
    for name, prior in priors.items():
        pairs[name] = [np.full(prior.shape, end) for end in ends(prior)]
    choices: Iterable[Iterable[int]]
    if len(pairs) <= MOST_COMBINED:
        choices = itertools.product((0, 1), repeat=len(pairs))
    else:
        one_or_none_high = np.eye(len(pairs) + 1, len(pairs), dtype=int)
        choices = np.vstack([one_or_none_high, 1 - one_or_none_high])
    for sides in choices:
        yield {name: pairs[name][side] for name, side in zip(pairs, sides, strict=True)}
    if pairs:
        yield Extreme(pairs, 0)
        yield Extreme(pairs, 1)
