"""Effective samples of a star's flux a second, for the README's model.

python -m benchmarks.star_fluxes [--thin 1] [--seed 1]

A flux is known only at the stored draws, which are every fourth by default.
"""

import argparse
import math
import time

import arviz as az
import numpy as np

import mppkit as mpp

density = mpp.parameter("density", mpp.Gamma(alpha=2, beta=100))
sky = mpp.parameter("sky", mpp.HalfNormal(sigma=100))
Star = mpp.object_type("star", flux=mpp.LogNormal(mu=7, sigma=0.5))


@mpp.signal(reach=6, noise="poisson", background=sky)
def light(a, x, y, sigma=1.3):
    return a.flux * math.exp(-((x - a.x) ** 2 + (y - a.y) ** 2) / (2 * sigma**2)) / (2 * math.pi * sigma**2)


def fluxes(run: mpp.Run) -> np.ndarray:
    """(star, chain, draw): that of the object nearest to each sure row of the catalogue."""
    sure = run.catalogue.query("probability > 0.9")[["x", "y"]].to_numpy()
    stored = run.trace["configurations"]
    objects = np.column_stack([stored[name] for name in ("x", "y", "flux")])
    found = [
        draw[np.linalg.norm(draw[:, None, :2] - sure, axis=2).argmin(0), 2]
        for draw in np.split(objects, stored["stored_count"].values.cumsum()[:-1])
    ]
    return np.transpose(found).reshape(len(sure), run.trace["posterior"].sizes["chain"], -1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thin", type=int)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    model = mpp.Model(Star, energy=mpp.intensity(density) + light, solver={"thin": options.thin})
    settings = {"seed": options.seed, "threads": 1, "progress": False}
    mpp.sample(model, "examples/stars.png", draws=4, tune=4, **settings)  # compiles it
    began = time.process_time()
    run = mpp.sample(model, "examples/stars.png", **settings)
    seconds = time.process_time() - began
    draws = fluxes(run)
    sizes = [float(az.ess(own)) for own in draws]
    median = np.median(sizes)
    print(f"{seconds:.1f} CPU seconds, {draws[0].size} stored draws")
    print(f"ESS: least {min(sizes):.0f}, median {median:.0f}, or {median / seconds:.0f} a second")
