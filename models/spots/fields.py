"""The kinds of value that the settings take, and the estimates that fill in those left at `auto`."""

from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, SerializationInfo, TypeAdapter, ValidationInfo

import mppkit as mpp
from mppkit.models.auto import Auto

if TYPE_CHECKING:
    from mppkit.models.spots.estimates import SpotEstimates

_WIDTHS: TypeAdapter = TypeAdapter(
    tuple[Annotated[float, Field(ge=0.3, le=50)], ...], config={"defer_build": True}
)
_NUMBER: TypeAdapter = TypeAdapter(mpp.Finite, config={"defer_build": True})
_ARRAY: TypeAdapter = TypeAdapter(mpp.Array, config={"defer_build": True})


def _read_psf(given: Any, info: ValidationInfo) -> tuple[float, ...] | np.ndarray | None:
    """One number or a list gives a Gaussian's widths. Anything else is a measured spot, or its file."""
    if given is None:
        return None
    if not isinstance(given, str) and np.asarray(given).dtype.kind in "iuf" and np.ndim(given) < 2:
        return _WIDTHS.validate_python(np.ravel(given).tolist())
    return _ARRAY.validate_python(given, context=info.context)


def _read_number_or_map(given: object, info: ValidationInfo) -> float | np.ndarray | None:
    if given is None:
        return None
    if isinstance(given, Real):
        return _NUMBER.validate_python(given)
    return _ARRAY.validate_python(given, context=info.context)


def _write(value: object, info: SerializationInfo) -> Any:
    if isinstance(value, np.ndarray):
        return _ARRAY.dump_python(value, context=info.context)
    return value


Psf = Annotated[Any, PlainValidator(_read_psf), Auto, PlainSerializer(_write)]
NumberOrMap = Annotated[Any, PlainValidator(_read_number_or_map), Auto, PlainSerializer(_write)]


def estimates_of(data: mpp.Data) -> "SpotEstimates":
    """The first estimates from the data's image. They are made once."""
    from mppkit.models.spots.estimates import estimate_spots  # slow to import

    if data.image is None:
        raise mpp.InputError("it needs an image or a z-stack")
    return data.image.constant(estimate_spots)
