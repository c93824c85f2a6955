"""Whether attraction lets objects pile up without limit. Ruelle's stability asks for energy >= -B n.

A pile is many near-copies of a motif: a few objects that attract one another. A hard core, however small,
stops it. Otherwise, what each further object adds to the energy shows where the pile is going. That depends
on all the terms together, so it is measured, whoever wrote them.
"""

from collections.abc import Callable, Iterator

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.engine.window import inside
from mppkit.parts import SceneView
from mppkit.parts.view import side_of
from mppkit.space import Categorical, Window
from mppkit.terms import UnaryTerm

SEEDS = 12  # objects from which motifs are grown
CANDIDATES = 500  # for each further object of a motif
JITTER = 1e-6  # how far a copy differs from its original, as a share of the way to a random object
MOTIF_SIZES = 1, 2, 4, 8
SMALL_PILE = 16, 32, 64, 128
LARGE_PILE = 128, 256, 512, 1024


def piles_gain(scene: SceneView, reach: float) -> bool:
    """Whether some pile about `reach` wide gains ever more with each object. False proves nothing."""
    terms = [term for term in scene.model.energy if not (isinstance(term, UnaryTerm) or term.is_data)]
    piles = Piles(scene.altered(energy=terms, window=Window()), reach, np.random.default_rng(0))
    types = scene.model.object.marks().get("type")
    seeds = scene.random_objects(max(SEEDS, getattr(types, "count", 0)), piles.random)
    # A kind keeps the marks that it was drawn with, and a type with a probability may be impossible.
    if type(types) is Categorical and len(scene.model.object.record_layout.each_kind()) == 1:
        seeds["type"] = np.arange(len(seeds)) % types.count
    motifs = piles.motifs(seeds[inside(piles.scene, seeds)], piles.interacting)
    return any(piles.judged(motif, piles.unstable) is not None for motif in motifs)


class Piles:
    """Builds piles of a scene's objects, which interact over about `length`, and measures them by term."""

    def __init__(self, scene: SceneView, length: float, random: np.random.Generator) -> None:
        self.scene = scene.altered(n=None, start=None, fixed=None)
        self.random = random
        self.length = min(length, side_of(scene.area, scene.dimensions))
        self.interacting = np.array([not isinstance(term, UnaryTerm) for term in scene.model.energy], bool)
        n_statistics = [len(weights) for weights in scene.weights]
        self._owned = np.eye(len(n_statistics), dtype=bool).repeat(n_statistics, axis=1)  # [term, statistic]

    def motifs(self, seeds: np.ndarray, guiding: np.ndarray) -> Iterator[np.ndarray]:
        """Groups of 1, 2, 4 and 8 objects, each grown by the candidate that the `guiding` terms like best."""
        for number, motif in enumerate(seeds[:, None]):
            chain = Chain(self.scene, 0)
            closeness = 1 + number % 3  # the higher, the more candidates lie very near
            for size in range(1, MOTIF_SIZES[-1] + 1):
                if size in MOTIF_SIZES:
                    yield motif
                distances = self.length * self.random.random(CANDIDATES) ** closeness
                candidates = around(self.scene, self.random.choice(motif, CANDIDATES), distances, self.random)
                chain.insert(motif[-1:])
                costs = self._by_term(chain, chain.adding(candidates))
                allowed = inside(self.scene, candidates) & np.isfinite(costs).all(1)
                if not allowed.any():
                    break
                best = costs[allowed][:, guiding].sum(1).argmin()
                motif = np.append(motif, candidates[allowed][best])

    def judged(self, motif: np.ndarray, faulty: Callable[[np.ndarray], bool]) -> np.ndarray | None:
        """Each term's energy for one more object as a pile doubles three times, if that is `faulty`."""
        # A small pile clears most motifs. Only a large one tells an endless gain from one that saturates.
        for sizes in SMALL_PILE, LARGE_PILE:
            costs = self._costs_of_growing(motif, sizes)
            if costs is None or not faulty(costs):
                return None
        return costs

    def _costs_of_growing(self, motif: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray | None:
        """Each term's energy for each object between one size and the next. None if it cannot grow."""
        chain = Chain(self.scene, 0)
        totals = []
        for layer in np.split(self._pile(motif, 4 * sizes[-1]), sizes)[:-1]:
            chain.insert(layer)
            total = self._by_term(chain, np.array(list(chain.statistics.values())))
            if not len(layer) or not np.isfinite(total).all():
                return None
            totals.append(total)
        # A term that copies leave unchanged still follows their jitter, which has no trend.
        is_unchanged = np.isclose(totals[1:], totals[:-1], rtol=100 * JITTER, atol=0)
        return np.where(is_unchanged, 0.0, np.diff(totals, axis=0)) / np.diff(sizes)[:, None]

    def unstable(self, costs: np.ndarray) -> bool:
        """Whether the interactions pay for each further object, and ever more so."""
        first, second, third = costs[:, self.interacting].sum(1)
        return third < 0 and third - second < min(0.9 * (second - first), 0.02 * third)

    def _pile(self, motif: np.ndarray, size: int) -> np.ndarray:
        pile = np.resize(motif, size)
        others = around(self.scene, pile, self.length * self.random.random(size), self.random)
        for name in self.scene.model.object.record_layout.columns:
            if pile.dtype[name].kind == "f":
                pile[name] += JITTER * np.nan_to_num(others[name] - pile[name])  # other kinds lack some
        return pile[inside(self.scene, pile)]

    def _by_term(self, chain: Chain, statistics: np.ndarray) -> np.ndarray:
        """Each term's energy, along the last axis."""
        return chain.energies(np.where(self._owned, statistics[..., None, :], 0), reference=True)


def around(
    scene: SceneView, centres: np.ndarray, distances: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A random object at the given distance from each centre, perhaps outside the window."""
    objects = scene.random_objects(len(centres), random)
    directions = random.normal(size=(scene.dimensions, len(centres)))
    directions /= np.linalg.norm(directions, axis=0)
    for axis, direction in zip(scene.model.object.axes, directions, strict=True):
        objects[axis] = centres[axis] + distances * direction
    return objects
