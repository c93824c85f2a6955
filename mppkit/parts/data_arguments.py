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
    """Mark an argument of a signal or a likelihood as a column of the data table.

    Use it as the argument's default. The column is the one with the argument's name. An argument that has no
    default is read from the table anyway, so you need `column` only for these options.

    Args:
        default: the value for every row if the table has no such column. Without it, the column is required.
        labels: True treats the cells as labels even if they are numbers, so that the argument can index an
            array. Labels are numbered from 0, in sorted order. By default, only text is treated as labels.

    Returns:
        A placeholder. The function itself receives the column's values.

    Example:
        Each `band` has its own gain, and the table may have a column `airmass`:

        ```python
        @mpp.signal(reach=5, noise="normal")
        def flare(a, x, band=mpp.column(labels=True), airmass=mpp.column(default=1.0), gain=(1.0, 0.8)):
            return gain[band] * a.height * math.exp(-abs(x - a.x)) / airmass
        ```
    """
    return Column(default, labels)


@dataclass(frozen=True)
class FromData:
    """A default that `function` computes from columns of an observation's `Data`."""

    function: Callable

    @property
    def columns(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def __call__(self, data: Any) -> Any:
        has_value = np.isfinite(data.values.ravel())
        value = self.function(*(data.column(name)[has_value] for name in self.columns))
        return value.item() if isinstance(value, np.generic) else value


def from_data(function: Callable) -> Any:
    """Compute a default from the data once they are read, so that a model suits data in any units.

    It can stand for a mark's distribution, a signal's setting or an argument of a term. A value that the user
    gives explicitly takes its place.

    Args:
        function: returns the value. Its arguments are named after columns of the data, such as `x` and `y`.
            Each receives an array, without the data points whose observed value is missing.

    Returns:
        A placeholder, which is replaced when the model is joined to its data.

    Example:
        >>> import mppkit as mpp
        >>> height = mpp.from_data(lambda y: mpp.HalfNormal(3 * y.std()))
        >>> Bump = mpp.object_type("bump", height=height)
    """
    return FromData(function)
