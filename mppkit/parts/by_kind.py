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
    """Combine one function for each kind of object into a single function of an object.

    Use the result as a signal, a reach or a term in a model that has several kinds of object. Its further
    arguments are those of all the functions, and arguments that have the same name are shared.

    Args:
        name: the name of the result, and so of a part that is made from it.
        **functions: a function or a constant for each kind, by the kind's name. A kind that is left out
            gives 0.

    Returns:
        A function that calls the function for its object's kind.

    Example:
        Stars reach 3 pixels, and galaxies four times their size:

        >>> reach = by_kind(star=3, galaxy=lambda a, factor=4.0: factor * a.size)
        >>> inspect.signature(reach)
        <Signature (a, factor=4.0, star_kind='star', galaxy_kind='galaxy')>
    """
    if not functions or not all(map(_is_word, [name, *functions])):
        raise InputError("by_kind takes a name, and then a function or a number for each kind, by its name")
    parameters = _shared_parameters([own for own in functions.values() if not isinstance(own, Real)])
    defaults = {key: parameter.default for key, parameter in parameters.items()}
    # Compiled code is given a label's number in place of its text.
    defaults |= {f"{label}_kind": label for label in functions}

    # numba needs a function's arguments spelt out, so this one is made from text.
    scope: dict[str, Any] = {"__name__": sys._getframe(1).f_globals["__name__"]}
    for label, own in functions.items():
        scope[f"_for_{label}"] = float(own) if isinstance(own, Real) else own
    exec(compile(_source(name, list(defaults), functions), f"<{name}, by kind>", "exec"), scope)

    empty = inspect.Parameter.empty
    function = scope[name]
    function.__defaults__ = tuple(value for value in defaults.values() if value is not empty)
    function.__annotations__ = {
        key: parameter.annotation
        for key, parameter in parameters.items()
        if parameter.annotation is not empty
    }
    return function


def _source(name: str, arguments: list[str], functions: dict[str, Callable | float]) -> str:
    """Return the code of the combined function. It finds each kind's function as `_for_<label>`."""
    lines = [f"def {name}(a, {', '.join(arguments)}):"]
    for label, own in functions.items():
        value = f"_for_{label}"
        if callable(own):
            names = [parameter.name for parameter in further_parameters(own, 1)]
            value += f"(a, {', '.join(names)})"
        lines.append(f"    if a.type == {label}_kind: return {value}")
    lines.append("    return 0.0")
    return "\n".join(lines)


def _is_word(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


def _shared_parameters(functions: list[Any]) -> dict[str, inspect.Parameter]:
    """Return all the functions' arguments after the object: coordinates first, those with defaults last."""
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

    def rank(parameter: inspect.Parameter) -> tuple[bool, bool]:
        return parameter.default is not parameter.empty, parameter.name not in ("x", "y", "z")

    return {parameter.name: parameter for parameter in sorted(found.values(), key=rank)}
