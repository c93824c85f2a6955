"""The kinds of value that the settings take, and the survey that fills in those left at `auto`."""

from numbers import Real
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, TypeAdapter

import mppkit as mpp
from mppkit.models.auto import Auto

_WIDTHS: TypeAdapter = TypeAdapter(
    tuple[Annotated[float, Field(ge=0.3, le=50)], ...], config={"defer_build": True}
)
_NUMBER: TypeAdapter = TypeAdapter(mpp.Finite, config={"defer_build": True})
_ARRAY: TypeAdapter = TypeAdapter(mpp.Array, config={"defer_build": True})


def _read_psf(given: Any, info: Any) -> Any:
    if given is None:
        return None
    if not isinstance(given, str) and np.asarray(given).dtype.kind in "iuf" and np.ndim(given) < 2:
        return _WIDTHS.validate_python(np.ravel(given).tolist())
    return _ARRAY.validate_python(given, context=info.context)


def _read_number_or_map(given: Any, info: Any) -> Any:
    if given is None:
        return None
    if isinstance(given, Real):
        return _NUMBER.validate_python(given)
    return _ARRAY.validate_python(given, context=info.context)


def _write(value: Any, info: Any) -> Any:
    return _ARRAY.dump_python(value, context=info.context) if isinstance(value, np.ndarray) else value


Psf = Annotated[Any, PlainValidator(_read_psf), Auto, PlainSerializer(_write)]
NumberOrMap = Annotated[Any, PlainValidator(_read_number_or_map), Auto, PlainSerializer(_write)]


def survey_of(data: mpp.Data) -> Any:
    from mppkit.models.spots.survey import survey  # slow to import

    if data.image is None:
        raise mpp.InputError("it needs an image or a z-stack")
    return data.image.constant(survey)
