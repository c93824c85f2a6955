"""Trying values for the parameters that are not weights, and the interval for each."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.errors import InputError
from mppkit.parts.wording import plain_name
from mppkit.scene import Model

if TYPE_CHECKING:
    import pandas as pd

MOST_PROFILED = 1000
# The 95% point of the likelihood ratio for the place of a jump, as a range often is. A smooth one needs 3.84.
DROP = -2 * math.log(1 - 0.95**0.5)


def trials(model: Model, profile: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """Every combination of the profile's values, as overrides."""
    lists = {path_of(model, name): values for name, values in profile.items()}
    if not 1 <= math.prod(map(len, lists.values())) <= MOST_PROFILED:  # type: ignore[arg-type]
        raise InputError(f"a profile needs from 1 to {MOST_PROFILED:,} combinations of values")
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def listed(name: str, values: Iterable[Any]) -> list[Any]:
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise InputError(f"the profile over {name} needs a list of values")
    return [np.asarray(value).tolist() for value in itertools.islice(values, MOST_PROFILED + 1)]


def path_of(model: Model, name: str) -> str:
    """`r` and `strauss.r` are short for `energy.strauss.r`. Any other name is a file's setting."""
    name = plain_name(name)
    if "." in name:
        return f"energy.{name.removeprefix('energy.')}"
    if name in Model.model_fields:
        raise InputError(f"a profile is over the terms' parameters, not {name}")
    owners = [term.name or term.type_name for term in model.energy if name in type(term).model_fields]
    if len(owners) > 1:
        raise InputError(f"several terms have '{name}'; say which, as in {owners[0]}.{name}")
    return f"energy.{owners[0]}.{name}" if owners else name


def intervals(table: "pd.DataFrame", inflation: float) -> "pd.DataFrame":
    """For each profiled number: its best value, and the nearest ones tried beyond all that are plausible."""
    import pandas as pd

    rows = {}
    for name in table.columns[:-2]:
        if table[name].dtype.kind in "if" and table[name].nunique() > 1:
            best = table.groupby(name)["log_pseudolikelihood"].max()
            plausible = np.flatnonzero(2 * (best.max() - best) <= DROP * inflation)
            tried = [math.nan, *best.index, math.nan]
            edge = best.idxmax() in best.index[[0, -1]]
            rows[name] = (
                name.rpartition(".")[2],
                best.idxmax(),
                tried[plausible[0]],
                tried[plausible[-1] + 2],
                edge,
            )
    return pd.DataFrame.from_dict(
        rows, orient="index", columns=["parameter", "value", "low", "high", "at_edge"]
    )
