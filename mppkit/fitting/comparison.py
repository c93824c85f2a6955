"""Comparing several models of one pattern."""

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
    """Refuse models that differ in their object type or their window."""
    first = candidates[0]
    for other in candidates[1:]:
        ours, theirs = first.given.object, other.given.object
        same_marks = list(ours.marks().items()) == list(theirs.marks().items())
        problem = f"{first.name} and {other.name} can be compared only if they have the same"
        if not same_marks or ours.record_layout.dtype != theirs.record_layout.dtype:
            raise InputError(f"{problem} object")
        if first.given.window != other.given.window:
            raise InputError(f"{problem} window")


def ranking(candidates: Sequence[Candidate]) -> "pd.DataFrame":
    """A row for each model, from the lowest AIC."""
    import pandas as pd

    rows = {candidate.name: _ranking_row(candidate) for candidate in candidates}
    columns = ["log_pseudolikelihood", "quadrature_error", "parameters", "aic", "note"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).sort_values("aic", kind="stable")
    table.insert(4, "delta_aic", table["aic"] - table["aic"].min())
    return table


def _ranking_row(candidate: Candidate) -> tuple[float, float, float, float, str]:
    if candidate.failure:
        return math.nan, math.nan, math.nan, math.nan, candidate.failure
    fitted = candidate.estimate.fitted
    note = "cannot be simulated" if candidate.estimate.obstacle else ""
    return fitted.value, fitted.value_error, candidate.effective_parameters, candidate.aic, note


def nested_tests(candidates: Sequence[Candidate]) -> "pd.DataFrame":
    """A likelihood ratio test for each model that is a special case of another."""
    import pandas as pd

    fitted = [candidate for candidate in candidates if not candidate.failure]
    rows = []
    for smaller, larger in itertools.permutations(fitted, 2):
        test = ratio_test(smaller.estimate, larger.estimate)
        if test is not None:
            # Bonferroni's correction, since the larger model is the best of its profile.
            p_value = min(test.p_value * len(larger.trials), 1.0)
            rows.append((smaller.name, larger.name, test.extra_weights, test.statistic, p_value))
    return pd.DataFrame(rows, columns=["smaller", "larger", "extra_weights", "statistic", "p_value"])
