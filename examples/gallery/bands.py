"""Stars with a colour, seen in several bands that each have their own pixels, blur and sky."""

import math

import mppkit as mpp

Star = mpp.object_type("star", flux=mpp.LogNormal(mu=7, sigma=0.7), colour=mpp.Normal(mu=0, sigma=0.5))


@mpp.signal(reach=lambda sigma: 4.5 * sigma, noise="poisson")
def band(a, x, y, sigma=1.3, redness=0.0, pixel_area=1.0):
    """`redness` is where the band lies in the spectrum: a red star is brighter where it is above 0."""
    flux = a.flux * math.exp(redness * a.colour)
    squared_distance = (x - a.x) ** 2 + (y - a.y) ** 2
    return flux * pixel_area * math.exp(-squared_distance / (2 * sigma**2)) / (2 * math.pi * sigma**2)
