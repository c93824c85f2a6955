"""Kernels from a random draw and an invertible map (Green, Biometrika 82, 1995)."""

import inspect
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from mppkit.compiler.primitives import as_floats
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

    The first object is picked uniformly, and the others among those `within` this distance of it.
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

    @classmethod
    def functions(cls) -> dict[str, tuple[Function, list[str]]]:
        """Each function that is given, with the source of its leading arguments."""
        out, back = _leading(cls.takes, cls.gives, cls.draw), _leading(cls.gives, cls.takes, cls.draw_back)
        roles = "draw", "log_density", "forward", "draw_back", "log_density_back", "inverse", "log_jacobian"
        leading = zip(roles, [*out, *back, out[-1]], strict=True)
        return {role: (getattr(cls, role), names) for role, names in leading if getattr(cls, role, None)}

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


def _leading(takes: int, gives: int, draw: Function | None) -> list[list[str]]:
    """What the draw, its density and the map of one direction are called with."""
    old, new = [f"move.objects[old + {k}]" for k in range(takes)], range(gives)
    drawn = ["u"] if draw else []
    return [
        ["move", *old],
        ["move", *old, *drawn],
        [*old, *(f"move.objects[new + {k}]" for k in new), *drawn],
    ]


def further_parameters(function: Function, leading: list[str]) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < len(leading):
        letters = iter("abcdefgh")
        wanted = [next(letters) if "[" in source else source for source in leading]
        raise InputError(f"`{function.__name__}` should begin with the arguments ({', '.join(wanted)})")
    return parameters[len(leading) :]


def _adapted(function: Function, arguments: list[str], returns: bool) -> Function:
    """Compiled code cannot build a call from a list, so each function gets one and the same signature."""
    call = f"function({', '.join(arguments)})"
    source = f"lambda move, old, new, u, given: {call if returns else f'({call}, ())[1]'}"
    return eval(source, {"function": function, "__name__": __name__})


def _no_draw(move: Move, old: int, new: int, u: Any, given: Any) -> tuple:
    return ()


def _certain(move: Move, old: int, new: int, u: Any, given: Any) -> float:
    return 0.0


class _Direction(NamedTuple):
    takes: int
    draw: Function
    log_density: Function
    map: Function


def _proposal(kind: type[Bijection]) -> Function:
    parameters: dict[str, inspect.Parameter] = {}
    adapted: dict[str, Function] = {}
    silent = {"forward": not (kind.draw_back if kind.inverse else kind.draw), "inverse": not kind.draw}
    for role, (function, leading) in kind.functions().items():
        own = further_parameters(function, leading)
        parameters |= {p.name: p for p in own if p.name not in parameters or p.default is not p.empty}
        places = [f"given[{list(parameters).index(p.name)}]" for p in own]
        adapted[role] = _adapted(function, leading + places, not silent.get(role))

    def direction(takes: int, draw: str, density: str, map: str) -> _Direction:
        return _Direction(takes, adapted.get(draw, _no_draw), adapted.get(density, _certain), adapted[map])

    out = direction(kind.takes, "draw", "log_density", "forward")
    back = direction(kind.gives, "draw_back", "log_density_back", "inverse") if kind.inverse else out
    jacobian = adapted.get("log_jacobian") or numerical_jacobian(out.map, kind.takes, kind.gives)
    going = _attempt(out, back, jacobian, False)
    coming, two_ways = (_attempt(back, out, jacobian, True), True) if kind.inverse else (going, False)

    def propose(move: Move, within: float, *given: Any) -> float:
        if two_ways and move.uniform() < 0.5:
            return coming(move, within, given)
        return going(move, within, given)

    # The chain fills arguments by name, so it has to see the names behind `given`.
    further = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters.values()]
    if "within" in parameters:
        raise InputError(f"kernel '{kind.type_name}': a parameter cannot be called 'within'")
    first = list(inspect.signature(propose).parameters.values())[:2]
    propose.__signature__ = inspect.Signature(first + further)  # type: ignore[attr-defined]
    return propose


def _attempt(there: _Direction, back: _Direction, jacobian: Function, is_inverse: bool) -> Function:
    takes, draw, log_density, apply = there
    gives, _, log_density_back, undo = back

    def attempt(move: Move, within: float, given: Any) -> float:
        old, new, trial = move.n_stored + OLD, move.n_stored + NEW, move.n_stored + TRIAL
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

    def along(move: Move, old: int, new: int, u: Any, v: Any, given: Any) -> float:
        return jacobian(move, old, new, u, given)

    def against(move: Move, old: int, new: int, u: Any, v: Any, given: Any) -> float:
        return -jacobian(move, new, old, v, given)

    stretch = against if is_inverse else along
    return attempt
