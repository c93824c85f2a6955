"""An unknown number of sinusoids in an uneven series, such as planets in a star's radial velocities."""

import math

import numpy as np

import mppkit as mpp


def prior_of_offsets(y, instrument):
    prior = mpp.Normal(mu=y.mean(), sigma=np.ptp(y))
    return mpp.parameter("offset", prior, shape=int(instrument.max()) + 1)


def prior_of_amplitudes(y):
    return mpp.LogUniform(y.std() / 10, 10 * y.std())


def noise_with_jitter(y):
    return mpp.NormalNoise(jitter=mpp.parameter("jitter", mpp.HalfNormal(sigma=y.std())))


Sinusoid = mpp.object_type(
    "sinusoid",
    position={"frequency": (1 / 5000, 1 / 5)},
    amplitude=mpp.from_data(prior_of_amplitudes),
    phase=mpp.Periodic(2 * math.pi),
    derived={"period": lambda a: 1 / a.frequency},
)


@mpp.background
def offsets(instrument=mpp.column(labels=True, default=0), offset=mpp.from_data(prior_of_offsets)):
    return offset[instrument]


@mpp.signal(noise=mpp.from_data(noise_with_jitter), background=offsets)
def waves(a, x, middle=mpp.from_data(lambda x: x.mean())):
    return a.amplitude * math.sin(2 * math.pi * a.frequency * (x - middle) + a.phase)
