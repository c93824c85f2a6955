"""One model's maximum pseudolikelihood, on a quadrature that is refined until the estimate settles."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.errors import InputError
from mppkit.fitting.dummies import CHUNK, Dummies
from mppkit.fitting.newton import Objective, Unbounded, flat_direction
from mppkit.fitting.pattern import Pattern, counted
from mppkit.fitting.region import Region
from mppkit.parts.wording import plain_name, suggestion
from mppkit.scene import Scene
from mppkit.terms import Intensity, Term

BLOCKS = 8  # each refinement comes in blocks, whose disagreement measures the quadrature's error
TOLERANCE = 0.0025
FIRST_DUMMIES, FIRST_PER_POINT = 2**13, 8
DUMMIES_TO_GIVE_UP = 2**20  # a maximum can hinge on gaps that a coarse quadrature misses
MOST_DUMMIES = 2**26
MOST_VALUES = 150_000_000  # 1.2 GB of distinct rows of statistics
MOST_WEIGHTS = 1000


class NoEstimate(InputError):
    """The pattern gives the model no finite estimate."""


class Pseudolikelihood:
    """The fit of a scene's weights to a pattern. Arrays follow `scene.statistic_names`.

    Attributes:
        weights: the energy per unit of every statistic; those that are `free` are estimated.
        used: the indices of the objects in the region.
        changes: what each of those adds to the statistics, given all other objects.
        inverse: the inverse of the information about the free weights.
        error: the quadrature's standard error in each free weight.
    """

    def __init__(self, scene: Scene, pattern: Pattern, region: Region, hold: Sequence[str]) -> None:
        self.scene, self.region, self.names = scene, region, np.array(scene.statistic_names)
        self.weights = np.array([weight for own in scene.weights for weight in own.values()])
        self.free = _free(scene, hold)
        # A weight of 0 switches a term off, but here it may be only a first guess.
        terms = [t if t.weight or not self.free[span].any() else t(weight=1) for t, span in spans(scene)]
        self.chain = Chain(scene.altered(energy=terms), 0).insert(pattern.objects)
        changes = -self.chain.removing()
        self.forbidding = np.zeros(len(self.weights), bool)
        """The statistics that were infinite for some trial object."""
        self._refuse_forbidden(changes, pattern.rows)
        self.used = np.flatnonzero(region.holds(pattern.objects))
        if not len(self.used):
            raise InputError(
                f"no point lies {region.border:g} from the window's edge; try a smaller --border"
            )
        self.changes = changes[self.used]
        self._dummies, self.n_dummies = Dummies(scene.model.object, region.bounds), 0
        self._rows, self._counts = np.zeros((0, len(self.weights))), np.zeros(0)
        self._keys = np.random.default_rng(0).uniform(1, 2, len(self.weights))
        self._converge()

    def energies(self, changes: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
        """Minus the log intensity of each row of statistics; infinite for one that is not allowed."""
        finite = np.isfinite(self.weights)
        with np.errstate(invalid="ignore"):
            energies = changes @ np.where(among & finite, self.weights, 0.0)
        energies[~np.isfinite(energies)] = math.inf
        for column in np.flatnonzero(~finite):
            energies[changes[:, column] != 0] = math.inf
        return energies

    def _refuse_forbidden(self, changes: np.ndarray, rows: np.ndarray) -> None:
        faults = ~np.isfinite(changes) | (np.isinf(self.weights) & (changes != 0))
        for column in np.flatnonzero(faults.any(0))[:1]:
            raise NoEstimate(
                f"'{self.names[column]}' forbids {counted(rows[faults[:, column]])}; "
                "a hard core must be smaller than the least distance between points"
            )

    def _converge(self) -> None:
        self._refine(max(FIRST_DUMMIES, FIRST_PER_POINT * len(self.used)))
        self._keep_identifiable()
        start, enough = self._start(), max(DUMMIES_TO_GIVE_UP, 2 * self.n_dummies)
        scaled_errors = []
        while True:
            objective = self._objective()
            room = min(MOST_DUMMIES / self.n_dummies, MOST_VALUES / max(self._rows.size, 1))
            try:
                start, self.inverse = objective.maximise(start)
            except Unbounded as unbounded:
                if self.n_dummies >= enough or room < 2:
                    raise self._no_maximum(unbounded.direction) from None
                self._refine(min(8, room, 1.5 * enough / self.n_dummies) * self.n_dummies)
                continue
            # Pooled over the refinements, so that blocks which agree by luck do not end them early.
            scale = self.n_dummies**self._dummies.rate
            scaled_errors.append(self._error(objective, start) * scale)
            self.error = np.sqrt(np.mean(np.square(scaled_errors[-2:]), axis=0)) / scale
            spread = np.sqrt(self.inverse.diagonal())  # weights have any unit, so the tolerance follows this
            excess = (self.error / np.clip(TOLERANCE, 0.0015 * spread, 0.1 * spread)).max()
            if excess <= 1 or room < 1.5:
                break
            self._refine(min(max(1.2 * excess ** (1 / self._dummies.rate), 1.5), 16, room) * self.n_dummies)
        self.weights[self.free] = start
        self.value = float(-self.energies(self.changes).sum() - objective.expected(start).sum())
        del self._rows, self._counts, self._blocks

    def _refine(self, total: float) -> None:
        """Extend the quadrature to about `total` trial objects."""
        first, strata = self.n_dummies, self._dummies.strata
        self._block_size = math.ceil((total - first) / BLOCKS / strata) * strata
        self.n_dummies += BLOCKS * self._block_size
        starts = range(first, self.n_dummies, CHUNK)
        rows, counts, blocks = zip(*(self._chunk(start, first) for start in starts), strict=True)
        self._rows = np.concatenate([self._rows, *rows])
        self._counts = np.concatenate([self._counts, *counts])
        self._blocks = np.concatenate(blocks)

    def _chunk(self, start: int, first: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct, allowed rows of statistics of some trial objects, with their counts and blocks."""
        stop = min(start + CHUNK, self.n_dummies)
        dummies = self._dummies.between(start, stop)
        rows, blocks = self.chain.adding(dummies), np.arange(start - first, stop - first) // self._block_size
        with np.errstate(invalid="ignore"):
            leaders = _leaders(rows @ self._keys + math.pi * blocks)
        counts = np.bincount(leaders, self.region.holds(dummies))
        kept = np.flatnonzero(counts)
        rows = rows[kept]
        self.forbidding |= np.isinf(rows).any(0)
        allowed = np.isfinite(self.energies(rows, ~self.free))
        return rows[allowed], counts[kept[allowed]], blocks[kept[allowed]]

    def _objective(self) -> Objective:
        mass = self._counts * np.exp(-self.energies(self._rows, ~self.free))
        rows = self._rows if self.free.all() else self._rows[:, self.free]
        return Objective(self.changes.sum(0)[self.free], rows, mass * self.region.area / self.n_dummies)

    def _keep_identifiable(self) -> None:
        """Hold the statistics of a term that never change, and refuse those that change only together."""
        if not len(self._rows):
            raise NoEstimate("the model leaves no room for another point; try a smaller hard core or border")
        silent = self.free & ~self._rows.any(0) & ~self.changes.any(0)
        self.free &= ~silent
        for _, span in spans(self.scene):
            if silent[span].any() and not self.free[span].any():
                raise _absent(self.names[span][silent[span]][0])
        if not self.free.any():
            raise InputError("the model has no weight left to estimate")
        rows = np.concatenate([self._rows, self.changes])[:, self.free]
        # Huge values, as in a soft core, must not drown the rest.
        squashed = 1 / (1 + np.einsum("ij,ij->i", rows, rows))
        direction = flat_direction(Objective(rows[0], rows, squashed).information(squashed))
        if direction is not None:
            names = "', '".join(self.names[self.free][np.abs(direction) > 1e-3])
            raise NoEstimate(
                f"the pattern cannot tell '{names}' apart; remove one, or keep its weight: --hold"
            )

    def _start(self) -> np.ndarray:
        """The better of the model's weights and none at all, each with an intensity that suits it."""
        terms = zip(self.scene.model.energy, self.scene.weights, strict=True)
        level = np.array([isinstance(term, Intensity) for term, own in terms for _ in own])[self.free]
        objective, starts = self._objective(), []
        for weights in np.zeros(len(level)), np.where(level, 0, self.weights[self.free]):
            if 0 < (total := objective.expected(weights).sum()) < math.inf:
                starts.append(weights + level * math.log(total / len(self.used)))
        return max(starts, key=objective.value, default=np.zeros(len(level)))

    def _error(self, objective: Objective, weights: np.ndarray) -> np.ndarray:
        old = len(objective.rows) - len(self._blocks)
        rows, expected = objective.rows[old:], objective.expected(weights)[old:]
        cuts = np.searchsorted(self._blocks, np.arange(BLOCKS + 1))
        sums = np.array([expected[a:b] @ rows[a:b] for a, b in zip(cuts[:-1], cuts[1:], strict=True)])
        share = self._block_size / self.n_dummies
        return (sums @ self.inverse).std(0, ddof=1) * share ** (self._dummies.rate - 1)

    def _no_maximum(self, direction: np.ndarray) -> NoEstimate:
        names, absent = self.names[self.free], np.count_nonzero(self.changes[:, self.free], axis=0) == 0
        if absent.any():
            return _absent(names[absent][0])
        spread = np.abs(direction) * self._rows[:CHUNK, self.free].std(0)
        return NoEstimate(
            f"no finite estimate exists: the pseudolikelihood rises without limit with the weight of "
            f"'{names[spread.argmax()]}'; try a shorter reach, a --profile over it, or a smaller --border"
        )


def _absent(name: str) -> NoEstimate:
    return NoEstimate(
        f"no finite estimate exists: '{name}' is zero at every point used; "
        "try a longer reach, a smaller --border, or a hard core in its place"
    )


def spans(scene: Scene) -> Iterator[tuple[Term, slice]]:
    """Each term, and where its statistics stand."""
    stop = 0
    for term, own in zip(scene.model.energy, scene.weights, strict=True):
        stop += len(own)
        yield term, slice(stop - len(own), stop)


def _leaders(keys: np.ndarray) -> np.ndarray:
    """For each key, the index of an equal one that stands for it. Keys that collide stand for themselves."""
    own = np.arange(len(keys))
    buckets = (keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(48)).view(np.int64)
    table = np.empty(2**16, np.int64)
    table[buckets] = own
    leaders = table[buckets]
    return np.where(keys[leaders] == keys, leaders, own)


def _free(scene: Scene, hold: Sequence[str]) -> np.ndarray:
    """The statistics that are neither constraints nor held, by their own name or their term's."""
    held, known, free = {plain_name(name) for name in hold}, set(), []
    for term, own in zip(scene.model.energy, scene.weights, strict=True):
        for name, (label, coefficient) in zip(own, term.coefficients(scene).items(), strict=True):
            names = {plain_name(name), plain_name(name.removesuffix(f"_{label}"))}
            known |= names
            free.append(math.isfinite(coefficient) and math.isfinite(own[name]) and not names & held)
    for name in held - known:
        raise InputError(f"cannot hold '{name}'; {suggestion(name, known)}")
    if len(free) > MOST_WEIGHTS:
        raise InputError(f"the model has {len(free):,} weights; a fit takes at most {MOST_WEIGHTS:,}")
    return np.array(free)
