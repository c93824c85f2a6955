"""One model's estimates, with their errors."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.errors import InputError
from mppkit.fitting.marks import MarkFit
from mppkit.fitting.pattern import Observed
from mppkit.fitting.pseudolikelihood import Pseudolikelihood
from mppkit.fitting.variance import covariance, widened
from mppkit.fitting.weights import fitted_terms, parameter, require_stable
from mppkit.scene import Model, Scene

if TYPE_CHECKING:
    import pandas as pd

Z_95 = 1.959964
PAIR_INFLATION = 2.0  # the pseudolikelihood counts each pair twice


class Estimate:
    """`entries` gives the replicate and the column of each weight that users see, by its name."""

    def __init__(self, model: Model, observed: Observed, fitted: Pseudolikelihood) -> None:
        self._given, self.observed, self.fitted, unknowns = model, observed, fitted, fitted.unknowns
        self._marks = MarkFit(fitted) if fitted.conditional else None
        self.entries: dict[str, tuple[int, int]] = {}
        for column, k in np.argwhere((unknowns.estimated & ~unknowns.covariate).T).tolist():
            label = observed.patterns[k].label * bool(unknowns.level[column])
            self.entries.setdefault(f"{unknowns.names[column]}{f'[{label}]' * bool(label)}", (k, column))

    def model(self, replicates: list[int]) -> Model:
        """For these patterns together, in the window of the first."""
        law = [self._marks.law(replicates)] if self._marks else []
        model = self.observed.placed(self._given, self.observed.patterns[replicates[0]])
        return model.replace(energy=[*fitted_terms(self.fitted, replicates), *law])

    @cached_property
    def obstacle(self) -> str:
        """Why the fitted model cannot be simulated, if it cannot."""
        try:
            require_stable(Scene(self.model([0]), self.observed.image), self.fitted)
        except InputError as error:
            return str(error)
        return ""

    @cached_property
    def _covariance_if_true(self) -> np.ndarray:
        return covariance(self.fitted, self._marks)

    @cached_property
    def covariance(self) -> np.ndarray:
        """At `places`, with a last row and column of NaN for weights that have none."""
        allowing = widened(self._covariance_if_true, self.fitted, self._marks)
        return np.pad(allowing, (0, 1), constant_values=math.nan)

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        fitted, unknowns, rows = self.fitted, self.fitted.unknowns, []
        errors = np.sqrt(self.covariance.diagonal())[unknowns.places()]
        quadrature = np.append(fitted.error, math.nan)[fitted.places]
        for k, column in self.entries.values():
            term, span = next(item for item in unknowns.spans if column < item[1].stop)
            weight, margin = unknowns.weights[k, column], Z_95 * errors[k, column]
            interval: Any = (
                (weight - margin, weight + margin)
                if math.isfinite(weight)
                else sorted([fitted.bounds[k, column], weight])
            )
            rows.append(
                parameter(term, unknowns.weights[k, span], column - span.start, interval, fitted.scene)
                | {
                    "weight": weight,
                    "std_error": errors[k, column],
                    "quadrature_error": quadrature[k, column],
                }
            )
        return pd.DataFrame(rows, list(self.entries))

    @property
    def shared(self) -> np.ndarray:
        """The columns that say where objects lie, given their number and their marks."""
        return ~self.fitted.unknowns.level & ~self.fitted.of_marks

    @cached_property
    def curvature(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the free weights in those columns: the information with the rest free, and the covariance."""
        columns = self.shared & self.fitted.unknowns.free[0]
        among, overall = self.fitted.places[0, columns], self.fitted.unknowns.places()[0, columns]
        information = np.linalg.inv(np.linalg.inv(self.fitted.information)[np.ix_(among, among)])
        return information, self._covariance_if_true[np.ix_(overall, overall)]

    @cached_property
    def inflation(self) -> float:
        """How many times as much an idle interaction raises the pseudolikelihood as it would a likelihood."""
        unknowns = self.fitted.unknowns
        interacting = ~unknowns.unary[self.shared & unknowns.free[0]]
        factors = np.matmul(*self.curvature).diagonal()[interacting]
        return (
            max(factors.mean(), 1.0) if len(factors) else PAIR_INFLATION if not unknowns.unary.all() else 1.0
        )

    @property
    def effective_parameters(self) -> float:
        """Takeuchi's count, without the intensities and the marks' law, which every model has."""
        infinite = self.shared & self.fitted.unknowns.boundary[0]
        guessed = np.where(self.fitted.unknowns.unary, 1, PAIR_INFLATION)[infinite].sum()
        return float(np.matmul(*self.curvature).trace() + guessed)
