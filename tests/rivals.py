"""A model with two modes, whose weights are known."""

import math

import numpy as np

import mppkit as mpp
from mppkit.models import MultitypeStrauss

RATES, CROSS_GAMMA = (20.0, 21.0), 0.3


def rivals(solver: object) -> mpp.Model:
    """Two types that repel each other at any distance, so that one or the other takes the window."""
    repulsion = MultitypeStrauss(gamma=((1, CROSS_GAMMA), (CROSS_GAMMA, 1)), r=2)
    square = mpp.Window(x=(0, 1), y=(0, 1))
    return mpp.Model(
        mpp.Point(types=2), window=square, energy=mpp.intensity(RATES) + repulsion, solver=solver
    )


def rivals_weight() -> float:
    """The exact probability that type 1 outnumbers type 0."""
    n = np.arange(100)
    first, second = (n * math.log(rate) - [math.lgamma(k + 1) for k in n] for rate in RATES)
    law = np.exp(first[:, None] + second + np.outer(n, n) * math.log(CROSS_GAMMA))
    return float(np.triu(law, 1).sum() / law.sum())


def second_type_leads(run: mpp.Run) -> np.ndarray:
    posterior = run.trace["posterior"]
    return (posterior["intensity_1"] > posterior["intensity_0"]).to_numpy()
