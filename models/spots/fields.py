"""The kinds of value that the settings take, and the survey that fills in those left at `auto`."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, TypeAdapter

import mppkit as mpp

_WIDTHS: TypeAdapter = TypeAdapter(
    tuple[Annotated[float, Field(ge=0.3, le=50)], ...], config={"defer_build": True}
)
_ARRAY: TypeAdapter = TypeAdapter(mpp.Array, config={"defer_build": True})


def _read_psf(given: Any, info: Any) -> Any:
    if given is None or isinstance(given, str) and given.lower() == "auto":
        return None
    if not isinstance(given, str) and np.asarray(given).dtype.kind in "iuf" and np.ndim(given) < 2:
        return _WIDTHS.validate_python(np.ravel(given).tolist())
    return _ARRAY.validate_python(given, context=info.context)


def _write_psf(psf: Any, info: Any) -> Any:
    return psf if psf is None or isinstance(psf, tuple) else _ARRAY.dump_python(psf, context=info.context)


Psf = Annotated[Any, PlainValidator(_read_psf), PlainSerializer(_write_psf)]


def survey_of(data: mpp.Data) -> Any:
    from mppkit.models.spots.survey import survey  # slow to import

    if data.image is None:
        raise mpp.InputError("it needs an image or a z-stack")
    return data.image.constant(survey)
