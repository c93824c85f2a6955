"""The decorators that make a `Bijection` of plain functions."""

import math
from collections.abc import Callable
from typing import Any

from pydantic import Field

from mppkit.kernels.bijection import Bijection
from mppkit.parts.functions import define_part, fields_of, subclass_with


def bijection(
    *,
    takes: int = 1,
    gives: int = 1,
    inverse: Callable | None,
    draw: Callable | None = None,
    log_density: Callable | None = None,
    draw_back: Callable | None = None,
    log_density_back: Callable | None = None,
    log_jacobian: Callable | None = None,
    within: float = math.inf,
) -> Callable[[Callable], Any]:
    """A kernel from a map of `takes` objects and a random draw to `gives` objects. See `Bijection`."""
    out = {"draw": draw, "log_density": log_density, "log_jacobian": log_jacobian}
    back = {"inverse": inverse, "draw_back": draw_back, "log_density_back": log_density_back}

    def decorate(forward: Callable) -> Any:
        given = {role: staticmethod(f) for role, f in {"forward": forward, **out, **back}.items() if f}
        members = {"takes": takes, "gives": gives, **given}
        behaviour = subclass_with(Bijection, forward.__name__, forward.__module__, members)
        fields = fields_of(*[(f, len(leading)) for f, leading in behaviour.functions().values()])
        return define_part(behaviour, forward.__doc__, fields, within=(float, Field(within, gt=0)))

    return decorate


def involution(
    *,
    objects: int = 1,
    draw: Callable | None = None,
    log_density: Callable | None = None,
    log_jacobian: Callable | None = None,
    within: float = math.inf,
) -> Callable[[Callable], Any]:
    """A kernel from a map that is its own inverse. It returns the draw that would undo it."""
    functions = {"draw": draw, "log_density": log_density, "log_jacobian": log_jacobian}
    return bijection(takes=objects, gives=objects, inverse=None, within=within, **functions)
