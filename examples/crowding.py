"""A pairwise interaction between objects that have a radius."""

import mppkit as mpp


@mpp.pair_term(reach=lambda extent, gap: 2 * extent + gap)
def crowding(a, b, gap=0.0):
    """A cost that rises from 0 for two discs that are `gap` apart to 1 for two with the same centre."""
    return max(0.0, 1 - mpp.distance(a, b) / (a.radius + b.radius + gap))
