"""Opaque discs that may overlap, seen through a blur, and the distribution of their sizes."""

import math

import mppkit as mpp

log_radius = mpp.parameter("log_radius", mpp.Normal(mu=1.5, sigma=0.7))
spread = mpp.parameter("spread", mpp.Uniform(0.05, 0.6, initial=0.3))
Disc = mpp.object_type("opaque_disc", radius=mpp.Truncated(mpp.LogNormal(log_radius, spread), 1, 20))

blur = mpp.parameter("blur", mpp.Uniform(0.5, 2))


def unknown_lamp(value):
    return mpp.parameter("lamp", mpp.Normal(value.max(), value.std()))


def unknown_noise(value):
    return mpp.NormalNoise(sigma=mpp.parameter("noise", mpp.HalfNormal(value.std())))


def transmitted(covered, lamp=mpp.from_data(unknown_lamp)):
    return lamp * (1 - covered)


def shadow_reach(a, blur):
    return a.radius + 3 * blur


@mpp.signal(combine="max", link=transmitted, noise=mpp.from_data(unknown_noise), reach=shadow_reach)
def shadows(a, x, y, blur=blur):
    """The share of a pixel's light that a disc stops. Where two overlap, it is stopped only once."""
    inside = a.radius - math.sqrt((x - a.x) ** 2 + (y - a.y) ** 2)
    return 1 / (1 + math.exp(-1.7 * inside / blur))  # within 0.01 of an edge under a Gaussian blur
