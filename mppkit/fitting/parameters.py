"""The parameters of a fit: which weights it estimates, and which of them the replicates share."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from mppkit.errors import InputError
from mppkit.fitting.newton import flat_direction, weighted_gram
from mppkit.fitting.quadrature import energies
from mppkit.parts.hooks import hook
from mppkit.parts.wording import plain_name
from mppkit.scene import Scene
from mppkit.terms import Count, Intensity, Term, UnaryTerm

MOST_WEIGHTS = 1000  # of a model
MOST_PARAMETERS = 3000  # of all the replicates together


@hook
def held_in_fit(term: Term) -> Collection[str]:
    """The labels of the term's coefficients that a fit leaves as they are. It asks before it begins."""
    return ()


class NoEstimate(InputError):
    """The pattern gives the model no finite estimate."""


def spans(scene: Scene) -> Iterator[tuple[Term, slice]]:
    """Each term, with the columns of its statistics."""
    start = 0
    for term, weights in zip(scene.model.energy, scene.weights, strict=True):
        yield term, slice(start, start + len(weights))
        start += len(weights)


def aliases(scene: Scene) -> list[set[str]]:
    """For each statistic, the names by which it can be held: its own and its term's."""
    names = []
    for term, weights in zip(scene.model.energy, scene.weights, strict=True):
        for name, label in zip(weights, term.coefficients(scene), strict=True):
            term_name = name[: -len(f"_{label}")] if label else name
            names.append({plain_name(name), plain_name(term_name)})
    return names


class Parameters:
    """The weights of a fit, and what kind each is.

    Arrays have a column for each statistic, and then one for each of the edge's covariates.

    Attributes:
        weights: the energy per unit of each statistic, with a row for each replicate.
        free: which weights are estimated and finite, with a row for each replicate.
        boundary: which weights have an infinite estimate, with a row for each replicate.
        intercept: the columns that count objects. In these, each replicate has its own weight.
        unary: the columns that depend on one object alone.
        covariate: the columns of the edge's covariates.
        held: the columns that the user holds.
        constraints: the columns whose given weight is infinite.
    """

    def __init__(self, scene: Scene, covariates: Sequence[str], replicates: int, hold: Sequence[str]) -> None:
        self.spans = list(spans(scene))
        self.names = np.array([*scene.statistic_names, *covariates])
        if len(self.names) > MOST_WEIGHTS:
            raise InputError(
                f"the model has {len(self.names):,} weights; a fit takes at most {MOST_WEIGHTS:,}"
            )
        self.covariate = np.arange(len(self.names)) >= len(scene.statistic_names)
        self.intercept = self._columns_of((Intensity, Count))
        self.unary = self._columns_of(UnaryTerm) | self.covariate

        held_names = set(map(plain_name, hold))
        self.held = np.zeros(len(self.names), bool)
        self.held[~self.covariate] = [not held_names.isdisjoint(names) for names in aliases(scene)]
        weights = np.zeros(len(self.names))
        held_by_term = np.zeros(len(self.names), bool)
        for (term, span), given in zip(self.spans, scene.weights, strict=True):
            weights[span] = list(given.values())
            held_by_term[span] = [
                label in held_in_fit(term) or not math.isfinite(value)
                for label, value in term.coefficients(scene).items()
            ]
        free = np.isfinite(weights) & ~held_by_term & ~self.held

        self.constraints = np.isinf(weights)
        self.weights = np.tile(weights, (replicates, 1))
        self.free = np.tile(free, (replicates, 1))
        self.boundary = np.zeros_like(self.free)
        if self.indices().max() >= MOST_PARAMETERS:
            raise InputError(
                f"the replicates have over {MOST_PARAMETERS:,} weights in all; fit fewer at a time"
            )

    def _columns_of(self, classes: type | tuple[type, ...]) -> np.ndarray:
        columns = np.zeros(len(self.names), bool)
        for term, span in self.spans:
            columns[span] = isinstance(term, classes)
        return columns

    @property
    def estimated(self) -> np.ndarray:
        return self.free | self.boundary

    def term_at(self, column: int) -> tuple[Term, slice]:
        """The term that a statistic belongs to, with all of that term's columns."""
        return next((term, span) for term, span in self.spans if column < span.stop)

    def indices(self, columns: np.ndarray | bool = True) -> np.ndarray:
        """By replicate and column, the index in one vector of each free weight in these columns, or -1.

        A weight that the replicates share has the same index in each.
        """
        replicate, column = np.indices(self.free.shape)
        identity = column * len(self.free) + np.where(self.intercept, replicate, 0)
        chosen = self.free & columns
        indices = np.full(self.free.shape, -1)
        _, indices[chosen] = np.unique(identity[chosen], return_inverse=True)
        return indices

    def vector(self, values: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Gather values, by column or by replicate and column, into a vector with these `indices`."""
        chosen = indices >= 0
        vector = np.zeros(indices.max() + 1, values.dtype)
        vector[indices[chosen]] = np.broadcast_to(values, indices.shape)[chosen]
        return vector

    def assign(self, vector: np.ndarray, indices: np.ndarray) -> None:
        """Set the weights from a vector with these `indices`."""
        chosen = indices >= 0
        self.weights[chosen] = vector[indices[chosen]]

    def screen(
        self, columns: np.ndarray, observed: Sequence[np.ndarray], dummies: Sequence[np.ndarray]
    ) -> None:
        """Among these columns, leave free only the weights that have a finite estimate.

        A statistic that is zero at every observed object, and of one sign elsewhere, has an infinite weight.
        One that is zero everywhere has no estimate.

        Args:
            columns: the columns to look at.
            observed: each replicate's rows of statistics at its objects.
            dummies: each replicate's rows of statistics at its dummy points.
        """
        absent = ~self._pooled([rows.any(0) for rows in observed]) & columns
        # The intercepts come first, since a type that is absent says nothing about its interactions.
        self._fix_one_sided(absent & self.intercept, dummies)
        self._fix_one_sided(absent, dummies)
        for _, span in self.spans:
            silent = (absent & ~self.held & ~self.constraints)[0, span]
            if silent.any() and not self.estimated[:, span].any():
                raise NoEstimate(
                    f"no estimate exists: '{self.names[span][silent][0]}' is zero wherever a point could be; "
                    "try a longer reach or a smaller --border"
                )

    def _fix_one_sided(self, absent: np.ndarray, dummies: Sequence[np.ndarray]) -> None:
        """Fix the weight of each `absent` statistic, unless it takes both signs at allowed dummy points."""
        allowed = [
            rows[np.isfinite(energies(rows, np.where(is_infinite, math.inf, 0)))]
            for rows, is_infinite in zip(dummies, self.boundary, strict=True)
        ]
        positive = self._pooled([(rows > 0).any(0) for rows in allowed])
        negative = self._pooled([(rows < 0).any(0) for rows in allowed])
        fixed = self.free & absent & ~(positive & negative)
        infinite = fixed & (positive | negative)
        self.boundary |= infinite
        self.weights[infinite] = np.where(positive, math.inf, -math.inf)[infinite]
        self.free &= ~fixed

    def _pooled(self, flags: Sequence[np.ndarray | np.bool_]) -> np.ndarray:
        """Each replicate's own flag for an intercept. For a shared weight, whether any replicate has it."""
        table = np.array(flags)
        return np.where(self.intercept, table, table.any(axis=0))

    def require_distinct(self, indices: np.ndarray, rows: Sequence[np.ndarray]) -> None:
        """Refuse statistics that only change together. Each replicate's `rows` have its free columns."""
        count = indices.max() + 1
        total = np.zeros((count, count))
        for own_rows, own_indices in zip(rows, indices, strict=True):
            chosen = own_indices[own_indices >= 0]
            # Rows are scaled so that huge values, as in a soft core, do not drown the rest.
            squared_norms = np.einsum("ij,ij->i", own_rows, own_rows)
            total[np.ix_(chosen, chosen)] += weighted_gram(own_rows, 1 / (1 + squared_norms))
        direction = flat_direction(total)
        if direction is not None:
            involved = self.vector(self.names, indices)[np.abs(direction) > 1e-3]
            names = "', '".join(dict.fromkeys(involved))
            raise NoEstimate(
                f"the pattern cannot tell '{names}' apart; remove one, or keep its weight: --hold"
            )
