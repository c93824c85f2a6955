"""The decorators that make a `Bijection` of plain functions."""

import math
from collections.abc import Callable
from typing import Any

from pydantic import Field

from mppkit.kernels.bijection import Bijection, functions_of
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
    """Decorator that makes a kernel of a random draw and an invertible map. The library works out the ratio.

    The signatures below are for one object `a` that becomes `b` and `c`. The decorated function is then
    `forward(a, b, c, u)`, which sets the new objects. They begin as copies of the old. Further arguments of
    any of the functions become the kernel's parameters.

    Args:
        takes: how many objects the map takes, up to 4.
        gives: how many it gives, up to 4.
        inverse: `inverse(b, c, a)` sets `a`, and returns the `u` that leads from it to `b` and `c`.
        draw: `draw(move, a)` returns `u`, a number or a tuple. Integers count as discrete. Without a draw
            there is no `u`.
        log_density: `log_density(move, a, u)` is the log density of `u`, or `-math.inf` if it is never drawn.
        draw_back: the draw of the way back, if that is random too. `inverse` then takes it as a last
            argument, and the decorated function returns it.
        log_density_back: the log density of that draw.
        log_jacobian: the map's log |determinant|, with the map's arguments. By default it is found
            numerically.
        within: the first object is picked uniformly, and the others among those this near to it.

    Example:
        ```python
        def draw(move, a):
            return move.normal(), move.normal()

        def log_density(move, a, u):
            return mpp.normal_log_density(u[0], 0.0, 1.0) + mpp.normal_log_density(u[1], 0.0, 1.0)

        def merge(b, c, a):
            a.x, a.y = (b.x + c.x) / 2, (b.y + c.y) / 2
            return (b.x - c.x) / 2, (b.y - c.y) / 2

        @mpp.bijection(takes=1, gives=2, draw=draw, log_density=log_density, inverse=merge, within=8.0)
        def split_point(a, b, c, u):
            b.x, b.y = a.x + u[0], a.y + u[1]
            c.x, c.y = a.x - u[0], a.y - u[1]
        ```
    """

    def decorate(forward: Callable) -> Any:
        functions = {
            "forward": forward,
            "draw": draw,
            "log_density": log_density,
            "log_jacobian": log_jacobian,
            "inverse": inverse,
            "draw_back": draw_back,
            "log_density_back": log_density_back,
        }
        given = {role: staticmethod(function) for role, function in functions.items() if function}
        members = {"takes": takes, "gives": gives, **given}
        behaviour = subclass_with(Bijection, forward.__name__, forward.__module__, members)
        fields = fields_of(
            *[(function, len(leading)) for function, leading in functions_of(behaviour).values()]
        )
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
    """Decorator that makes a kernel of a map that is its own inverse. See `bijection`.

    For one object, the decorated function is `forward(a, b, u)`. It sets `b`, and returns the draw that would
    undo the move.

    Args:
        objects: how many objects it takes and gives, up to 4.
        draw: `draw(move, a)` returns `u`, a number or a tuple. Without a draw there is no `u`.
        log_density: `log_density(move, a, u)` is the log density of `u`.
        log_jacobian: the map's log |determinant|, with the map's arguments. By default it is found
            numerically.
        within: the first object is picked uniformly, and the others among those this near to it.

    Example:
        ```python
        def draw(move, a, spread=0.2):
            return move.normal(0.0, spread)

        def log_density(move, a, u, spread):
            return mpp.normal_log_density(u, 0.0, spread)

        @mpp.involution(draw=draw, log_density=log_density)
        def resize(a, b, u):
            b.radius = a.radius * math.exp(u)
            return -u
        ```
    """
    return bijection(
        takes=objects,
        gives=objects,
        inverse=None,
        draw=draw,
        log_density=log_density,
        log_jacobian=log_jacobian,
        within=within,
    )
