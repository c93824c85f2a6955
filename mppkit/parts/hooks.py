"""Methods that a part may define, though its base class has none."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def hook(
    default: Callable[Concatenate[Any, Arguments], Answer],
) -> Callable[Concatenate[Any, Arguments], Answer]:
    """Make a function call its first argument's method of the same name, if the class defines one.

    Each member of a base class is a name that no parameter or mark can have. So what only a fit, a mosaic or
    a scale asks of a part is declared as a hook, beside the code that asks.
    """

    @functools.wraps(default)
    def ask(part: Any, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        method = getattr(type(part), default.__name__, default)
        return method(part, *arguments, **options)

    return ask
