"""One function made of several, each for one kind of object."""

import inspect
import keyword
import sys
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.parts.functions import further_parameters


def by_kind(name: str = "by_kind", /, **functions: Callable | float) -> Callable:
    """A function of an object that calls the one for its kind, for a signal, a reach or a term.

    A number stands for a constant, and a kind that is left out gives 0. The further arguments are those of
    all the functions, and those of one name are shared. `name` is what a part made from it is called.

    >>> inspect.signature(by_kind(star=3, galaxy=lambda a, factor=4.0: factor * a.size))
    <Signature (a, factor=4.0, star_kind='star', galaxy_kind='galaxy')>
    """
    if not functions or not all(map(_is_word, [name, *functions])):
        raise InputError("by_kind takes a name, and then a function or a number for each kind, by its name")
    parameters = _gathered([own for own in functions.values() if not isinstance(own, Real)])
    # Compiled code is given a label's number in place of its text.
    defaults = {key: own.default for key, own in parameters.items()} | {f"{k}_kind": k for k in functions}
    # numba needs a function's arguments spelt out, so this one is made from text.
    lines = [f"def {name}(a, {', '.join(defaults)}):"]
    scope: dict[str, Any] = {"__name__": sys._getframe(1).f_globals["__name__"]}
    for label, own in functions.items():
        value = f"_for_{label}"
        scope[value] = float(own) if isinstance(own, Real) else own
        if callable(own):
            value += f"(a, {', '.join(parameter.name for parameter in further_parameters(own, 1))})"
        lines.append(f"    if a.type == {label}_kind: return {value}")
    exec(compile("\n".join([*lines, "    return 0.0"]), f"<{name}, by kind>", "exec"), scope)
    function = scope[name]
    function.__defaults__ = tuple(
        value for value in defaults.values() if value is not inspect.Parameter.empty
    )
    function.__annotations__ = {k: p.annotation for k, p in parameters.items() if p.annotation is not p.empty}
    return function


def _is_word(name: Any) -> bool:
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


def _gathered(functions: list[Any]) -> dict[str, inspect.Parameter]:
    """The arguments after the object: the coordinates first, and those with defaults last."""
    found: dict[str, inspect.Parameter] = {}
    for function in functions:
        for own in further_parameters(function, 1):
            if own.name == "a":
                raise InputError(f"{function.__name__}: in by_kind, only the object can be called 'a'")
            known = found.setdefault(own.name, own)
            if known.default is known.empty:
                found[own.name] = own
            elif own.default is not own.empty and not np.array_equal(known.default, own.default):
                raise InputError(
                    f"{function.__name__}: '{own.name}' has two different defaults; give it once"
                )
    order = sorted(found.values(), key=lambda own: (own.default is not own.empty, own.name not in [*"xyz"]))
    return {own.name: own for own in order}
