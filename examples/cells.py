"""A new object type, a round cell, and a data term that finds bright ones."""

import math

import mppkit as mpp

Cell = mpp.object_type("cell", radius=mpp.Uniform(4, 12))

SPOKES = 16


@mpp.unary_term
def cell_contrast(a, image, threshold=0.15):
    """Reward a cell, with a negative energy, if the image darkens by over `threshold` across its outline."""
    fall = 0.0
    for k in range(SPOKES):
        cos = math.cos(2 * math.pi * k / SPOKES)
        sin = math.sin(2 * math.pi * k / SPOKES)
        inside = mpp.pixel(image, a.x + (a.radius - 1) * cos, a.y + (a.radius - 1) * sin)
        outside = mpp.pixel(image, a.x + (a.radius + 1) * cos, a.y + (a.radius + 1) * sin)
        fall += min(inside - outside, 1.5 * threshold) / SPOKES  # capped, so that one edge is not enough
    return 1 - fall / threshold
