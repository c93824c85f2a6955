"""One model's estimates, with their standard errors."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mppkit.errors import InputError
from mppkit.fitting.marks import MarkFit
from mppkit.fitting.pattern import Observed
from mppkit.fitting.pseudolikelihood import Pseudolikelihood
from mppkit.fitting.variance import covariance, widened
from mppkit.fitting.weights import fitted_terms, require_stable, term_parameter
from mppkit.scene import Model, Scene

if TYPE_CHECKING:
    import pandas as pd

Z_95 = 1.959964
PAIR_INFLATION = 2.0  # the pseudolikelihood counts each pair twice


class Estimate:
    """The maximum of a pseudolikelihood, as a model and as a table.

    Attributes:
        entries: the replicate and the column of each weight that users see, by its name.
    """

    def __init__(self, model: Model, observed: Observed, fitted: Pseudolikelihood) -> None:
        self._given = model
        self.observed = observed
        self.fitted = fitted
        self._marks = MarkFit(fitted) if fitted.conditional else None
        self.entries: dict[str, tuple[int, int]] = {}
        parameters = fitted.parameters
        shown = parameters.estimated & ~parameters.covariate
        for column, replicate in np.argwhere(shown.T).tolist():
            name = str(parameters.names[column])
            label = observed.patterns[replicate].label
            if label and parameters.intercept[column]:
                name = f"{name}[{label}]"
            self.entries.setdefault(name, (replicate, column))

    def model(self, replicates: list[int]) -> Model:
        """The fitted model of these patterns together, in the window of the first."""
        mark_terms = [self._marks.mark_term(replicates)] if self._marks else []
        model = self.observed.placed(self._given, self.observed.patterns[replicates[0]])
        return model.replace(energy=[*fitted_terms(self.fitted, replicates), *mark_terms])

    @cached_property
    def obstacle(self) -> str:
        """Why the fitted model cannot be simulated. Empty if it can."""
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
        """The covariance of the weights, indexed by `parameters.indices()`.

        A last row and column hold NaN, so that the index -1 of a weight that is not free gives NaN.
        """
        robust = widened(self._covariance_if_true, self.fitted, self._marks)
        return np.pad(robust, (0, 1), constant_values=math.nan)

    def table(self) -> "pd.DataFrame":
        """A row for each entry, as in `Fit.estimates`."""
        import pandas as pd

        fitted = self.fitted
        parameters = fitted.parameters
        std_errors = np.sqrt(self.covariance.diagonal())[parameters.indices()]
        quadrature_errors = np.append(fitted.error, math.nan)[fitted.indices]
        rows = []
        for replicate, column in self.entries.values():
            term, span = parameters.term_at(column)
            weight = parameters.weights[replicate, column]
            std_error = std_errors[replicate, column]
            if math.isfinite(weight):
                interval = [weight - Z_95 * std_error, weight + Z_95 * std_error]
            else:
                interval = sorted([fitted.bounds[replicate, column], weight])
            term_weights = parameters.weights[replicate, span]
            row = term_parameter(term, term_weights, column - span.start, interval, fitted.scene)
            row["weight"] = weight
            row["std_error"] = std_error
            row["quadrature_error"] = quadrature_errors[replicate, column]
            rows.append(row)
        return pd.DataFrame(rows, list(self.entries))

    @property
    def spatial(self) -> np.ndarray:
        """The columns that say where objects lie, given their number and their marks."""
        return ~self.fitted.parameters.intercept & ~self.fitted.of_marks

    @cached_property
    def curvature(self) -> tuple[np.ndarray, np.ndarray]:
        """The information about the free `spatial` weights, with the others free, and their covariance."""
        fitted = self.fitted
        columns = self.spatial & fitted.parameters.free[0]
        in_information = fitted.indices[0, columns]
        in_covariance = fitted.parameters.indices()[0, columns]
        inverse = np.linalg.inv(fitted.information)[np.ix_(in_information, in_information)]
        return np.linalg.inv(inverse), self._covariance_if_true[np.ix_(in_covariance, in_covariance)]

    @cached_property
    def inflation(self) -> float:
        """How many times more a needless interaction raises the pseudolikelihood than a likelihood."""
        parameters = self.fitted.parameters
        is_interaction = ~parameters.unary[self.spatial & parameters.free[0]]
        factors = np.matmul(*self.curvature).diagonal()[is_interaction]
        if len(factors):
            return max(factors.mean(), 1.0)
        return 1.0 if parameters.unary.all() else PAIR_INFLATION

    @property
    def effective_parameters(self) -> float:
        """Takeuchi's count, less the intensities and the marks' distribution, which every model has."""
        parameters = self.fitted.parameters
        is_infinite = self.spatial & parameters.boundary[0]
        for_infinite = np.where(parameters.unary, 1, PAIR_INFLATION)[is_infinite].sum()
        return float(np.matmul(*self.curvature).trace() + for_infinite)
