"""How names are compared, and pydantic's findings as one plain line."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

_PLAINER = {
    "model_type": "should be a mapping of keys to values",
    "tuple_type": "should be a list",
    "int_parsing_size": "should be a smaller number",
    "string_pattern_mismatch": "should be a letter and then up to 63 letters, digits or underscores",
}


def plain_name(name: Any) -> str:
    """A name as it is compared: letter case and the kind of dash do not matter."""
    return str(name).strip().lower().replace("-", "_")


def one_line(errors: ValidationError, lines: Mapping[tuple, int], origins: Mapping[tuple, str]) -> str:
    """The first fault, with the line of its key and the expression that gave its value, where known."""
    # Of a union's alternatives, the one that had the right type says the most.
    first, *others = errors.errors()
    in_a_union = len(first["loc"]) in (2, 3) and _is_alternative(str(first["loc"][-1]))
    depth = len(first["loc"]) - 1 if in_a_union else 3
    rivals = [first, *(other for other in others if other["loc"][:depth] == first["loc"][:depth])]
    error = next((rival for rival in rivals if not rival["type"].endswith(("_type", "_parsing"))), first)
    steps = [*error["loc"], *([error["ctx"]["key"]] if error["type"] == "key" else [])]
    named = [step for step in steps if isinstance(step, int) or not _is_alternative(step)]
    place = tuple(plain_name(step) for step in named)
    line = next((lines[place[:end]] for end in range(len(place), 0, -1) if place[:end] in lines), 0)
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    message = _PLAINER.get(error["type"], message)
    if error["type"] in ("less_than_equal", "greater_than_equal") and len(message) > 50:
        message = f"{message.rpartition(' ')[0]} {next(iter(error['ctx'].values())):g}"
    if error["type"] == "missing":
        message = "is missing"
    elif error["type"] not in ("key", "value_error"):
        message += f", not {error['input']!r:.40}"
    origin = next(
        (f" (from {text})" for at, text in origins.items() if at[: len(place)] == place[: len(at)]), ""
    )
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in named).lstrip(".")
    return " ".join(f"{f'line {line}: ' * bool(line)}{f'{path}: ' * bool(path)}{message}{origin}".split())


def _is_alternative(step: str) -> bool:
    """pydantic names the branch of a union as if it were a key."""
    return step in ("int", "float", "str", "bool") or "[" in step or step.startswith("constrained-")


def suggestion(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"did you mean '{close[0]}'?"
    return f"choose from: {', '.join(names)}" if names else "there are none"
