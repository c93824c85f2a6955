"""Shifting and scaling a mark of many objects at once."""

import math

import numpy as np


def rescale(
    objects: np.ndarray, mark: str, factor: float, shift: float = 0.0, in_logs: bool = False
) -> float:
    """Multiply a mark of many objects by a factor, and add a shift. Use it in a `carry` method.

    Args:
        objects: a structured array of objects, which is changed in place.
        mark: the name of the mark.
        factor: the positive number by which to multiply.
        shift: the number to add afterwards.
        in_logs: whether to apply both to the mark's logarithm instead.

    Returns:
        The log Jacobian of the change, which `carry` should return.

    Example:
        >>> objects = np.array([(1.0,), (3.0,)], dtype=[("flux", float)])
        >>> round(rescale(objects, "flux", 2.0), 3)
        1.386
        >>> objects["flux"].tolist()
        [2.0, 6.0]
    """
    old = np.log(objects[mark]) if in_logs else objects[mark]
    new = factor * old + shift
    growth = float((new - old).sum()) if in_logs else 0.0
    objects[mark] = np.exp(new) if in_logs else new
    return len(objects) * math.log(factor) + growth


def relocate(
    objects: np.ndarray, mark: str, old: tuple[float, float], new: tuple[float, float], in_logs: bool = False
) -> float:
    """Apply `rescale` so that an `old` centre and scale become the `new` ones."""
    factor = new[1] / old[1]
    return rescale(objects, mark, factor, new[0] - factor * old[0], in_logs)
