"""Spikes in a calcium trace, whose baseline wanders and whose noise is correlated."""

import math

import numpy as np

import mppkit as mpp

RISE = 0.1  # the rise time, as a share of the decay time


def size_of_spikes(y):
    return mpp.LogUniform(np.diff(y).std() / 2, 3 * np.ptp(y))


def decay_time(x):
    step = np.median(np.diff(x))
    return mpp.parameter("decay", mpp.LogUniform(2 * step, 60 * step, initial=10 * step))


def baseline(y):
    return mpp.parameter("baseline", mpp.Normal(np.quantile(y, 0.3), y.std()))


def wandering_noise(y):
    typical_step = np.median(np.abs(np.diff(y)))
    return mpp.CorrelatedNoise(
        sigma=mpp.parameter("noise", mpp.LogNormal(math.log(typical_step), 0.5)),
        order=6,  # how many earlier samples a residual depends on
        relative=0.02,  # the share by which a spike's shape may be wrong
        least_snr=6,  # anything weaker counts as noise
    )


Spike = mpp.object_type("spike", height=mpp.from_data(size_of_spikes))


@mpp.signal(
    noise=mpp.from_data(wandering_noise), background=mpp.from_data(baseline), reach=lambda decay: 6 * decay
)
def fluorescence(a, x, decay=mpp.from_data(decay_time)):
    elapsed = (x - a.x) / decay
    exponent = -elapsed if elapsed > 0 else elapsed / RISE
    return a.height * math.exp(exponent)
