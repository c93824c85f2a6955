"""Reference distributions of marks."""

import math
from dataclasses import dataclass

from mppkit.errors import InputError


@dataclass(frozen=True)
class Uniform:
    """A continuous mark, uniform from `low` to `high`. With equal ends it is a constant."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not 0 <= self.high - self.low < math.inf:
            raise InputError(f"a mark needs finite ends with low <= high, not {self.low} and {self.high}")


@dataclass(frozen=True)
class Periodic:
    """A mark that wraps round, such as an angle: uniform from 0 to `period`."""

    period: float = 2 * math.pi

    def __post_init__(self) -> None:
        if not 0 < self.period < math.inf:
            raise InputError(f"a period must be positive, not {self.period}")


@dataclass(frozen=True)
class Categorical:
    """An integer mark, each of 0, ..., count - 1 equally likely."""

    count: int

    def __post_init__(self) -> None:
        if self.count < 1:
            raise InputError(f"a categorical mark needs at least one value, not {self.count}")


Mark = Uniform | Periodic | Categorical


def ends(mark: Mark) -> tuple[float, float]:
    if isinstance(mark, Uniform):
        return mark.low, mark.high
    return 0, mark.period if isinstance(mark, Periodic) else mark.count
