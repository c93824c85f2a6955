"""Stars and galaxies in one image. A star has the telescope's blur, and a galaxy is wider and oblong."""

import math

import mppkit as mpp

Star = mpp.object_type("star", flux=mpp.LogUniform(30, 3000))
Galaxy = mpp.object_type(
    "galaxy",
    flux=mpp.LogUniform(30, 3000),
    size=mpp.LogUniform(0.6, 2.2),  # its sigma before the blur, in pixels
    e1=mpp.Uniform(-0.6, 0.6),  # its ellipticity along the axes
    e2=mpp.Uniform(-0.6, 0.6),  # and along the diagonals
)


def star_light(a, x, y, blur=1.2):
    peak = a.flux / (2 * math.pi * blur**2)
    return peak * math.exp(-((x - a.x) ** 2 + (y - a.y) ** 2) / (2 * blur**2))


def galaxy_light(a, x, y, blur=1.2):
    """A Gaussian whose covariance, with entries xx, yy and xy, is the galaxy's own plus the blur's."""
    dx, dy = x - a.x, y - a.y
    variance = a.size**2
    xx = variance * (1 + a.e1) + blur**2
    yy = variance * (1 - a.e1) + blur**2
    xy = variance * a.e2
    determinant = xx * yy - xy**2
    peak = a.flux / (2 * math.pi * math.sqrt(determinant))
    return peak * math.exp(-(yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / (2 * determinant))


reach = mpp.by_kind(star=lambda a, blur: 4 * blur, galaxy=lambda a, blur: 4 * math.hypot(1.3 * a.size, blur))
light_of_either = mpp.by_kind("light", star=star_light, galaxy=galaxy_light)
light = mpp.signal(noise="poisson", reach=reach)(light_of_either)
