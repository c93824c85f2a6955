import numpy as np
import pytest

import mppkit as mpp
from mppkit.models import Hardcore

CENTRES = np.array([(12, 14), (40, 12), (20, 36), (50, 34)])


@mpp.unary_term
def glow(a, image):
    return 0.5 - mpp.pixel(image, a.x, a.y)


@pytest.fixture(scope="session")
def spots():
    """Four bright spots, and their centres."""
    y, x = np.mgrid[:48, :64]
    return sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 18) for a, b in CENTRES), CENTRES


@pytest.fixture(scope="session")
def find_spots(spots):
    """Anneals a user's discs on the spots."""
    disc = mpp.object_type("spot", radius=mpp.Uniform(4, 5))

    def run(weight=10, seed=1, chains=2, **solver):
        energy = mpp.intensity(0.01) + weight * glow + Hardcore(h=10)
        model = mpp.Model(disc, energy=energy, solver={"type": "anneal", "sweep": 500} | solver)
        return mpp.sample(model, spots[0], seed=seed, chains=chains, progress=False)

    return run


@pytest.fixture(scope="session")
def strauss():
    def run(seed=1, chains=4, beta=200, **solver):
        solver = solver if "type" in solver else {"type": "mcmc", "tune": 20, "draws": 200} | solver
        changes = {"solver": solver, "energy.intensity.beta": beta}
        return mpp.sample("strauss", seed=seed, chains=chains, overrides=changes, progress=False)

    return run
