"""Comparing names, suggesting names, and wording pydantic's errors as one plain line."""

import difflib
from collections.abc import Iterable, Mapping

from pydantic import ValidationError
from pydantic_core import ErrorDetails

_PLAINER = {
    "model_type": "should be a mapping of keys to values",
    "tuple_type": "should be a list",
    "int_parsing_size": "should be a smaller number",
    "string_pattern_mismatch": "should be a letter and then up to 63 letters, digits or underscores",
}


def plain_name(name: object) -> str:
    """A name as it is compared: letter case and the kind of dash do not matter."""
    return str(name).strip().lower().replace("-", "_")


def one_line(errors: ValidationError, lines: Mapping[tuple, int], origins: Mapping[tuple, str]) -> str:
    """Word the first of pydantic's errors as one line.

    Args:
        errors: what pydantic raised.
        lines: the line of the model file for each place, which is a tuple of keys and list positions.
        origins: the expression that gave the value, for the places that had one.
    """
    error = _most_telling(errors.errors())
    steps = list(error["loc"])
    if error["type"] == "key":
        steps.append(error["ctx"]["key"])
    steps = [step for step in steps if isinstance(step, int) or not _is_alternative(step)]
    place = tuple(plain_name(step) for step in steps)

    text = _message(error)
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    if path:
        text = f"{path}: {text}"
    line = _line_of(place, lines)
    if line:
        text = f"line {line}: {text}"
    for other, expression in origins.items():
        if other[: len(place)] == place[: len(other)]:  # one place lies within the other
            text += f" (from {expression})"
            break
    return " ".join(text.split())


def _most_telling(errors: list[ErrorDetails]) -> ErrorDetails:
    """Return the first error or, among a union's alternatives, that of one which had the right type."""
    first = errors[0]
    location = first["loc"]
    is_in_union = len(location) in (2, 3) and _is_alternative(str(location[-1]))
    depth = len(location) - 1 if is_in_union else 3
    for error in errors:
        if error["loc"][:depth] == location[:depth] and not error["type"].endswith(("_type", "_parsing")):
            return error
    return first


def _message(error: ErrorDetails) -> str:
    kind = error["type"]
    if kind == "missing":
        return "is missing"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    message = _PLAINER.get(kind, message)
    if kind in ("less_than_equal", "greater_than_equal") and len(message) > 50:
        # pydantic writes out every digit of a limit such as 1e100.
        limit = next(iter(error["ctx"].values()))
        message = f"{message.rpartition(' ')[0]} {limit:g}"
    if kind not in ("key", "value_error"):
        message += f", not {error['input']!r:.40}"
    return message


def _line_of(place: tuple[str, ...], lines: Mapping[tuple, int]) -> int:
    """Return the line of a place, or else of the nearest place that holds it, or else 0."""
    for end in range(len(place), 0, -1):
        if place[:end] in lines:
            return lines[place[:end]]
    return 0


def _is_alternative(step: str) -> bool:
    """Tell whether a step of an error's location is a union's branch, which pydantic lists like a key."""
    return step in ("int", "float", "str", "bool") or "[" in step or step.startswith("constrained-")


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return advice for a name that is not among the known ones: the closest of them, or else all."""
    names = sorted(known)
    if not names:
        return "there are none"
    closest = difflib.get_close_matches(name, names, n=1)
    if closest:
        return f"did you mean '{closest[0]}'?"
    return f"choose from: {', '.join(names)}"
