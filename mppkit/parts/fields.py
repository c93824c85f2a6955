"""The types of fields that a model file can fill."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
)

from mppkit.errors import InputError
from mppkit.image import read_image
from mppkit.parts.wording import plain_name

MOST_INLINE_VALUES = 200


def _located(path: Any, info: ValidationInfo) -> Path:
    context, path = info.context or {}, Path(path).expanduser()
    beside = Path(context.get("folder", "."), path)
    # A user who gives a path to an installed model does not mean the package's folder.
    path = (path if context.get("package") and not beside.exists() else beside).resolve()
    if path not in context.setdefault("sources", []):
        context["sources"].append(path)
    return path


def _read_array(value: Any, info: ValidationInfo) -> np.ndarray:
    if isinstance(value, (str, Path)):
        value = (info.context or {}).get("arrays", {}).get(value, value)
    if isinstance(value, (str, Path)):
        value = _read_array_file(_located(value, info))
    array = np.array(value, order="C")
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise ValueError("should be an array of numbers, or the path of a .npy or image file")
    array = array.astype(
        np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("="), copy=False
    )
    array.flags.writeable = False
    return array


def _read_array_file(path: Path) -> np.ndarray:
    if path.suffix.lower() != ".npy":
        return read_image(path).probability
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _write_array(array: np.ndarray, info: SerializationInfo) -> Any:
    if 0 < array.size <= MOST_INLINE_VALUES and array.dtype in (np.float64, np.int64) or array.shape == (0,):
        return array.tolist()
    digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()
    name = f"array-{digest[:16]}.npy"
    (info.context or {}).get("arrays", {})[name] = array
    return name


def word_or_array(*words: str) -> tuple[PlainValidator, PlainSerializer]:
    """Annotations for a field that takes one of some words, or else an `Array`."""

    def read(value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and plain_name(value) in words:
            return plain_name(value)
        if isinstance(value, str) and "." not in value:
            raise ValueError(f"should be {', '.join(words)} or the path of a file")
        return _read_array(value, info)

    def write(value: Any, info: SerializationInfo) -> Any:
        return value if isinstance(value, str) else _write_array(value, info)

    return PlainValidator(read), PlainSerializer(write)


def _read_columns(value: Any, info: ValidationInfo) -> Any:
    context = info.context or {}
    axes = tuple("xyz"[: context.get("dimensions") or 0])
    if isinstance(value, (str, Path)):
        from mppkit.tables import read_table

        marks = tuple(context["object"].marks()) if "object" in context else ()
        # Until the data settle the axes, any but x may be missing.
        optional = marks if axes else dict.fromkeys(("y", "z", *marks))
        value = read_table(_located(value, info), axes or ("x",), tuple(optional))
    if hasattr(value, "select_dtypes"):
        return {plain_name(name): column.to_numpy() for name, column in value.select_dtypes("number").items()}
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if isinstance(value, Mapping):
        return {plain_name(name): column for name, column in value.items()}
    if np.shape(value) == (0,):
        return dict.fromkeys(axes or "xyz", [])
    rows = np.reshape(value, (-1, 1)) if np.ndim(value) == 1 else np.asarray(value)
    if rows.ndim == 2 and rows.shape[1] in ((len(axes),) if axes else (1, 2, 3)):
        return dict(zip("xyz", rows.T, strict=False))
    names = ", ".join(axes or "xy")
    raise ValueError(f"should be a table: the path of a CSV file, named columns, or a list of [{names}]")


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= bounds[1] - bounds[0] < 1e100:
        raise ValueError("should be [lowest, highest]")
    return bounds


def _as_range(value: Any) -> Any:
    return (value, value) if isinstance(value, (int, float)) else value


Finite = Annotated[float, Field(allow_inf_nan=False)]


Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


Range = Annotated[tuple[Finite, Finite], BeforeValidator(_as_range), AfterValidator(_ordered)]
"""`[lowest, highest]`, or one number for both."""


Array = Annotated[np.ndarray, PlainValidator(_read_array), PlainSerializer(_write_array)]
"""An array, nested lists, or the path of a .npy or image file, relative to the model file."""


Table = Annotated[dict[str, Array], BeforeValidator(_read_columns)]
"""Named columns: a DataFrame, a mapping, a list of positions, or the path of a CSV file."""


FilePath = Annotated[Path, AfterValidator(_located), PlainSerializer(str)]
"""A path, relative to the model file."""
