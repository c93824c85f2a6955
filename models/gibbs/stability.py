"""Whether a model with an attractive term defines a process at all.

If piles of k objects gain energy like k^2 or faster, the density has no finite integral. That depends on
every term together, so the pair terms' energy is measured between trial objects, whoever wrote them.
"""

import math

import numpy as np

import mppkit as mpp
from mppkit.models.gibbs.base import HigherOrder, attracts

SITES = 100
FORBIDDEN = 1e100
PILE_WIDTH = 1e-9  # in reaches
REMEDY = "add a `hardcore` term, or fix the number of objects with `n`"


def require_stable_pairs(term: mpp.Term, scene: mpp.Scene) -> None:
    if _may_collapse(term, scene) and _piles_gain(_pair_energies(term, scene)):
        raise mpp.InputError(f"with gamma above 1, points pile up without limit; {REMEDY}")


def require_hard_core(term: mpp.Term, scene: mpp.Scene) -> None:
    if _may_collapse(term, scene) and _pair_energies(term, scene).diagonal().min() < FORBIDDEN:
        raise mpp.InputError(f"with gamma above 1, points pile up without limit; {REMEDY}")


def _may_collapse(term: mpp.Term, scene: mpp.Scene) -> bool:
    if scene.model.n is not None or not attracts(term, scene):
        return False
    others = [other for other in scene.model.energy if not isinstance(other, (mpp.UnaryTerm, mpp.PairTerm))]
    if not all(isinstance(other, HigherOrder) for other in others):
        return False  # an unknown term may hold the piles down; a run stops if it does not
    cubic = [other for other in others if isinstance(other, HigherOrder) and other.cubic]
    return sum(other.weight * other.coefficients(scene)[""] for other in cubic if other.weight) <= 0


def _pair_energies(term: mpp.Term, scene: mpp.Scene) -> np.ndarray:
    """The energy between piles at random sites about one reach apart. The diagonal is that within a pile."""
    xmin, xmax, ymin, ymax = scene.bounds
    pairs = [other for other in scene.model.energy if isinstance(other, mpp.PairTerm)]
    window = mpp.Window(x=(xmin, xmax), y=(ymin, ymax))
    trial = mpp.Scene(mpp.Model(scene.model.object, window=window, energy=pairs, n=1), scene.image)
    random, reach = np.random.default_rng(0), min(term.reach(scene), (xmax - xmin) / 3, (ymax - ymin) / 3)
    sites = trial.random_objects(SITES, random)
    for axis, middle in ("x", (xmin + xmax) / 2), ("y", (ymin + ymax) / 2):
        sites[axis] = middle + random.uniform(-reach, reach, SITES) * random.uniform(size=SITES)
    if "type" in scene.model.object.marks() and (types := getattr(scene.model.object, "types", 0)):
        sites["type"] = np.arange(SITES) % types
    beside = sites.copy()
    beside["x"] += PILE_WIDTH * reach
    chains = (mpp.Chain(trial, 0).insert(site) for site in sites[:, None])
    energies = np.array([chain.energies(chain.adding(beside)) for chain in chains])
    energies = np.nan_to_num(energies, nan=FORBIDDEN, posinf=FORBIDDEN)
    return (energies + energies.T) / 2


def _piles_gain(energies: np.ndarray) -> bool:
    """Whether some sharing of objects among the sites has a negative energy, by Frank-Wolfe descent."""
    tolerance = -1e-9 * np.abs(np.minimum(energies, 0)).max()
    for start in range(len(energies)):
        field, value = energies[start], energies[start, start]
        for _ in range(30):
            if value < tolerance:
                return True
            slopes, curvatures = value - field, value - 2 * field + energies.diagonal()
            shares = np.clip(slopes / np.maximum(curvatures, math.ulp(1.0)), 0, 1)
            gains = shares * (2 * slopes - shares * curvatures)
            best = gains.argmax()
            if gains[best] <= 0 or value > FORBIDDEN / 10:
                break
            field, value = field + shares[best] * (energies[best] - field), value - gains[best]
    return False
