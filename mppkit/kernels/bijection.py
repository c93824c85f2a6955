"""Kernels from a random draw and an invertible map (Green, Biometrika 82, 1995)."""

import inspect
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from mppkit.compiler.primitives import Numbers, as_floats
from mppkit.engine.move import Move
from mppkit.errors import InputError
from mppkit.kernels.base import Kernel
from mppkit.kernels.jacobian import MOST, NEW, OLD, TRIAL, inherit, numerical_jacobian, round_trip
from mppkit.kernels.partners import choose, log_chance_back, settle_together
from mppkit.parts import SceneView

Function = Callable[..., Any]


class Bijection(Kernel, abstract=True):
    """Turns `takes` objects into `gives` objects, or back. The library works out the proposal ratio.

    The compiled functions are static methods, here for one object `a` that becomes `b` and `c`:

    - `draw(move, a, ...)` returns the random numbers `u`: a number or a tuple. Integers count as discrete.
    - `log_density(move, a, u, ...)` is their log density: `-math.inf` for a `u` that is never drawn.
    - `forward(a, b, c, u, ...)` sets the new objects, which begin as copies of the old.
    - `inverse(b, c, a, ...)` sets `a`, and returns the `u` that leads from it to `b` and `c`.

    If the way back is random too, `draw_back` and `log_density_back` describe it, `inverse` takes its `u`,
    and `forward` returns it. A direction without a draw has no `u`. Without an `inverse`, `forward` is its
    own. `log_jacobian`, with the arguments of `forward`, replaces the numerical log |determinant|.

    The decorators `bijection` and `involution` make such a class from plain functions.

    Attributes:
        takes: how many objects the forward map takes, up to 4.
        gives: how many it gives, up to 4.
        within: the first object is picked uniformly, and the others among those this near to it.

    Example:
        ```python
        class Mirror(mpp.Bijection):
            @staticmethod
            def forward(a, b):
                b.angle = math.pi - a.angle
        ```
    """

    takes: ClassVar[int] = 1
    gives: ClassVar[int] = 1
    forward: ClassVar[Function]
    draw: ClassVar[Function | None] = None
    log_density: ClassVar[Function | None] = None
    inverse: ClassVar[Function | None] = None
    draw_back: ClassVar[Function | None] = None
    log_density_back: ClassVar[Function | None] = None
    log_jacobian: ClassVar[Function | None] = None

    within: float = Field(math.inf, gt=0)

    def check(self, scene: SceneView) -> None:
        if not (0 <= self.takes <= MOST and 0 <= self.gives <= MOST and self.takes + self.gives):
            raise InputError(f"it can take and give up to {MOST} objects, not {self.takes} and {self.gives}")
        if self.inverse is None and (self.takes != self.gives or self.draw_back):
            raise InputError("it needs an `inverse`")
        for draw, density in ("draw", "log_density"), ("draw_back", "log_density_back"):
            if (getattr(self, draw) is None) != (getattr(self, density) is None):
                raise InputError(f"`{draw}` and `{density}` go together")

    @property
    def propose(self) -> Function:  # type: ignore[override]
        return _proposal(type(self))


def functions_of(kernel: type[Bijection]) -> dict[str, tuple[Function, list[str]]]:
    """Each function that a bijection gives, by its role, with the source code of its leading arguments."""
    draw, log_density, forward = _leading(kernel.takes, kernel.gives, kernel.draw)
    draw_back, log_density_back, inverse = _leading(kernel.gives, kernel.takes, kernel.draw_back)
    leading_by_role = {
        "draw": draw,
        "log_density": log_density,
        "forward": forward,
        "draw_back": draw_back,
        "log_density_back": log_density_back,
        "inverse": inverse,
        "log_jacobian": forward,
    }
    return {
        role: (getattr(kernel, role), leading)
        for role, leading in leading_by_role.items()
        if getattr(kernel, role, None)
    }


def _leading(takes: int, gives: int, draw: Function | None) -> tuple[list[str], list[str], list[str]]:
    """What the draw, its density and the map of one direction are called with."""
    old = [f"move.objects[old + {k}]" for k in range(takes)]
    new = [f"move.objects[new + {k}]" for k in range(gives)]
    drawn = ["u"] if draw else []
    return ["move", *old], ["move", *old, *drawn], [*old, *new, *drawn]


def _further_parameters(function: Function, leading: list[str]) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < len(leading):
        letters = iter("abcdefgh")
        wanted = [next(letters) if source.startswith("move.objects") else source for source in leading]
        raise InputError(f"`{function.__name__}` should begin with the arguments ({', '.join(wanted)})")
    return parameters[len(leading) :]


def _adapted(function: Function, arguments: list[str], returns: bool) -> Function:
    """Compiled code cannot build a call from a list, so each function gets one and the same signature.

    If the function `returns` nothing of use, the adapted one returns an empty tuple.
    """
    call = f"function({', '.join(arguments)})"
    body = call if returns else f"({call}, ())[1]"
    return eval(f"lambda move, old, new, u, given: {body}", {"function": function, "__name__": __name__})


def _adapt_all(kernel: type[Bijection]) -> tuple[dict[str, Function], dict[str, inspect.Parameter]]:
    """A bijection's adapted functions by role, and the parameters that they take from `given`, in order."""
    # Each map returns what the opposite direction draws, if it draws anything.
    returns = {
        "forward": bool(kernel.draw_back if kernel.inverse else kernel.draw),
        "inverse": bool(kernel.draw),
    }
    adapted: dict[str, Function] = {}
    parameters: dict[str, inspect.Parameter] = {}
    for role, (function, leading) in functions_of(kernel).items():
        further = []
        for parameter in _further_parameters(function, leading):
            if parameter.name not in parameters or parameter.default is not parameter.empty:
                parameters[parameter.name] = parameter
            further.append(f"given[{list(parameters).index(parameter.name)}]")
        adapted[role] = _adapted(function, leading + further, returns.get(role, True))
    return adapted, parameters


def _no_draw(move: Move, old: int, new: int, u: Numbers, given: tuple) -> tuple:
    return ()


def _certain(move: Move, old: int, new: int, u: Numbers, given: tuple) -> float:
    return 0.0


class _Direction(NamedTuple):
    takes: int
    draw: Function
    log_density: Function
    map: Function


# A stored run's identity holds the names of the closures below, and the values that they enclose.
def _proposal(kernel: type[Bijection]) -> Function:
    """The `propose` of a bijection."""
    adapted, parameters = _adapt_all(kernel)
    if "within" in parameters:
        raise InputError(f"kernel '{kernel.type_name}': a parameter cannot be called 'within'")

    def direction(takes: int, draw: str, density: str, map: str) -> _Direction:
        return _Direction(takes, adapted.get(draw, _no_draw), adapted.get(density, _certain), adapted[map])

    out = direction(kernel.takes, "draw", "log_density", "forward")
    jacobian = adapted.get("log_jacobian") or numerical_jacobian(out.map, kernel.takes, kernel.gives)
    two_ways = kernel.inverse is not None
    if two_ways:
        back = direction(kernel.gives, "draw_back", "log_density_back", "inverse")
        going = _attempt(out, back, jacobian, is_inverse=False)
        coming = _attempt(back, out, jacobian, is_inverse=True)
    else:
        going = coming = _attempt(out, out, jacobian, is_inverse=False)

    def propose(move: Move, within: float, *given: object) -> float:
        if two_ways and move.uniform() < 0.5:
            return coming(move, within, given)
        return going(move, within, given)

    # The chain fills arguments by name, so it has to see the names behind `given`.
    first = list(inspect.signature(propose).parameters.values())[:2]
    further = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters.values()]
    propose.__signature__ = inspect.Signature(first + further)  # type: ignore[attr-defined]
    return propose


def _attempt(there: _Direction, back: _Direction, jacobian: Function, is_inverse: bool) -> Function:
    """The proposal in one direction. `u` is what it draws, and `v` what the way back would have to draw."""
    takes, draw, log_density, apply = there
    gives, _, log_density_back, undo = back

    def attempt(move: Move, within: float, given: tuple) -> float:
        old = move.n_stored + OLD
        new = move.n_stored + NEW
        trial = move.n_stored + TRIAL
        if move.grid.periodic:  # farther partners have no one nearest image
            within = min(within, min(move.grid.sides) / 2)
        log_chance = choose(move, old, takes, within)
        if move.void:
            return -math.inf
        u = draw(move, old, new, (), given)
        for _ in range(gives):
            move.add()
        inherit(move, old, takes, new, gives)
        v = apply(move, old, new, u, given)
        if not settle_together(move, new, gives):
            return -math.inf
        log_back = log_chance_back(move, new, gives, within)
        log_back += as_floats(log_density_back(move, new, old, v, given))[0]
        if log_back == -math.inf:
            return -math.inf

        # Refusing what does not come back keeps the chain exact whatever the maps do.
        inherit(move, new, gives, trial, takes)
        refusal = round_trip(move, old, trial, takes, u, undo(move, new, trial, v, given))
        if refusal != 0.0:
            return refusal
        log_there = log_chance + as_floats(log_density(move, old, new, u, given))[0]
        return log_back - log_there + stretch(move, old, new, u, v, given)

    def along(move: Move, old: int, new: int, u: Numbers, v: Numbers, given: tuple) -> float:
        return jacobian(move, old, new, u, given)

    def against(move: Move, old: int, new: int, u: Numbers, v: Numbers, given: tuple) -> float:
        return -jacobian(move, new, old, v, given)

    stretch = against if is_inverse else along
    return attempt
