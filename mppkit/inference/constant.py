"""The normalising constant of the objects' prior, which depends on its parameters.

For a Poisson process it follows from the window's area. Otherwise a pattern drawn under the proposed values
cancels it: the exchange algorithm (Murray, Ghahramani and MacKay, 2006).
"""

import math
from typing import Any

import numpy as np

from mppkit.engine.assignment import Assignment
from mppkit.engine.chain import Chain, new_log
from mppkit.engine.program import Setting
from mppkit.engine.tiles import Spread, Tiling
from mppkit.inference.area import exact_area
from mppkit.kernels import BirthDeath
from mppkit.parts import SceneView
from mppkit.space import is_flat
from mppkit.terms import Count, CountBounds, Intensity, KindCounts
from mppkit.terms.base import kind_number

# Lengths are in proposals for each object. Three times the lag at which the autocorrelation is 0.15 leaves
# a third of a percent of it.
FORGOTTEN, LAGS, FIRST_LENGTH, LONGEST = 0.15, 3, 12.0, 2000.0
BLOCKS, BLOCKS_PER_LENGTH, N_PROBES = 400, 12, 6


def prior_of(scene: SceneView) -> SceneView:
    """The scene without its data terms, and with moves that reach all of its configurations."""
    model = scene.model
    terms = tuple(term for term in model.energy if not scene.is_data(term))
    own = (model.kernels or ()) if len(terms) == len(model.energy) else ()  # others may follow the data
    usual = [*model.object.kernels(), *(kernel for term in terms for kernel in term.kernels(scene))]
    blind = [k.replace(map="uniform") if isinstance(k, BirthDeath) else k for k in dict.fromkeys(usual)]
    lacking = [k for k in blind if not any(type(k) is type(other) and other.weight for other in own)]
    kernels = [k for k in (*own, *lacking) if model.n is None or not isinstance(k, BirthDeath)]
    return scene.altered(energy=terms, kernels=kernels)


def has_known_constant(prior: SceneView) -> bool:
    """Whether it is a Poisson process, in a window whose area is known exactly."""
    if exact_area(prior) is None:
        return False
    terms, types = prior.model.energy, prior.model.object.record_layout.categories().get("type")
    if types and not is_flat(types) and any(getattr(term, "of_kind", None) for term in terms):
        return False  # `Known` gives each type an equal share
    return all(isinstance(term, Intensity | Count | CountBounds | KindCounts) for term in terms)


def _counted(term: Any, scene: SceneView) -> Any:
    """Whether the term counts the objects of each type."""
    if not isinstance(term, Count) or term.of_kind is None:
        return True
    return np.arange(scene.model.object.record_layout.categories()["type"].count) == kind_number(
        scene, term.of_kind
    )


class Known:
    def __init__(self, chain: Chain) -> None:
        scene = chain.scene
        self._area = scene.derived(exact_area) or math.nan
        self._n, self._bounds = scene.model.n, scene.model.count_bounds
        terms, start = [], 0
        for term, weights in zip(scene.model.energy, scene.weights, strict=True):
            if not scene.is_data(term) and term is not self._bounds:
                columns = chain.program.order[start : start + len(weights)]
                terms.append(np.where(_counted(term, scene), columns, -1))
            start += len(weights)
        by_type = np.reshape(np.broadcast_arrays(*terms, [-1]), (len(terms) + 1, -1)).T
        self._columns = [row[row >= 0].tolist() for row in by_type]
        """For each type of object, the statistics that count it."""

    def log_constant(self, setting: Setting) -> float:
        weights = setting.weights.tolist()
        costs = [sum(weights[k] for k in columns) for columns in self._columns]
        rate = sum(math.exp(min(-cost, 700.0)) for cost in costs) / len(costs)
        if self._bounds:
            return self._bounds.log_normaliser(self._area * rate)
        return self._area * rate if self._n is None else self._n * math.log(rate or math.ulp(0))

    def log_ratio(self, chain: Chain, old: Setting) -> float:
        """Of the constant under the old setting to that under the chain's."""
        if old.weights is chain.program.setting.weights:
            return 0.0
        return self.log_constant(old) - self.log_constant(chain.program.setting)


class Exchange:
    """Draws each auxiliary pattern by a run from the chain's own objects.

    Attributes:
        length: that run's, and `needed` what it should be by the latest measurement.
    """

    def __init__(self, prior: SceneView, solver: Any, spread: Spread) -> None:
        self.auxiliary = Chain(prior, 0, solver.max_objects).advance(0)
        self._tiling = Tiling(self.auxiliary, solver.tile, spread) if solver.tile else None
        self.length = self.needed = FIRST_LENGTH

    def proposals(self, chain: Chain) -> int:
        return math.ceil(self.length * (chain.storage.state.move.n + 10))

    def log_ratio(self, chain: Chain, old: Setting) -> float:
        """What stands in for the ratio of the constant under the old setting to that under the chain's."""
        self._copy(chain)
        (self._tiling or self.auxiliary).advance(self.proposals(chain), 1.0)
        return Assignment(self.auxiliary.storage, old.values).gain

    def _copy(self, chain: Chain) -> None:
        """With a stream that comes from the chain's, so that nothing here needs a checkpoint."""
        storage, move = self.auxiliary.storage, chain.storage.state.move
        storage.state.move.stream[:] = seed = chain.random.bit_generator.random_raw(4)
        storage.state.heading = 1 if seed[3] & 1 else -1
        storage.program.adopt(storage.program.setting_for(chain.values))
        storage.hold(move.objects[: move.n_stored], move.n_fixed)

    def measure(self, chain: Chain, tuning: bool) -> None:
        """Find how long the count, each statistic and the objects' places take to be forgotten."""
        self._copy(chain)
        scene, block = self.auxiliary.scene, math.ceil(self.proposals(chain) / BLOCKS_PER_LENGTH)
        low, high, count = scene.region[::2], scene.region[1::2], 3 + len(scene.statistic_names)
        rows = np.zeros((BLOCKS, count + len(scene.kernel_names) + N_PROBES))
        probes = chain.random.uniform(low, high, (N_PROBES, len(low)))
        log = new_log(np.ones(BLOCKS), block, rows=rows, probes=probes, diagonal=math.dist(low, high))
        self.auxiliary.run(log, BLOCKS * block)
        settled = rows[BLOCKS // 10 :]
        places = _autocorrelations(settled[:, -N_PROBES:]).mean(axis=1)
        slowest = np.maximum(_autocorrelations(settled[:, :count]).max(axis=1), places)
        lag = int(np.append(slowest[: BLOCKS // 8] < FORGOTTEN, True).argmax())
        self.needed = LAGS * max(lag, 1) * self.length / BLOCKS_PER_LENGTH
        if tuning:
            self.length = min(max(self.needed, math.sqrt(self.needed * self.length)), LONGEST)


def _autocorrelations(series: np.ndarray) -> np.ndarray:
    """Of each column, by lag. One that is constant but for rounding has none."""
    varies = np.ptp(series, axis=0) > 1e-9 * (1 + np.abs(series).max(axis=0))
    spectrum = np.fft.rfft((series - series.mean(axis=0)) * varies, 2 * len(series), axis=0)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[: len(series)]
    return covariances / np.where(varies, covariances[0], 1)
