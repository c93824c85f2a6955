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
from mppkit.image import Calibration, open_raster
from mppkit.image.arrays import named_axes, nodata_in
from mppkit.image.maps import calibration_of, placed, read_map
from mppkit.image.stacks import Unchosen
from mppkit.parts.wording import plain_name

MOST_INLINE_VALUES = 200


def located(path: Any, info: ValidationInfo) -> Path:
    context, path = info.context or {}, Path(path).expanduser()
    beside = Path(context.get("folder", "."), path)
    # A user who gives a path to an installed model does not mean the package's folder.
    path = (path if context.get("package") and not beside.exists() else beside).resolve()
    if path not in context.setdefault("sources", []):
        context["sources"].append(path)
    return path


def read_array(value: Any, info: ValidationInfo) -> np.ndarray:
    options = {plain_name(key): item for key, item in value.items()} if isinstance(value, Mapping) else None
    if options is not None:
        value = _read_with_options(info, options)
    elif isinstance(value, (str, Path)):
        value = _read_array_file(value, info)
    elif _is_named_plane(value):
        value = read_map(open_raster(value))
    elif missing := nodata_in(getattr(value, "attrs", {})):
        value = np.ma.masked_where(np.isin(value, missing), value)
    if np.ma.is_masked(value):
        value = value.astype(np.result_type(value, np.float32)).filled(np.nan)
    array = np.array(value, order="C")
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise ValueError("should be an array of numbers, or the path of a .npy or image file")
    array = array.astype(
        np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("="), copy=False
    )
    array.flags.writeable = False
    return placed(array, calibration_of(value))


def _is_named_plane(array: Any) -> bool:
    sizes = zip(named_axes(getattr(array, "dims", ())), getattr(array, "shape", ()), strict=False)
    return sorted(axis for axis, size in sizes if size > 1 or axis in "XYZ") == ["X", "Y"]


def _read_with_options(info: ValidationInfo, options: dict[str, Any]) -> np.ndarray:
    file, transform, crs = options.pop("file", None), options.pop("transform", None), options.pop("crs", None)
    if not isinstance(file, (str, Path)) or options.keys() - {"page", "channel"}:
        raise ValueError(
            "should be an array, a path, or a `file` with its `page`, `channel`, `transform` or `crs`"
        )
    if any(type(index) is not int for index in options.values()):
        raise ValueError("its `page` and `channel` should be whole numbers")
    values = _read_array_file(file, info, **options)
    own = calibration_of(values)
    if transform is None and crs is None:
        return values
    numbers: Any = np.asarray(own.transform if transform is None else transform)
    if numbers.shape != (6,) or numbers.dtype.kind not in "iuf" or values.ndim != 2:
        raise ValueError("to be placed, it needs rows and columns, and a `transform` of six numbers")
    return placed(values, Calibration.of_map(numbers, str(crs or own.crs)))


def _read_array_file(name: str | Path, info: ValidationInfo, **choice: int) -> np.ndarray:
    if name in (arrays := (info.context or {}).get("arrays", {})):
        return arrays[name]
    path = located(name, info)
    if choice or path.suffix.lower() != ".npy":
        try:
            raster = open_raster(path, dimensions=None, **choice)
            for side_file in raster.files[1:]:
                located(side_file, info)
            return read_map(raster)
        except Unchosen as error:  # The command's own options choose only in the run's image.
            example = f"{{file: {name}, {error.what}: 0}}"
            raise InputError(f"has {error.count} {error.what}s; choose one, as in {example}") from None
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def array_file_name(array: np.ndarray) -> str:
    digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()
    return f"array-{digest[:16]}.npy"


def write_array(array: np.ndarray, info: SerializationInfo) -> Any:
    place = calibration_of(array)
    small = 0 < array.size <= MOST_INLINE_VALUES and array.dtype in (np.float64, np.int64)
    if small and not place.transform or array.shape == (0,):
        return array.tolist()
    name = array_file_name(array)
    (info.context or {}).get("arrays", {})[name] = np.asarray(array)
    return {"file": name, "transform": list(place.transform), "crs": place.crs} if place.transform else name


def word_or_array(*words: str) -> tuple[PlainValidator, PlainSerializer]:
    """Annotations for a field that takes one of some words, or else an `Array`."""

    def read(value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and plain_name(value) in words:
            return plain_name(value)
        if isinstance(value, str) and "." not in value:
            raise ValueError(f"should be {', '.join(words)} or the path of a file")
        return read_array(value, info)

    def write(value: Any, info: SerializationInfo) -> Any:
        return value if isinstance(value, str) else write_array(value, info)

    return PlainValidator(read), PlainSerializer(write)


def _read_columns(value: Any, info: ValidationInfo) -> Any:
    context = info.context or {}
    axes = tuple("xyz"[: context.get("dimensions") or 0])
    categories = context["object"].record_layout.categories() if "object" in context else {}
    if isinstance(value, (str, Path)):
        from mppkit.tables import read_table

        marks = tuple(context["object"].marks()) if "object" in context else ()
        # Until the data settle the axes, any but x may be missing.
        optional = marks if axes else dict.fromkeys(("y", "z", *marks))
        gaps = (
            "object" in context and len(context["object"].record_layout.each_kind()) > 1
        )  # for other kinds' marks
        value = read_table(
            located(value, info), axes or ("x",), tuple(optional), tuple(categories), gaps=gaps
        )
    if hasattr(value, "select_dtypes"):
        value = {**value.select_dtypes("number"), **{k: v for k, v in value.items() if k in categories}}
        return {
            plain_name(name): categories[name].numbers(column) if name in categories else column.to_numpy()
            for name, column in value.items()
        }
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


Name = Annotated[str | None, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")]
Range = Annotated[tuple[Finite, Finite], BeforeValidator(_as_range), AfterValidator(_ordered)]
"""`[lowest, highest]`, or one number for both."""


Array = Annotated[np.ndarray, PlainValidator(read_array), PlainSerializer(write_array)]
"""An array, nested lists, or the path of a .npy or image file, relative to the model file."""


Table = Annotated[dict[str, Array], BeforeValidator(_read_columns)]
"""Named columns: a DataFrame, a mapping, a list of positions, or the path of a CSV file."""


FilePath = Annotated[Path, AfterValidator(located), PlainSerializer(str)]
"""A path, relative to the model file."""
