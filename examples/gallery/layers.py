"""A medium of an unknown number of layers, from the times that a wave takes to receivers down a borehole."""

import numpy as np

import mppkit as mpp

Layer = mpp.object_type("layer", position={"bottom": (0, 3)}, speed=mpp.LogUniform(1.5, 6))
noise = mpp.parameter("noise", mpp.HalfNormal(sigma=0.1))


def arrivals(layers, depth):
    """The forward model. It could call a solver from any library. The last layer is infinitely deep."""
    edges = np.concatenate([[0], layers.bottom[:-1], [np.inf]])
    distances = np.diff(np.minimum(depth[:, None], edges))  # to each receiver, within each layer
    return distances @ (1 / layers.speed)


@mpp.likelihood(predict=arrivals, compile=False)
def travel_times(layers, depth, seconds, noise=noise):
    misfit = (seconds - arrivals(layers, depth)) / noise
    return -0.5 * misfit**2 - np.log(noise * np.sqrt(2 * np.pi))
