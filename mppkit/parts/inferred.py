"""Parts whose numbers may be parameters."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from pydantic import (
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    model_validator,
)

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
    """Settings whose numbers may be given as parameters.

    A field that was given a parameter holds that parameter's starting value, so the code of a part only ever
    sees numbers. The parameter is kept beside it, and `with_values` makes the part for other values.
    """

    _takes_parameters: ClassVar[bool] = False

    _unknown: dict[str, Any] = PrivateAttr({})
    """The fields that depend on parameters, as they were given."""

    @model_validator(mode="wrap")
    @classmethod
    def _at_first_values(cls, given: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """Validate the fields with each parameter at its starting value, and keep the parameters."""
        if info.context is TRUSTED or not isinstance(given, Mapping):
            return handler(given)
        given = {**cls._default_parameters(given), **given}
        given = cls._as_fields({key: _with_expressions(key, value, info) for key, value in given.items()})
        field_names = {plain_name(name): name for name in cls.model_fields}
        unknown = {}
        for key, value in given.items():
            try:
                priors = priors_in(value)
                if not priors:
                    continue
                if not cls._takes_parameters:
                    raise ValueError("cannot have a prior: only terms, distributions and noise take them")
                unknown[field_names.get(plain_name(key), key)] = value
                given[key] = _at(value, first_values(priors))
            except (ValueError, ArithmeticError) as error:
                raise key_error(key, str(error)) from None
        part = handler(given)
        for name in unknown:
            if any(isinstance(item, int) for item in leaves(getattr(part, name))):
                raise key_error(name, "is a whole number, so it cannot have a prior")
        part._unknown = dict(sorted(unknown.items()))  # a checkpoint holds the parameters in this order
        return part

    @classmethod
    def _default_parameters(cls, given: Mapping) -> dict[str, Unknown]:
        """Return the defaults that are parameters, for the fields that were not given."""
        stated = set(map(plain_name, given))
        return {
            name: field.default
            for name, field in cls.model_fields.items()
            if isinstance(field.default, Unknown) and plain_name(name) not in stated
        }

    @classmethod
    def _as_fields(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Translate alternative arguments into fields, such as a normal's `tau` into `sigma`."""
        return given

    def model_dump(self, **options: Any) -> dict[str, Any]:
        """Return the fields as plain values. Large arrays in expressions go to the context's `arrays`."""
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
        """Return the parts that this one holds in its fields, such as a signal's noise."""
        # pydantic makes `isinstance` slow.
        return {name: value for name, value in vars(self).items() if Inferred in type(value).__mro__}

    def parameter_priors(self) -> dict[str, Any]:
        """Return the prior of each parameter that this part depends on, by the parameter's name."""
        inner = (part.parameter_priors() for part in self._inner().values())
        return merged(priors_in([*self._unknown.values()]), *inner)

    def with_values(self, values: Values, checked: bool = True) -> Self:
        """Return this part with numbers in place of its parameters.

        Args:
            values: a number or an array for each parameter, by name.
            checked: whether to raise an `InputError` for values that the part's fields do not allow.
        """
        return self._assembled(values, checked, lambda inner: inner.with_values(values, checked))

    def _assembled(
        self, values: Values, checked: bool, at_values: Callable[["Inferred"], "Inferred"]
    ) -> Self:
        """Do the work of `with_values`. `at_values` makes each of the parts within this one.

        This runs at every update of a parameter, for which pydantic's own ways to reach private attributes
        and to copy are too slow.
        """
        private: Any = self.__pydantic_private__
        changes = {name: _at(value, values) for name, value in private["_unknown"].items()}
        changed_parts = {}
        for name, part in self._inner().items():
            updated = at_values(part)
            if updated is not part:
                changed_parts[name] = updated
        if not changes and not changed_parts:
            return self
        other = object.__new__(type(self))
        object.__setattr__(other, "__dict__", vars(self) | changes | changed_parts)
        object.__setattr__(other, "__pydantic_fields_set__", set(self.__pydantic_fields_set__))
        object.__setattr__(other, "__pydantic_extra__", None)
        object.__setattr__(other, "__pydantic_private__", private | {"_unknown": {}})
        if checked:
            _validate_changes(other, changes)
        return other


def _validate_changes(part: Inferred, changes: Mapping[str, object]) -> None:
    try:
        for name, value in changes.items():
            if type(value) is float and math.isnan(value):  # such as the logarithm of a negative number
                raise FieldError(f"{name}: should be a number, not NaN")
            part.__pydantic_validator__.validate_assignment(part, name, value, context=TRUSTED)
    except ValidationError as error:
        raise FieldError(one_line(error, {}, {})) from None


def _with_expressions(key: object, value: object, info: ValidationInfo) -> object:
    """Return a field's value from a model file, with any text that names parameters parsed."""
    parameters = (info.context or {}).get("parameters")
    if not parameters or not any(isinstance(item, str) and NAME.search(item) for item in leaves(value)):
        return value

    def read(text: str) -> Unknown | str:
        return parsed(text, parameters, lambda path: read_array(path, info)) if "$" in text else text

    try:
        return replaced(value, read, str)
    except ValueError as error:
        raise key_error(key, str(error)) from None


def _at(value: object, values: Values) -> object:
    """Return a field's value with numbers in place of its parameters."""
    if isinstance(value, Unknown):
        return value.at(values)
    return replaced(value, lambda unknown: unknown.at(values))
