"""Parts whose numbers may be parameters."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from pydantic import PrivateAttr, ValidationError, ValidationInfo, model_validator

from mppkit.errors import FieldError
from mppkit.parts.expression_text import parsed
from mppkit.parts.fields import read_array
from mppkit.parts.spec import TRUSTED, Spec, key_error
from mppkit.parts.unknowns import (
    NAME,
    Unknown,
    Values,
    first_values,
    leaves,
    merged,
    priors_in,
    replaced,
)
from mppkit.parts.wording import one_line, plain_name


class Inferred(Spec):
    """A field that was given a parameter holds its first value, and the parameter is kept beside it."""

    _takes_parameters: ClassVar[bool] = False

    _unknown: dict[str, Any] = PrivateAttr({})
    """Those fields, as they were given."""

    @model_validator(mode="wrap")
    @classmethod
    def _at_first_values(cls, given: Any, handler: Any, info: ValidationInfo) -> Any:
        if info.context is TRUSTED or not isinstance(given, Mapping):
            return handler(given)
        names, known = {plain_name(name): name for name in cls.model_fields}, {}
        stated = set(map(plain_name, given))
        defaults = {k: f.default for k, f in cls.model_fields.items() if isinstance(f.default, Unknown)}
        given = {
            **{name: value for name, value in defaults.items() if plain_name(name) not in stated},
            **given,
        }
        given = cls._as_fields({key: _with_expressions(key, value, info) for key, value in given.items()})
        for key, value in given.items():
            try:
                if priors := priors_in(value):
                    if not cls._takes_parameters:
                        raise ValueError("cannot have a prior: only terms, distributions and noise take them")
                    known[names.get(plain_name(key), key)] = value
                    given[key] = _at(value, first_values(priors))
            except (ValueError, ArithmeticError) as error:
                raise key_error(key, str(error)) from None
        part = handler(given)
        for name in known:
            if any(isinstance(item, int) for item in leaves(getattr(part, name))):
                raise key_error(name, "is a whole number, so it cannot have a prior")
        part._unknown = dict(sorted(known.items()))  # a checkpoint holds the parameters in this order
        return part

    @classmethod
    def _as_fields(cls, given: dict[str, Any]) -> dict[str, Any]:
        """What was given, with any other ways of saying it turned into fields."""
        return given

    def model_dump(self, **options: Any) -> dict[str, Any]:
        """Also hands a model's text the large arrays that its expressions name."""
        files = (options.get("context") or {}).get("arrays", {})
        for name, value in self._unknown.items():
            for item in leaves(value):
                if isinstance(item, Unknown) and item.arrays:
                    files.update(item.arrays)
                    # Its first value would make one more file, which the text never names.
                    options["exclude"] = {name, *(options.get("exclude") or ())}
        return super().model_dump(**options)

    def _given(self) -> dict[str, Any]:
        return super()._given() | self._unknown

    def _written(self) -> dict[str, Any]:
        return {name: replaced(value, repr) for name, value in self._unknown.items()}

    def _inner(self) -> dict[str, "Inferred"]:
        # pydantic makes `isinstance` slow.
        return {name: value for name, value in vars(self).items() if Inferred in type(value).__mro__}

    def parameter_priors(self) -> dict[str, Any]:
        """The prior of each parameter that this part depends on, by its name."""
        inner = (part.parameter_priors() for part in self._inner().values())
        return merged(priors_in([*self._unknown.values()]), *inner)

    def with_values(self, values: Values, checked: bool = True) -> Self:
        """This part with numbers for its parameters. Unless `checked`, they need not be valid."""
        return self._assembled(values, checked, lambda inner: inner.with_values(values, checked))

    def _assembled(self, values: Values, checked: bool, at_values: Callable[[Any], Any]) -> Self:
        """`at_values` gives the parts within it."""
        private: Any = self.__pydantic_private__  # pydantic's way there is too slow for every update
        changes = {name: _at(value, values) for name, value in private["_unknown"].items()}
        inner = {name: made for name, part in self._inner().items() if (made := at_values(part)) is not part}
        if not changes and not inner:
            return self
        other = object.__new__(type(self))  # as is its way to copy
        object.__setattr__(other, "__dict__", vars(self) | changes | inner)
        object.__setattr__(other, "__pydantic_fields_set__", set(self.__pydantic_fields_set__))
        object.__setattr__(other, "__pydantic_extra__", None)
        object.__setattr__(other, "__pydantic_private__", private | {"_unknown": {}})
        try:
            for name, value in changes.items() if checked else ():
                if type(value) is float and math.isnan(value):  # such as the logarithm of a negative number
                    raise FieldError(f"{name}: should be a number, not NaN")
                self.__pydantic_validator__.validate_assignment(other, name, value, context=TRUSTED)
        except ValidationError as error:
            raise FieldError(one_line(error, {}, {})) from None
        return other


def _with_expressions(key: Any, value: Any, info: ValidationInfo) -> Any:
    """A field's value in a model file, with the texts that name parameters read."""
    parameters = (info.context or {}).get("parameters")
    if not parameters or not any(isinstance(item, str) and NAME.search(item) for item in leaves(value)):
        return value

    def read(text: str) -> Any:
        return parsed(text, parameters, lambda path: read_array(path, info)) if "$" in text else text

    try:
        return replaced(value, read, str)
    except ValueError as error:
        raise key_error(key, str(error)) from None


def _at(value: Any, values: Values) -> Any:
    if isinstance(value, Unknown):
        return value.at(values)
    return replaced(value, lambda unknown: unknown.at(values))
