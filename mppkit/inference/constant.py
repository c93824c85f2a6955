"""The normalising constant of the objects' prior, which depends on its parameters.

For a Poisson process it follows from the window's area. Otherwise a pattern drawn under the proposed values
cancels it: the exchange algorithm (Murray, Ghahramani and MacKay, 2006).
"""

import math

import numpy as np

from mppkit.engine.assignment import Assignment
from mppkit.engine.chain import Chain, new_plan
from mppkit.engine.program import Setting
from mppkit.engine.tiles import Spread, Tiling
from mppkit.inference.area import exact_area
from mppkit.kernels import BirthDeath
from mppkit.parts import SceneView
from mppkit.space import is_flat
from mppkit.terms import Count, CountBounds, Intensity, KindCounts, Term
from mppkit.terms.base import kind_number

# An auxiliary run's length is in proposals for each object. It is `LAGS` times the lag at which the
# autocorrelation falls to `FORGOTTEN`, which leaves a third of a percent of it.
FORGOTTEN = 0.15
LAGS = 3
FIRST_LENGTH = 12.0
LONGEST = 2000.0

# That lag is measured on a run of `BLOCKS` draws.
BLOCKS = 400
BLOCKS_PER_LENGTH = 12
N_PROBES = 6


def prior_of(scene: SceneView) -> SceneView:
    """The scene without its data terms, and with moves that reach all of its configurations."""
    model = scene.model
    terms = tuple(term for term in model.energy if not scene.is_data(term))
    # With data terms, the model's own kernels may follow the data, so only the default ones are used.
    has_data_terms = len(terms) < len(model.energy)
    own = () if has_data_terms else model.kernels or ()

    defaults = list(model.object.kernels())
    for term in terms:
        defaults += term.kernels(scene)
    kernels = list(own)
    for kernel in dict.fromkeys(defaults):
        if not any(type(kernel) is type(other) and other.weight for other in own):
            kernels.append(kernel.replace(map="uniform") if isinstance(kernel, BirthDeath) else kernel)
    if model.n is not None:
        kernels = [kernel for kernel in kernels if not isinstance(kernel, BirthDeath)]
    return scene.altered(energy=terms, kernels=kernels)


def has_known_constant(prior: SceneView) -> bool:
    """Whether the prior is a Poisson process, in a window whose area is known exactly."""
    if exact_area(prior) is None:
        return False
    terms = prior.model.energy
    types = prior.model.object.record_layout.categories().get("type")
    if types and not is_flat(types) and any(getattr(term, "of_kind", None) for term in terms):
        return False  # `PoissonConstant` gives each type an equal share
    return all(isinstance(term, Intensity | Count | CountBounds | KindCounts) for term in terms)


def _types_counted(term: Term, scene: SceneView) -> np.ndarray | bool:
    """For each type of object, whether the term counts it. True stands for all of them."""
    if not isinstance(term, Count) or term.of_kind is None:
        return True
    n_types = scene.model.object.record_layout.categories()["type"].count
    return np.arange(n_types) == kind_number(scene, term.of_kind)


def _counting_columns(chain: Chain) -> list[list[int]]:
    """For each type of object, the columns of the prior's statistics that count it."""
    scene = chain.scene
    by_term = [np.array([-1])]  # -1 stands for no column
    start = 0
    for term, weights in zip(scene.model.energy, scene.weights, strict=True):
        if not scene.is_data(term) and term is not scene.model.count_bounds:
            columns = chain.program.order[start : start + len(weights)]
            by_term.append(np.where(_types_counted(term, scene), columns, -1))
        start += len(weights)
    # A term has one column for all the types, or one for each.
    by_type = np.reshape(np.broadcast_arrays(*by_term), (len(by_term), -1)).T
    return [columns[columns >= 0].tolist() for columns in by_type]


class PoissonConstant:
    """The normalising constant of a Poisson process, in closed form."""

    def __init__(self, chain: Chain) -> None:
        scene = chain.scene
        self._area = scene.derived(exact_area) or math.nan
        self._n = scene.model.n
        self._count_bounds = scene.model.count_bounds
        self._columns_of_type = _counting_columns(chain)

    def log_constant(self, setting: Setting) -> float:
        weights = setting.weights.tolist()
        costs = [sum(weights[column] for column in columns) for columns in self._columns_of_type]
        rate = sum(math.exp(min(-cost, 700.0)) for cost in costs) / len(costs)
        if self._count_bounds:
            return self._count_bounds.log_normaliser(self._area * rate)
        if self._n is not None:
            return self._n * math.log(rate or math.ulp(0))
        return self._area * rate

    def log_ratio(self, chain: Chain, old: Setting) -> float:
        """The log of the constant under the old setting over that under the chain's."""
        if old.weights is chain.program.setting.weights:
            return 0.0
        return self.log_constant(old) - self.log_constant(chain.program.setting)


class Exchange:
    """The exchange algorithm. It draws each auxiliary pattern by a run from the chain's own objects.

    Attributes:
        length: the proposals for each object in such a run.
        needed: what `length` should be, by the latest measurement.
    """

    def __init__(self, prior: SceneView, max_objects: int | None, tile: float | None, spread: Spread) -> None:
        self.auxiliary = Chain(prior, 0, max_objects).advance(0)
        self._tiling = Tiling(self.auxiliary, tile, spread) if tile else None
        self.length = FIRST_LENGTH
        self.needed = FIRST_LENGTH

    def proposals(self, chain: Chain) -> int:
        return math.ceil(self.length * (chain.storage.state.move.n + 10))

    def log_ratio(self, chain: Chain, old: Setting) -> float:
        """What stands in for the log of the constant under the old setting over that under the chain's."""
        self._copy(chain)
        (self._tiling or self.auxiliary).advance(self.proposals(chain), 1.0)
        return Assignment(self.auxiliary.storage, old.values).gain

    def _copy(self, chain: Chain) -> None:
        """Give the auxiliary chain this one's objects and parameters.

        Its random stream comes from this chain's too, so that it needs no checkpoint.
        """
        storage = self.auxiliary.storage
        move = chain.storage.state.move
        seed = chain.random.bit_generator.random_raw(4)
        storage.state.move.stream[:] = seed
        storage.state.heading = 1 if seed[3] & 1 else -1
        storage.program.adopt(storage.program.setting_for(chain.values))
        storage.hold(move.objects[: move.n_stored], move.n_fixed)

    def measure(self, chain: Chain, tuning: bool) -> None:
        """Set `needed`, by how long the count, the statistics and the positions take to be forgotten.

        While `tuning`, `length` follows it: at once if it must rise, and slowly if it may fall.
        """
        self._copy(chain)
        scene = self.auxiliary.scene
        block = math.ceil(self.proposals(chain) / BLOCKS_PER_LENGTH)
        low, high = scene.region[::2], scene.region[1::2]
        n_totals = 3 + len(scene.statistic_names)  # a row begins with the count, the energy and lp
        rows = np.zeros((BLOCKS, n_totals + len(scene.kernel_names) + N_PROBES))
        probes = chain.random.uniform(low, high, (N_PROBES, len(low)))
        plan = new_plan(np.ones(BLOCKS), block, rows=rows, probes=probes, diagonal=math.dist(low, high))
        self.auxiliary.run(plan, BLOCKS * block)

        settled = rows[BLOCKS // 10 :]
        of_totals = _autocorrelations(settled[:, :n_totals]).max(axis=1)
        of_positions = _autocorrelations(settled[:, -N_PROBES:]).mean(axis=1)
        is_forgotten = np.maximum(of_totals, of_positions)[: BLOCKS // 8] < FORGOTTEN
        lag = int(is_forgotten.argmax()) if is_forgotten.any() else len(is_forgotten)
        self.needed = LAGS * max(lag, 1) * self.length / BLOCKS_PER_LENGTH
        if tuning:
            self.length = min(max(self.needed, math.sqrt(self.needed * self.length)), LONGEST)


def _autocorrelations(series: np.ndarray) -> np.ndarray:
    """The autocorrelation of each column, by lag. It is 0 for a column that is constant but for rounding."""
    varies = np.ptp(series, axis=0) > 1e-9 * (1 + np.abs(series).max(axis=0))
    centred = np.where(varies, series - series.mean(axis=0), 0.0)
    spectrum = np.fft.rfft(centred, 2 * len(series), axis=0)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[: len(series)]
    return covariances / np.where(varies, covariances[0], 1)
