"""Reference distributions of marks."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mppkit.errors import InputError
from mppkit.parts.fields import NonNegative
from mppkit.parts.unknowns import Unknown
from mppkit.parts.wording import plain_name, suggestion
from mppkit.space.distributions import Distribution, Uniform
from mppkit.space.distributions.base import Prepared, RandomSource

MOST_TYPES = 100
NO_CATEGORY = -1


@dataclass(frozen=True)
class Periodic:
    """The distribution of a mark that wraps round, such as an angle: uniform from 0 to `period`.

    A move that takes the mark past one end brings it back in at the other.

    Attributes:
        period: the length of one turn. It is 2 pi by default. Use pi for an orientation without a direction.

    Example:
        >>> import mppkit as mpp
        >>> Needle = mpp.object_type("needle", angle=mpp.Periodic(math.pi))
    """

    period: float = 2 * math.pi

    def __post_init__(self) -> None:
        if not 0 < self.period < math.inf:
            raise InputError(f"a period must be positive, not {self.period}")


def as_label(value: object) -> str:
    """Return a label as text in one spelling, since an accent or a gap can be typed in several ways."""
    return unicodedata.normalize("NFC", " ".join(str(value).split()))


def _distinct(labels: tuple[str, ...]) -> tuple[str, ...]:
    if not labels or "" in labels or len(set(labels)) < len(labels):
        raise InputError("the labels should all differ, and none be empty")
    return labels


Label = Annotated[str, BeforeValidator(as_label)]
"""The type of a part's field that names one of a categorical mark's values, such as a kind of object."""

Labels = Annotated[tuple[Label, ...], Field(max_length=MOST_TYPES), AfterValidator(_distinct)]


class Categorical:
    """The distribution of a mark or a parameter that is one of 0, 1, ..., count - 1.

    Compiled code sees the numbers. Tables and summaries show the labels.

    Args:
        count: the number of values. A list in its place is taken for `p` if it holds floats or parameters,
            and otherwise for the `labels`.
        p: the probability of each value, which may be a `Dirichlet` parameter. By default all are equal.
        labels: a name for each value.

    Example:
        >>> Categorical(["oak", "pine"]).number("pine")
        1
        >>> Categorical([0.2, 0.8], labels=["oak", "pine"]).p
        (0.2, 0.8)
    """

    def __new__(cls, count: Any = None, *, p: Any = None, **others: Any) -> Any:
        is_weighted = cls is Categorical and (p is not None or _are_probabilities(count))
        return object.__new__(WeightedCategorical if is_weighted else cls)

    def __init__(self, count: Any = None, *, p: Any = None, labels: Sequence[object] = ()) -> None:
        if np.ndim(count) and not len(labels):
            labels = count
            count = None
        self.labels: tuple[str, ...] = _distinct(tuple(map(as_label, labels))) if len(labels) else ()
        self._count = len(self.labels) if count is None else count
        if not isinstance(self._count, int | np.integer) or self._count < 1:
            raise InputError(f"a categorical mark needs at least one value, not {self._count}")
        if self.labels and len(self.labels) != self._count:
            raise InputError(f"a categorical mark of {self._count} values needs as many labels")

    def __eq__(self, other: object) -> bool:
        return type(other) is Categorical and other.count == self.count

    def __hash__(self) -> int:
        return hash(self.count)

    def __repr__(self) -> str:
        return f"Categorical({[*self.labels] or self.count})"

    @property
    def count(self) -> int:
        """The number of values."""
        return self._count

    @property
    def names(self) -> tuple[str, ...]:
        """The labels, or else the numbers as text."""
        return self.labels or tuple(map(str, range(self.count)))

    def number(self, label: object) -> int:
        """Return the number of a label. Letter case matters only where it tells two labels apart."""
        text = as_label(label)
        if text in self.names:
            return self.names.index(text)
        plain_names = [plain_name(name) for name in self.names]
        if plain_names.count(plain_name(text)) != 1:
            raise InputError(f"there is no type {text!r:.60}; {suggestion(text, self.names)}")
        return plain_names.index(plain_name(text))

    def numbers(self, column: ArrayLike) -> np.ndarray:
        """Turn a table's column of labels into numbers. Numbers that are not all labels stay as they are."""
        values, index = np.unique(np.asarray(column).astype(str), return_inverse=True)
        if np.asarray(column).dtype.kind in "biuf" and not set(values) <= set(self.labels):
            return np.asarray(column)
        blanks = {"", "nan", "None"} - set(self.labels)  # as for an object whose kind lacks the mark
        numbers = [NO_CATEGORY if value in blanks else self.number(value) for value in values]
        return np.array(numbers, int)[index]

    def as_distribution(self) -> "WeightedCategorical":
        """Return the same as a `Distribution`, to be the prior of a parameter."""
        if isinstance(self, WeightedCategorical):
            return self
        return WeightedCategorical(p=[1 / self.count] * self.count, labels=self.labels)

    def in_order(self, given: Mapping[str, Any]) -> tuple[Any, ...]:
        """Return the values of a mapping that has one for each label, in the order of the labels."""
        values = {self.number(label): value for label, value in given.items()}
        missing = [name for k, name in enumerate(self.names) if k not in values]
        if missing:
            raise InputError(f"it gives no value for the type '{missing[0]}'")
        return tuple(values[k] for k in range(self.count))


def _are_probabilities(given: object) -> bool:
    if isinstance(given, Unknown):
        return True
    if not isinstance(given, list | tuple | np.ndarray):
        return False
    return any(isinstance(item, float | np.floating | Unknown) for item in given)


class WeightedCategorical(Prepared, Categorical):
    """One of 0, 1 and so on, with the probabilities `p`, and perhaps a label for each."""

    type_name = "categorical"
    is_discrete = True

    p: tuple[NonNegative, ...] = Field(min_length=1, max_length=MOST_TYPES)
    labels: Annotated[tuple[Label, ...], Field(max_length=MOST_TYPES)] = ()

    def __init__(self, count: Any = None, *values: Any, **fields: Any) -> None:
        """Take the arguments of `Categorical`, whose first is the count or the labels if `p` is given too."""
        if count is None:
            Distribution.__init__(self, *values, **fields)
        elif "p" not in fields:
            Distribution.__init__(self, count, *values, **fields)
        else:
            unweighted = Categorical(count, labels=fields.pop("labels", ()))
            Distribution.__init__(self, *values, labels=unweighted.labels, **fields)
            if self.count != unweighted.count:
                raise InputError(f"a categorical mark of {unweighted.count} values needs as many in `p`")

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]  # as in Spec

    @model_validator(mode="after")
    def _is_a_distribution(self) -> Self:
        if abs(sum(self.p) - 1) > 1e-6:
            raise ValueError(f"`p` should add up to 1, not {sum(self.p):g}; give labels as `labels`")
        if self.labels and len(_distinct(self.labels)) != len(self.p):
            raise ValueError(f"it has {len(self.p)} probabilities, but {len(self.labels)} labels")
        return self

    @property
    def count(self) -> int:
        return len(self.p)

    def support(self) -> tuple[float, float]:
        return 0.0, self.count - 1.0

    def first_value(self) -> Any:
        value = float(np.argmax(self.p)) if self.initial is None else self.initial
        return np.full(self.shape, value) if self.shape else value

    def constants(self) -> dict[str, Any]:
        return {"chances": np.divide(self.p, sum(self.p))}

    @staticmethod
    def log_density(value: float, chances: np.ndarray) -> float:
        is_possible = 0 <= value < len(chances) and value == int(value) and chances[int(value)] > 0
        return math.log(chances[int(value)]) if is_possible else -math.inf

    @staticmethod
    def draw(random: RandomSource, chances: np.ndarray) -> float:
        value = 0
        left = random.uniform(0.0, 1.0) - chances[0]
        while left >= 0 and value < len(chances) - 1:
            value += 1
            left -= chances[value]
        return float(value)


Mark = Distribution | Periodic | Categorical


def absent_value(mark: Mark) -> float:
    """Return what a record holds for a mark that its kind lacks."""
    return NO_CATEGORY if isinstance(mark, Categorical) else math.nan


def circle_of(mark: Mark) -> tuple[float, float] | None:
    """Return the two ends of a mark that wraps round, or None for any other."""
    if isinstance(mark, Periodic):
        return 0.0, mark.period
    return mark.support() if isinstance(mark, Distribution) and mark.is_circular else None


def is_flat(mark: Mark) -> bool:
    """Tell whether a mark's density is the same for every object and at every draw."""
    return not isinstance(mark, Distribution) or (type(mark) is Uniform and not mark.parameter_priors())


def ends(mark: Mark) -> tuple[float, float]:
    """Return the ends of a mark's range or, if its density is not flat, of the middle 98% of its draws."""
    if isinstance(mark, Categorical):
        return 0, mark.count
    if isinstance(mark, Periodic):
        return 0, mark.period
    if is_flat(mark) or mark.is_circular:
        return mark.support()
    return tuple(mark.quantiles([0.01, 0.99]).tolist())


def draw_mark(mark: Mark, random: np.random.Generator, count: int) -> np.ndarray:
    if isinstance(mark, Distribution) and not is_flat(mark):
        return mark.sample(random, count)
    values = random.uniform(*ends(mark), count)
    return np.floor(values) if isinstance(mark, Categorical) else values
