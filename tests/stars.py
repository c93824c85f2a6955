"""A user's own signal, and movies of it."""

import math

import numpy as np
import pandas as pd

import mppkit as mpp

SHAPE = 16, 20
Star = mpp.object_type("star", flux=mpp.LogNormal(mu=7.5, sigma=0.3))


@mpp.signal(reach=5, noise="poisson", background=20.0)
def light(a, x, y, sigma=1.0):
    return a.flux * math.exp(-((x - a.x) ** 2 + (y - a.y) ** 2) / (2 * sigma**2)) / (2 * math.pi * sigma**2)


def model(draws=150, **settings):
    signal = light(sigma=mpp.parameter("sigma", mpp.Uniform(0.8, 2)), **settings)
    solver = mpp.Mcmc(tune=60, draws=draws, sweep=1000)
    return mpp.Model(Star, energy=mpp.intensity(0.005) + signal, solver=solver, chains=2, seed=1)


def picture(shape, stars, random):
    y, x = np.indices(shape)
    bumps = (np.exp(-((x - star.x) ** 2 + (y - star.y) ** 2) / 2.88) for star in stars.itertuples())
    return random.poisson(20 + 200 * sum(bumps)).astype(np.uint16)


def movie(count):
    """Two stars in each frame, one by its top and one by its bottom."""
    random = np.random.default_rng(0)
    places = random.uniform(-1, 1, (count, 2, 2)) + [(12, 1), (15, 14)]
    truth = pd.DataFrame(places.reshape(-1, 2), columns=["x", "y"]).assign(frame=np.arange(2 * count) // 2)
    return np.array([picture(SHAPE, stars, random) for _, stars in truth.groupby("frame")]), truth
