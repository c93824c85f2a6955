"""A map made of an unknown number of cells, each of one value (Bodin and Sambridge, GJI 178, 2009)."""

import mppkit as mpp


def prior_of_values(value):
    return mpp.Normal(mu=value.mean(), sigma=2 * value.std())


def unknown_noise(value):
    return mpp.NormalNoise(sigma=mpp.parameter("noise", mpp.HalfNormal(sigma=value.std())))


Cell = mpp.object_type("cell", value=mpp.from_data(prior_of_values))


@mpp.signal(noise=mpp.from_data(unknown_noise), combine="nearest")
def cells(a, x, y):
    """Each point has the value of the nearest centre."""
    return a.value
