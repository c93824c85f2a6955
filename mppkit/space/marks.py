"""Reference distributions of marks."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from mppkit.errors import InputError
from mppkit.parts.wording import plain_name, suggestion
from mppkit.space.distributions import Distribution, Uniform

MOST_TYPES = 100


@dataclass(frozen=True)
class Periodic:
    """A mark that wraps round, such as an angle: uniform from 0 to `period`."""

    period: float = 2 * math.pi

    def __post_init__(self) -> None:
        if not 0 < self.period < math.inf:
            raise InputError(f"a period must be positive, not {self.period}")


def as_label(value: Any) -> str:
    """An accent can be typed in two ways, and a label may look like a number."""
    return unicodedata.normalize("NFC", " ".join(str(value).split()))


def _distinct(labels: tuple[str, ...]) -> tuple[str, ...]:
    if not labels or "" in labels or len(set(labels)) < len(labels):
        raise InputError("the labels should all differ, and none be empty")
    return labels


Label = Annotated[str, BeforeValidator(as_label)]
"""The name of one of a categorical mark's values."""

Labels = Annotated[tuple[Label, ...], Field(max_length=MOST_TYPES), AfterValidator(_distinct)]


@dataclass(frozen=True, init=False)
class Categorical:
    """An integer mark, each of 0, ..., count - 1 equally likely. Give their count, or a label for each.

    Compiled code sees the numbers, and users the labels.

    >>> Categorical(["oak", "pine"]).number("pine")
    1
    """

    count: int
    labels: tuple[str, ...] = field(default=(), compare=False)

    def __init__(self, count: int | Sequence[str]) -> None:
        labels = _distinct(tuple(map(as_label, count))) if np.ndim(count) else ()  # type: ignore[arg-type]
        vars(self).update(count=len(labels) or count, labels=labels)
        if self.count < 1:
            raise InputError(f"a categorical mark needs at least one value, not {self.count}")

    @property
    def names(self) -> tuple[str, ...]:
        """The labels, or else the numbers as text."""
        return self.labels or tuple(map(str, range(self.count)))

    def number(self, label: Any) -> int:
        """As for any key of a model, letter case matters only where it tells two apart."""
        if (label := as_label(label)) in self.names:
            return self.names.index(label)
        if (plain := [*map(plain_name, self.names)]).count(plain_name(label)) != 1:
            raise InputError(f"there is no type {label!r:.60}; {suggestion(label, self.names)}")
        return plain.index(plain_name(label))

    def numbers(self, column: Any) -> np.ndarray:
        """From a table's column of labels. Numbers that are not all labels are left as they are."""
        values, index = np.unique(np.asarray(column).astype(str), return_inverse=True)
        if np.asarray(column).dtype.kind in "biuf" and not set(values) <= set(self.labels):
            return np.asarray(column)
        return np.array([self.number(value) for value in values], int)[index]

    def in_order(self, given: Mapping[str, Any]) -> tuple[Any, ...]:
        """The values of a mapping that has one for each label."""
        values = {self.number(label): value for label, value in given.items()}
        if missing := [name for k, name in enumerate(self.names) if k not in values]:
            raise InputError(f"it gives no value for the type '{missing[0]}'")
        return tuple(values[k] for k in range(self.count))


Mark = Distribution | Periodic | Categorical


def is_flat(mark: Mark) -> bool:
    """Whether its density is the same for every object and at every draw."""
    return not isinstance(mark, Distribution) or (type(mark) is Uniform and not mark.parameter_priors())


def ends(mark: Mark) -> tuple[float, float]:
    """Of its range or, for a law that is not flat, of the middle 98% of its draws."""
    if isinstance(mark, Distribution):
        return mark.support() if is_flat(mark) else tuple(mark.quantiles([0.01, 0.99]).tolist())
    return 0, mark.period if isinstance(mark, Periodic) else mark.count


def draw_mark(mark: Mark, random: np.random.Generator, count: int) -> np.ndarray:
    if isinstance(mark, Distribution) and not is_flat(mark):
        return mark.sample(random, count)
    values = random.uniform(*ends(mark), count)
    return np.floor(values) if isinstance(mark, Categorical) else values
