"""Whether attraction between pairs lets objects pile up without limit.

If piles of k objects gain energy like k^2, the density has no finite integral. That depends on all the pair
terms together, so their energy is measured between trial objects, whoever wrote them.
"""

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.parts import SceneView
from mppkit.scene import Model, Scene
from mppkit.space import Categorical, Window
from mppkit.terms import PairTerm

SITES = 100
FORBIDDEN = 1e100
PILE_WIDTH = 1e-9  # in reaches
DESCENT_STEPS = 30


def piles_gain(scene: SceneView, reach: float) -> bool:
    """Whether some piles about `reach` apart have a negative pair energy. True proves it; False does not.

    From each site in turn, this moves a share of the objects to whichever site lowers the energy most.
    """
    energies = _pair_energies(scene, reach)
    rounding, own = 1e-9 * min(energies.min(), 0), energies.diagonal()
    for start in np.flatnonzero(own < FORBIDDEN):
        field, value = energies[start], own[start]
        for _ in range(DESCENT_STEPS):
            if value < rounding:
                return True
            slopes, curvatures = value - field, value - 2 * field + own
            shares = np.clip(slopes / np.maximum(curvatures, 1e-100), 0, 1)
            gains = shares * (2 * slopes - shares * curvatures)
            if gains[best := gains.argmax()] <= 0:
                break
            field, value = field + shares[best] * (energies[best] - field), value - gains[best]
    return False


def has_hard_core(scene: SceneView, reach: float) -> bool:
    """Whether the pair terms forbid two like objects in one place."""
    return bool(_pair_energies(scene, reach).diagonal().min() >= FORBIDDEN)


def _pair_energies(scene: SceneView, reach: float) -> np.ndarray:
    """The energy of a pair from the piles at two random sites. The diagonal is that within a pile."""
    xmin, xmax, ymin, ymax = scene.bounds
    pairs = [term for term in scene.model.energy if isinstance(term, PairTerm)]
    # Fixing n spares the trial model the very test that it serves.
    model = Model(scene.model.object, window=Window(x=(xmin, xmax), y=(ymin, ymax)), energy=pairs, n=1)
    trial, random = Scene(model, scene.image), np.random.default_rng(0)
    reach = min(reach, (xmax - xmin) / 3, (ymax - ymin) / 3)
    sites, spread = trial.random_objects(SITES, random), reach * random.uniform(size=SITES)
    for axis, middle in ("x", (xmin + xmax) / 2), ("y", (ymin + ymax) / 2):
        sites[axis] = middle + spread * random.uniform(-1, 1, SITES)
    if isinstance(types := model.object.marks().get("type"), Categorical):
        sites["type"] = np.arange(SITES) % types.count
    beside = sites.copy()
    beside["x"] += PILE_WIDTH * reach
    chains = (Chain(trial, 0).insert(site) for site in sites[:, None])
    energies = np.array([chain.energies(chain.adding(beside)) for chain in chains])
    energies = np.nan_to_num(energies, nan=FORBIDDEN, posinf=FORBIDDEN)
    return (energies + energies.T) / 2
