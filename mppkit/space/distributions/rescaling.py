"""Shifting and scaling a mark of many objects at once."""

import math

import numpy as np


def rescale(
    objects: np.ndarray, mark: str, factor: float, shift: float = 0.0, in_logs: bool = False
) -> float:
    """For `carry`: multiply a mark, or its logarithm, and add to it. Returns the log Jacobian."""
    old = np.log(objects[mark]) if in_logs else objects[mark]
    new = factor * old + shift
    growth = float((new - old).sum()) if in_logs else 0.0
    objects[mark] = np.exp(new) if in_logs else new
    return len(objects) * math.log(factor) + growth


def relocate(
    objects: np.ndarray, mark: str, old: tuple[float, float], new: tuple[float, float], in_logs: bool = False
) -> float:
    """`rescale`, from one centre and scale to another."""
    factor = new[1] / old[1]
    return rescale(objects, mark, factor, new[0] - factor * old[0], in_logs)
