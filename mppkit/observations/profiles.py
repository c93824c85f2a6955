"""Compiled: a shape for objects whose true one is to be learnt."""

import math


def winged(square: float, dimensions: int, wings: float, halo: float) -> float:
    """Return a Gaussian profile with wings and a halo, for objects whose true shape is to be learnt.

    It is exp(-`square`), plus Gaussians that are twice and four times as wide. The whole holds
    1 + `wings` + `halo` times the light of the core. It can be called from compiled code.

    Args:
        square: half the squared distance from the centre, in sigmas of the core.
        dimensions: the number of axes.
        wings: the light in the Gaussian that is twice as wide, over that in the core.
        halo: the light in the Gaussian that is four times as wide, over that in the core.

    Example:
        >>> winged(0.0, 2, wings=1.0, halo=0.0)
        1.25
    """
    widest = math.exp(square * (-1 / 16))
    wide = (widest * widest) ** 2
    return (wide * wide) ** 2 + wings / 2**dimensions * wide + halo / 4**dimensions * widest
