"""Settings that are taken from the data by default: writing them as `auto`, and filling them in."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BeforeValidator

from mppkit.parts import Part

P = TypeVar("P", bound=Part)


def _auto_as_none(given: object) -> object:
    is_auto = isinstance(given, str) and given.lower() == "auto"
    return None if is_auto else given


Auto = BeforeValidator(_auto_as_none)


def with_defaults(part: P, defaults: Mapping[str, object]) -> P:
    """Return a copy of a part with these values for the fields that were left out, or given as None."""
    given = {name for name in part.model_fields_set if getattr(part, name) is not None}
    return part.replace(**{name: value for name, value in defaults.items() if name not in given})
