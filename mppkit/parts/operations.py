"""What an expression of parameters may do: each operation's value, shape, text and range."""

import itertools
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mppkit.errors import InputError

MOST_WORK = 50_000_000
"""How many numbers one expression may compute, in all its steps together."""

Shape = tuple[int, ...]
Interval = tuple[Any, Any]
"""The lowest and highest value: two numbers, or two arrays of one shape."""

_TURNS = -math.inf, -1.0, -math.ulp(0), math.ulp(0), 1.0, math.inf
"""Between these, each elementwise function that is not periodic is monotone in each argument."""


class Operation(NamedTuple):
    """One step of an expression.

    Attributes:
        template: its text, with `{}` for each operand.
        function: computes its result from its operands.
        shape: computes the shape of its result from the shapes of its operands, without any values.
        bounds: computes an interval that holds its result from intervals that hold its operands.
    """

    template: str
    function: Callable
    shape: Callable[..., Shape]
    bounds: Callable[..., Interval]


def require_modest(work: int) -> None:
    if work > MOST_WORK:
        raise InputError(f"an expression may work out at most {MOST_WORK:,} numbers")


def _elementwise_bounds(function: Callable, *intervals: Interval) -> Interval:
    """Bound a function by its values at the intervals' ends and at the turning points within them."""
    places = [[np.clip(turn, low, high) for turn in _TURNS] for low, high in intervals]
    low = high = math.nan  # which fmin and fmax pass over, as they do what lies outside the domain
    for arguments in itertools.product(*places):
        value = function(*arguments)
        low = np.fmin(low, value)
        high = np.fmax(high, value)
    return low, high


def _periodic_bounds(largest: float, interval: Interval) -> Interval:
    high = np.full(np.shape(interval[0]), largest)
    return -high, high


def _rising_bounds(function: Callable, *intervals: Interval) -> Interval:
    """Bound a function that increases with each of its arguments."""
    lows, highs = zip(*intervals, strict=True)
    return function(*lows), function(*highs)


def _elementwise(template: str, function: Callable) -> Operation:
    return Operation(template, function, np.broadcast_shapes, partial(_elementwise_bounds, function))


def _rising(template: str, function: Callable, shape: Callable[..., Shape]) -> Operation:
    return Operation(template, function, shape, partial(_rising_bounds, function))


def _product_shape(left: Shape, right: Shape) -> Shape:
    if len(left) not in (1, 2) or len(right) not in (1, 2) or left[-1] != right[0]:
        raise ValueError("@ takes vectors or matrices whose inner sizes agree")
    require_modest(math.prod(left + right[1:]))
    return left[:-1] + right[1:]


def _product_bounds(left: Interval, right: Interval) -> Interval:
    axes = np.ndim(right[0])
    if axes == 2:
        left = left[0][..., None], left[1][..., None]
    low, high = _elementwise_bounds(operator.mul, left, right)
    return low.sum(-axes), high.sum(-axes)


OPERATORS = {
    "add": _elementwise("{} + {}", operator.add),
    "subtract": _elementwise("{} - {}", operator.sub),
    "multiply": _elementwise("{} * {}", operator.mul),
    "divide": _elementwise("{} / {}", operator.truediv),
    "power": _elementwise("{} ** {}", operator.pow),
    "negative": _elementwise("-{}", operator.neg),
    "matmul": Operation("{} @ {}", operator.matmul, _product_shape, _product_bounds),
}
"""The arithmetic operators, by the names of NumPy's functions for them."""

_OF_ONE = (
    "exp exp2 expm1 log log2 log10 log1p sqrt cbrt square reciprocal abs "
    "arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh deg2rad rad2deg radians degrees"
)
_OF_TWO = "minimum maximum hypot logaddexp"

FUNCTIONS = {name: _elementwise(name + "({})", getattr(np, name)) for name in _OF_ONE.split()}
FUNCTIONS |= {name: _elementwise(name + "({}, {})", getattr(np, name)) for name in _OF_TWO.split()}
FUNCTIONS |= {
    name: Operation(name + "({})", getattr(np, name), np.broadcast_shapes, partial(_periodic_bounds, largest))
    for name, largest in {"sin": 1.0, "cos": 1.0, "tan": math.inf}.items()
}
REDUCTIONS = "sum", "mean"


def _reduced_shape(axis: int | None, shape: Shape) -> Shape:
    return () if axis is None else tuple(np.delete(shape, axis).tolist())


def reduction(name: str, axis: int | None) -> Operation:
    """Return the operation `sum` or `mean`, along one axis or over all."""
    template = name + ("({})" if axis is None else f"({{}}, {operator.index(axis)})")
    return _rising(template, partial(getattr(np, name), axis=axis), partial(_reduced_shape, axis))


def _stacked(*members: ArrayLike) -> np.ndarray:
    return np.array(members)


def _stacked_shape(*shapes: Shape) -> Shape:
    if len(set(shapes)) != 1:
        raise ValueError("a list's members should have one shape")
    return len(shapes), *shapes[0]


def stacking(count: int) -> Operation:
    """Return the operation that makes one array of `count` operands."""
    return _rising(f"[{', '.join(['{}'] * count)}]", _stacked, _stacked_shape)


def _indexed_shape(index: tuple, shape: Shape) -> Shape:
    hollow = np.empty(shape, dtype=[])  # it takes no memory
    array_shapes = [item.shape for item in index if isinstance(item, np.ndarray)]
    one_selection = hollow[tuple(0 if isinstance(item, np.ndarray) else item for item in index)]
    require_modest(math.prod(np.broadcast_shapes(*array_shapes)) * one_selection.size)
    return hollow[index].shape


def indexing(index: tuple, text: str) -> Operation:
    """Return the operation that applies an index, which a model file writes as `text`."""
    return _rising(f"{{}}[{text}]", operator.itemgetter(index), partial(_indexed_shape, index))
