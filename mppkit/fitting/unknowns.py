"""Which weights a fit estimates, and which of them the replicates share."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.fitting.newton import flat_direction, squares
from mppkit.fitting.quadrature import energies
from mppkit.parts.hooks import hook
from mppkit.parts.wording import plain_name
from mppkit.scene import Scene
from mppkit.terms import Count, Intensity, Term, UnaryTerm

MOST_WEIGHTS, MOST_UNKNOWNS = 1000, 3000


@hook
def held_in_fit(term: Any) -> Collection[str]:
    """The labels of the coefficients that a fit leaves as they are."""
    return ()


class NoEstimate(InputError):
    """The pattern gives the model no finite estimate."""


def spans(scene: Scene) -> Iterator[tuple[Term, slice]]:
    """Each term, and where its statistics stand."""
    stop = 0
    for term, own in zip(scene.model.energy, scene.weights, strict=True):
        stop += len(own)
        yield term, slice(stop - len(own), stop)


def aliases(scene: Scene) -> list[set[str]]:
    """For each statistic, the names by which it can be held: its own and its term's."""
    return [
        {plain_name(name), plain_name(name[: len(name) - len(label) - bool(label)])}
        for term, own in zip(scene.model.energy, scene.weights, strict=True)
        for name, label in zip(own, term.coefficients(scene), strict=True)
    ]


class Unknowns:
    """Arrays have a column for each statistic and then each covariate, and a row for each replicate.

    Attributes:
        weights: the energy per unit.
        free: those that are estimated, and finite.
        boundary: those whose estimate is infinite.
        level: the columns that count objects, in which each replicate has a weight of its own.
    """

    def __init__(self, scene: Scene, covariates: Sequence[str], replicates: int, hold: Sequence[str]) -> None:
        self.spans, self.names = list(spans(scene)), np.array([*scene.statistic_names, *covariates])
        if len(self.names) > MOST_WEIGHTS:
            raise InputError(
                f"the model has {len(self.names):,} weights; a fit takes at most {MOST_WEIGHTS:,}"
            )
        none = [False] * len(covariates)
        weights = np.array([weight for own in scene.weights for weight in own.values()] + none, float)
        self.covariate = np.arange(len(weights)) >= len(scene.statistic_names)
        self.level, self.unary = self.of_kind((Intensity, Count)), self.of_kind(UnaryTerm) | self.covariate
        self.held = np.array([bool(own & set(map(plain_name, hold))) for own in aliases(scene)] + none)
        fixed = [
            label in held_in_fit(term) or not math.isfinite(value)
            for term in scene.model.energy
            for label, value in term.coefficients(scene).items()
        ]
        free = np.isfinite(weights) & ~np.array(fixed + none) & ~self.held
        self.constraints = np.isinf(weights)
        self.weights, self.free = np.tile(weights, (replicates, 1)), np.tile(free, (replicates, 1))
        self.boundary = np.zeros_like(self.free)
        if self.places().max() >= MOST_UNKNOWNS:
            raise InputError(
                f"the replicates have over {MOST_UNKNOWNS:,} weights in all; fit fewer at a time"
            )

    def of_kind(self, kinds: type | tuple[type, ...]) -> np.ndarray:
        columns = np.zeros(len(self.names), bool)
        for term, span in self.spans:
            columns[span] = isinstance(term, kinds)
        return columns

    def places(self, columns: np.ndarray | bool = True) -> np.ndarray:
        """The place in one vector of each free weight in these columns, and -1 for the rest."""
        replicate, column = np.indices(self.free.shape)
        chosen, places = self.free & columns, np.full(self.free.shape, -1)
        places[chosen] = np.unique(
            (column * len(self.free) + replicate * self.level)[chosen], return_inverse=True
        )[1]
        return places

    def vector(self, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        vector = np.zeros(places.max() + 1, values.dtype)
        vector[places[places >= 0]] = np.broadcast_to(values, places.shape)[places >= 0]
        return vector

    def screen(
        self, columns: np.ndarray, observed: Sequence[np.ndarray], tried: Sequence[np.ndarray]
    ) -> None:
        """Of the weights in these columns, leave free those that the rows of statistics can settle.

        A statistic that is zero at every observed object, and of one sign elsewhere, has an infinite weight.
        One that is zero everywhere has none.
        """
        absent = ~self._pooled([rows.any(0) for rows in observed]) & columns
        for among in self.level, True:  # a type that is absent says nothing about its interactions
            allowed = [
                rows[np.isfinite(energies(rows, np.where(at, math.inf, 0)))]
                for rows, at in zip(tried, self.boundary, strict=True)
            ]
            above, below = (self._pooled([(sign * rows > 0).any(0) for rows in allowed]) for sign in (1, -1))
            chosen = self.free & absent & among & ~(above & below)
            self.boundary |= (found := chosen & (above | below))
            self.weights[found] = np.where(above, math.inf, -math.inf)[found]
            self.free &= ~chosen
        for _, span in self.spans:
            silent = (absent & ~self.held & ~self.constraints)[0, span]
            if silent.any() and not self.estimated[:, span].any():
                raise NoEstimate(
                    f"no estimate exists: '{self.names[span][silent][0]}' is zero wherever a point could be; "
                    "try a longer reach or a smaller --border"
                )

    @property
    def estimated(self) -> np.ndarray:
        return self.free | self.boundary

    def _pooled(self, flags: Sequence[Any]) -> np.ndarray:
        return np.where(self.level, flags, np.any(flags, axis=0))

    def require_distinct(self, places: np.ndarray, rows: Sequence[np.ndarray]) -> None:
        """Refuse statistics that change only together. Each replicate's rows have its free columns."""
        total = np.zeros((places.max() + 1,) * 2)
        for own, at in zip(rows, places, strict=True):
            # Huge values, as in a soft core, must not drown the rest.
            total[np.ix_(at[at >= 0], at[at >= 0])] += squares(own, 1 / (1 + np.einsum("ij,ij->i", own, own)))
        if (direction := flat_direction(total)) is not None:
            names = "', '".join(dict.fromkeys(self.vector(self.names, places)[np.abs(direction) > 1e-3]))
            raise NoEstimate(
                f"the pattern cannot tell '{names}' apart; remove one, or keep its weight: --hold"
            )
