"""Several models of one pattern, side by side."""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mppkit.errors import InputError
from mppkit.fitting.candidate import Candidate
from mppkit.fitting.nesting import ratio_test

if TYPE_CHECKING:
    import pandas as pd


def require_comparable(candidates: Sequence[Candidate]) -> None:
    first = candidates[0]
    for other in candidates[1:]:
        ours, theirs = first.given.object, other.given.object
        same = {
            "object": [*ours.marks().items()] == [*theirs.marks().items()]
            and ours.record_layout.dtype == theirs.record_layout.dtype,
            "window": first.given.window == other.given.window,
        }
        for key in same:
            if not same[key]:
                names = f"{first.name} and {other.name}"
                raise InputError(f"{names} can be compared only if they have the same {key}")


def ranking(candidates: Sequence[Candidate]) -> "pd.DataFrame":
    import pandas as pd

    rows = {
        one.name: (math.nan, math.nan, math.nan, math.nan, one.failure)
        if one.failure
        else (
            one.estimate.fitted.value,
            one.estimate.fitted.value_error,
            one.parameters,
            one.aic,
            "cannot be simulated" * bool(one.estimate.obstacle),
        )
        for one in candidates
    }
    columns = ["log_pseudolikelihood", "quadrature_error", "parameters", "aic", "note"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).sort_values("aic", kind="stable")
    table.insert(4, "delta_aic", table["aic"] - table["aic"].min())
    return table


def nested_tests(candidates: Sequence[Candidate]) -> "pd.DataFrame":
    """Where the larger model's range was chosen among several, the p-value is multiplied by their number."""
    import pandas as pd

    rows = [
        (smaller.name, larger.name, *test[:2], min(test[2] * len(larger.trials), 1.0))
        for smaller, larger in itertools.permutations([one for one in candidates if not one.failure], 2)
        if (test := ratio_test(smaller.estimate, larger.estimate))
    ]
    return pd.DataFrame(rows, columns=["smaller", "larger", "extra_weights", "statistic", "p_value"])
