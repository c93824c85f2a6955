"""Lets a setting that is taken from the data by default be written as `auto`."""

from pydantic import BeforeValidator


def _auto_as_none(given: object) -> object:
    is_auto = isinstance(given, str) and given.lower() == "auto"
    return None if is_auto else given


Auto = BeforeValidator(_auto_as_none)
