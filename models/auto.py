"""Lets a setting that is taken from the data by default be written as `auto`."""

from pydantic import BeforeValidator

Auto = BeforeValidator(lambda given: None if isinstance(given, str) and given.lower() == "auto" else given)
