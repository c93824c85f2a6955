"""The types of fields that a model file can fill."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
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

if TYPE_CHECKING:
    import pandas as pd

MOST_INLINE_VALUES = 200
"""A larger array is saved as a file beside the model file."""


def located(path: str | Path, info: ValidationInfo) -> Path:
    """Resolve a path relative to the model file, and note it among the model's source files."""
    context = info.context or {}
    given = Path(path).expanduser()
    beside_model = Path(context.get("folder", "."), given)
    if context.get("package") and not beside_model.exists():
        # A user who gives a path to an installed model does not mean the package's folder.
        resolved = given.resolve()
    else:
        resolved = beside_model.resolve()
    sources = context.setdefault("sources", [])
    if resolved not in sources:
        sources.append(resolved)
    return resolved


def read_array(value: Any, info: ValidationInfo) -> np.ndarray:
    """Validate an `Array` field. The result is a read-only copy, with NaN where there are no data."""
    if isinstance(value, Mapping):
        value = _read_with_options(info, {plain_name(key): item for key, item in value.items()})
    elif isinstance(value, (str, Path)):
        value = _read_array_file(value, info)
    elif _is_named_plane(value):
        value = read_map(open_raster(value))
    else:
        nodata = nodata_in(getattr(value, "attrs", {}))
        if nodata:
            value = np.ma.masked_where(np.isin(value, nodata), value)
    if np.ma.is_masked(value):
        value = value.astype(np.result_type(value, np.float32)).filled(np.nan)
    array = np.array(value, order="C")
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise ValueError("should be an array of numbers, or the path of a .npy or image file")
    # Compiled code takes neither half precision nor a foreign byte order.
    dtype = np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("=")
    array = array.astype(dtype, copy=False)
    array.flags.writeable = False
    return placed(array, calibration_of(value))


def _is_named_plane(array: object) -> bool:
    """Tell whether this is a DataArray with axes x and y, and any others of length 1."""
    axes = named_axes(getattr(array, "dims", ()))
    sizes = getattr(array, "shape", ())
    significant = [axis for axis, size in zip(axes, sizes, strict=False) if size > 1 or axis in "XYZ"]
    return sorted(significant) == ["X", "Y"]


def _read_with_options(info: ValidationInfo, options: dict[str, Any]) -> np.ndarray:
    """Read an array that is given as a mapping, such as `{file: height.tif, channel: 0}`."""
    file = options.pop("file", None)
    transform = options.pop("transform", None)
    crs = options.pop("crs", None)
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
    in_memory = (info.context or {}).get("arrays", {})
    if name in in_memory:
        return in_memory[name]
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
    """Name an array's file after its content."""
    digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()
    return f"array-{digest[:16]}.npy"


def write_array(array: np.ndarray, info: SerializationInfo) -> Any:
    """Serialise an `Array` field: a small array as lists, and any other as the name of a file.

    The array for that file is left in the context, under `arrays`.
    """
    calibration = calibration_of(array)
    is_small = 0 < array.size <= MOST_INLINE_VALUES and array.dtype in (np.float64, np.int64)
    if (is_small and not calibration.transform) or array.shape == (0,):
        return array.tolist()
    name = array_file_name(array)
    (info.context or {}).get("arrays", {})[name] = np.asarray(array)
    if calibration.transform:
        return {"file": name, "transform": list(calibration.transform), "crs": calibration.crs}
    return name


def word_or_array(*words: str) -> tuple[PlainValidator, PlainSerializer]:
    """Annotations for a field that takes one of some words, or else an `Array`."""

    def read(value: object, info: ValidationInfo) -> str | np.ndarray:
        if isinstance(value, str) and plain_name(value) in words:
            return plain_name(value)
        if isinstance(value, str) and "." not in value:
            raise ValueError(f"should be {', '.join(words)} or the path of a file")
        return read_array(value, info)

    def write(value: str | np.ndarray, info: SerializationInfo) -> Any:
        return value if isinstance(value, str) else write_array(value, info)

    return PlainValidator(read), PlainSerializer(write)


def _read_columns(value: Any, info: ValidationInfo) -> dict[str, ArrayLike]:
    """Turn any form of a `Table` into named columns.

    A model puts its object type and its number of axes into the context before its tables are read.
    """
    context = info.context or {}
    axes = tuple("xyz"[: context.get("dimensions") or 0])
    object_type = context.get("object")
    categories = {} if object_type is None else object_type.record_layout.categories()
    if isinstance(value, (str, Path)):
        value = _read_table_file(located(value, info), axes, object_type)
    if hasattr(value, "select_dtypes"):
        return _columns_of_frame(value, categories)
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if isinstance(value, Mapping):
        return {plain_name(name): column for name, column in value.items()}
    return _columns_of_positions(value, axes)


def _read_table_file(path: Path, axes: tuple[str, ...], object_type: Any) -> "pd.DataFrame":
    from mppkit.tables import read_table

    marks: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    has_kinds = False
    if object_type is not None:
        marks = tuple(object_type.marks())
        labels = tuple(object_type.record_layout.categories())
        has_kinds = len(object_type.record_layout.each_kind()) > 1
    # Until the data settle the axes, any but x may be missing.
    optional = marks if axes else tuple(dict.fromkeys(("y", "z", *marks)))
    # An object's row has gaps for the marks of the other kinds.
    return read_table(path, axes or ("x",), optional, labels, gaps=has_kinds)


def _columns_of_frame(frame: "pd.DataFrame", categories: Mapping[str, Any]) -> dict[str, ArrayLike]:
    """Return a DataFrame's numeric columns, and its categorical marks with numbers for their labels."""
    numeric = dict(frame.select_dtypes("number"))
    columns = {plain_name(name): column.to_numpy() for name, column in numeric.items()}
    for name, column in frame.items():
        if name in categories:
            columns[plain_name(name)] = categories[name].numbers(column)
    return columns


def _columns_of_positions(positions: ArrayLike, axes: tuple[str, ...]) -> dict[str, ArrayLike]:
    if np.shape(positions) == (0,):
        return dict.fromkeys(axes or "xyz", [])
    rows = np.asarray(positions)
    if rows.ndim == 1:
        rows = rows.reshape(-1, 1)
    widths = (len(axes),) if axes else (1, 2, 3)
    if rows.ndim == 2 and rows.shape[1] in widths:
        return dict(zip("xyz", rows.T, strict=False))
    names = ", ".join(axes or "xy")
    raise ValueError(f"should be a table: the path of a CSV file, named columns, or a list of [{names}]")


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= bounds[1] - bounds[0] < 1e100:
        raise ValueError("should be [lowest, highest]")
    return bounds


def _as_range(value: object) -> object:
    return (value, value) if isinstance(value, (int, float)) else value


Finite = Annotated[float, Field(allow_inf_nan=False)]
"""The type of a part's field that takes any finite number, as in `offset: mpp.Finite = 0.0`."""

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
"""The type of a part's field that takes a finite number above 0, as in `blur: mpp.Positive = 2.0`."""

NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
"""The type of a part's field that takes a finite number of 0 or more, as in `gap: mpp.NonNegative = 0.0`."""

Name = Annotated[str | None, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")]
"""The type of a part's optional name, which may become the name of a variable in the trace."""

Range = Annotated[tuple[Finite, Finite], BeforeValidator(_as_range), AfterValidator(_ordered)]
"""The type of a part's field that takes `[lowest, highest]`, or one number for both."""

Array = Annotated[np.ndarray, PlainValidator(read_array), PlainSerializer(write_array)]
"""The type of a part's field that holds a read-only array of numbers, as in `height: mpp.Array`.

It takes an array, nested lists, or the path of a .npy or image file, relative to the model file. A mapping
such as `{file: maps.tif, channel: 0}` also chooses a `page` or `channel`, or sets a `transform` and `crs`.
"""

Table = Annotated[dict[str, Array], BeforeValidator(_read_columns)]
"""The type of a part's field that holds named columns, as a dict of arrays.

It takes a DataFrame, a mapping, a structured array, a list of positions, or the path of a CSV file.
"""

FilePath = Annotated[Path, AfterValidator(located), PlainSerializer(str)]
"""The type of a part's field that holds a path. In a model file, the path is relative to that file."""
