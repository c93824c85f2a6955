"""Compiled: a shape for objects whose true one is to be learnt."""

import math


def winged(square: float, dimensions: int, wings: float, halo: float) -> float:
    """exp(-`square`), with `wings` twice as wide and a `halo` four times as wide.

    Each of those holds its share of the core's light, so the whole holds 1 + wings + halo times as much.
    """
    widest = math.exp(square * (-1 / 16))
    wide = (widest * widest) ** 2
    return (wide * wide) ** 2 + wings / 2**dimensions * wide + halo / 4**dimensions * widest
