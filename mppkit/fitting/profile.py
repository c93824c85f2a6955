"""The profile pseudolikelihood: trying values for parameters that are not weights, such as a range."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mppkit.errors import InputError
from mppkit.parts.wording import plain_name
from mppkit.scene import Model

if TYPE_CHECKING:
    import pandas as pd

MOST_PROFILED = 1000
# The 95% point of the likelihood ratio for the position of a jump, which a range often is.
# A smooth parameter would need only 3.84.
RATIO_95 = -2 * math.log(1 - 0.95**0.5)


def trials(model: Model, profile: Mapping[str, Sequence[object]]) -> list[dict[str, object]]:
    """Every combination of the profile's values, as overrides of the model."""
    by_path = {path_of(model, name): values for name, values in profile.items()}
    if not 1 <= math.prod(map(len, by_path.values())) <= MOST_PROFILED:
        raise InputError(f"a profile needs from 1 to {MOST_PROFILED:,} combinations of values")
    return [dict(zip(by_path, values, strict=True)) for values in itertools.product(*by_path.values())]


def listed(name: str, values: Iterable[object]) -> list[object]:
    """The values as plain Python. An endless iterable is cut just past the limit."""
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise InputError(f"the profile over {name} needs a list of values")
    return [np.asarray(value).tolist() for value in itertools.islice(values, MOST_PROFILED + 1)]


def path_of(model: Model, name: str) -> str:
    """The dotted path of a profiled name.

    `r` and `TERM.r` are short for `energy.TERM.r`. A name that no term has is a setting of the model file.
    """
    name = plain_name(name)
    if "." in name:
        return f"energy.{name.removeprefix('energy.')}"
    if name in Model.model_fields:
        raise InputError(f"a profile is over the terms' parameters, not {name}")
    owners = [term.name or term.type_name for term in model.energy if name in type(term).model_fields]
    if len(owners) > 1:
        raise InputError(f"several terms have '{name}'; say which, as in {owners[0]}.{name}")
    return f"energy.{owners[0]}.{name}" if owners else name


def profiled_names(table: "pd.DataFrame") -> list[str]:
    """The columns of a profile's table that hold the values tried."""
    return list(table.columns[:-2])  # the last two are the log pseudolikelihood and the note


def intervals(table: "pd.DataFrame", inflation: float) -> "pd.DataFrame":
    """The best value of each profiled number, and its 95% interval.

    The interval runs to the nearest values tried that are ruled out. An end is NaN if there is no such value.
    """
    import pandas as pd

    rows = {}
    for name in profiled_names(table):
        if table[name].dtype.kind not in "if" or table[name].nunique() <= 1:
            continue
        curve = table.groupby(name)["log_pseudolikelihood"].max()
        best = curve.idxmax()
        plausible = np.flatnonzero(2 * (curve.max() - curve) <= RATIO_95 * inflation)
        first, last = plausible[0], plausible[-1]
        low = curve.index[first - 1] if first > 0 else math.nan
        high = curve.index[last + 1] if last + 1 < len(curve) else math.nan
        at_edge = best in curve.index[[0, -1]]
        rows[name] = name.rpartition(".")[2], best, low, high, at_edge
    columns = ["parameter", "value", "low", "high", "at_edge"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)
