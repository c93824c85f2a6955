"""A mixture of an unknown number of normal distributions (Richardson and Green, JRSS B 59, 1997)."""

import math

import numpy as np

import mppkit as mpp


def prior_of_means(x):
    return mpp.Normal(mu=(x.min() + x.max()) / 2, sigma=np.ptp(x))


def prior_of_precisions(x):
    b = mpp.parameter("b", mpp.Gamma(alpha=0.2, beta=10 / np.ptp(x) ** 2))
    return mpp.Gamma(alpha=2, beta=b)


Component = mpp.object_type(
    "component",
    position=None,
    mu=mpp.from_data(prior_of_means),
    precision=mpp.from_data(prior_of_precisions),
    mass=mpp.Exponential(),  # shares of the total mass are Dirichlet(1)
)


def density(components, x):
    total = np.zeros(len(x))
    for a in components:
        height = a.mass * math.sqrt(a.precision / (2 * math.pi))
        total += height * np.exp(-0.5 * a.precision * (x - a.mu) ** 2)
    return total / components.mass.sum()


@mpp.likelihood(predict=density)
def normal_mixture(components, x):
    return np.log(density(components, x))
