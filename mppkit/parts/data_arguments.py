"""Arguments whose values come from the data: columns of a table, and numbers or priors that suit it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Column:
    """How to read a column. With `labels` None, its cells say whether it holds labels or numbers."""

    default: float | None = None
    labels: bool | None = False


def column(*, default: float | None = None, labels: bool | None = None) -> Any:
    """As an argument's default: read it from the table's column of that name.

    An argument with no default is read so anyway. Text is numbered from 0, in sorted order.

    Args:
        default: its value in every row, if the table has no such column.
        labels: True to number its cells like text even if they are numbers, so that it can index an array.
    """
    return Column(default, labels)


@dataclass(frozen=True)
class FromData:
    function: Callable

    @property
    def columns(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def __call__(self, data: Any) -> Any:
        has_value = np.isfinite(data.values.ravel())
        value = self.function(*(data.column(name)[has_value] for name in self.columns))
        return value.item() if isinstance(value, np.generic) else value


def from_data(function: Callable) -> Any:
    """A default that is worked out from the data once they are read, so that a model suits any units.

    It stands for a mark's distribution, a signal's setting, or an argument of a term. The function's own
    arguments are columns: `from_data(lambda y: NormalNoise(sigma=parameter("noise", HalfNormal(y.std()))))`.
    """
    return FromData(function)
