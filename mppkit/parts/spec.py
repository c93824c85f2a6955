"""The base of everything that a model file can say."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from mppkit.errors import FieldError
from mppkit.parts.wording import one_line, plain_name, suggestion

TRUSTED: dict[str, Any] = {}
"""The validation context for values that the library computed, which need no tidying."""


def key_error(key: object, message: str) -> PydanticCustomError:
    """An error about one key of the mapping under validation."""
    return PydanticCustomError("key", "{message}", {"key": str(key), "message": message})


class Spec(BaseModel):
    """Frozen, validated settings. Unknown keys are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, arbitrary_types_allowed=True)

    _sources: list[Path] = PrivateAttr([])
    """The files that were read to fill in the fields."""

    def model_post_init(self, context: Any) -> None:
        self._sources = (context or {}).get("sources", [])

    def __init__(self, /, **fields: Any) -> None:
        try:
            self.__pydantic_validator__.validate_python(fields, self_instance=self, context={"sources": []})
        except ValidationError as error:
            raise FieldError(one_line(error, {}, {})) from None

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]  # keeps a file's context on validation

    @model_validator(mode="before")
    @classmethod
    def _as_people_type_it(cls, given: object, info: ValidationInfo) -> object:
        """Match keys to fields whatever their letter case and dashes, and refuse any that match none."""
        if info.context is TRUSTED or not isinstance(given, Mapping):
            return given
        names = {plain_name(name): name for name in cls.model_fields}
        values: dict[str, object] = {}
        for key, value in given.items():
            name = key if key in cls.model_fields else names.get(plain_name(key))
            if name is None:
                raise key_error(key, f"unknown key '{key}'; {suggestion(plain_name(key), names)}")
            if name in values:
                raise key_error(key, f"'{name}' is given twice")
            values[name] = _tidied(key, value, cls.model_fields[name].annotation)
        return values

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some fields changed."""
        other = type(self)(**self._given() | changes)
        other._sources += self._sources
        return other

    def _given(self) -> dict[str, Any]:
        """Return the arguments from which this could be made again."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    def _written(self) -> dict[str, Any]:
        """Return the fields that a model file shows as something other than their values."""
        return {}

    def __eq__(self, other: object) -> bool:
        # pydantic's own comparison cannot handle arrays.
        if not isinstance(other, Spec) or type(other) is not type(self):
            return False
        return self.model_dump() | self._written() == other.model_dump() | other._written()

    def __hash__(self) -> int:
        return hash(type(self))


def _tidied(key: object, value: object, annotation: object) -> object:
    """Refuse what pydantic would take for a number, and spell a choice as its `Literal` does."""
    if isinstance(value, bool) and annotation in (int, float):
        raise key_error(key, f"should be a number, not {value}")
    if isinstance(value, float) and math.isnan(value):
        raise key_error(key, "should be a number, not NaN")
    if isinstance(value, str):
        for word in _words(annotation):
            if plain_name(word) == plain_name(value):
                return word
    return value


def _words(annotation: object) -> list[str]:
    """Return the strings that the `Literal`s within an annotation allow."""
    if get_origin(annotation) is Literal:
        return [word for word in get_args(annotation) if isinstance(word, str)]
    return [word for option in get_args(annotation) for word in _words(option)]
