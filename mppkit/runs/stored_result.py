"""A `Result` as a group of the trace, so that a saved run loads back whole without its model's code."""

import json
import re
from collections.abc import Hashable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mppkit.errors import InputError
from mppkit.image import Calibration
from mppkit.outputs import Feature, Result
from mppkit.runs.trace import FORMAT
from mppkit.scene.modelfile import ModelText
from mppkit.tables import table_bytes

_COMPRESSED = {"zlib": True, "complevel": 1}
_DIMENSIONS = "object", "vertex", "axis", "byte", "plane", "row", "column"


def to_group(result: Result) -> xr.Dataset:
    """Store a result's arrays of numbers as variables, and all the rest as JSON in the variable `_json`."""
    group = xr.Dataset()
    n_axes = result.outlines.shape[2]
    text_columns = _store_objects(result.objects, group)
    tables = {}
    for number, (stem, table) in enumerate(result.tables.items()):
        tables[stem] = _store_table(table, group, f"_table{number}")
    rest = {
        "geometry": result.geometry,
        "axes": n_axes,
        "colour_by": result.colour_by,
        "size_by": result.size_by,
        "calibration": result.calibration and asdict(result.calibration),
        "columns": list(result.objects),
        "text": text_columns,
        "features": [
            (feature.geometry, feature.vertices, dict(feature.properties)) for feature in result.features
        ],
        "tables": tables,
        "table_columns": {stem: list(table) for stem, table in result.tables.items()},
    }
    # The outlines of points are their positions, which need not be stored twice.
    has_positions = all(axis in group for axis in "xyz"[:n_axes])
    if not (has_positions and np.array_equal(result.outlines, _positions(group, n_axes))):
        group["_outlines"] = ("object", "vertex", "axis"), result.outlines
    if result.catalogue_outlines is not None:
        group["_catalogue_outlines"] = ("_row", "_vertex", "axis"), result.catalogue_outlines
    group["_json"] = "byte", np.frombuffer(json.dumps(rest, default=_for_json).encode(), np.uint8)
    if isinstance(result.labels, np.ndarray):  # a huge image's labels are drawn lazily, into labels.tif alone
        dims = _DIMENSIONS[-result.labels.ndim :]
        group["_labels"] = xr.Variable(dims, result.labels, encoding=_COMPRESSED)
    if result.window is not None:
        dims = ("_z", "_y", "_x")[-n_axes:]
        group["_window"] = xr.Variable(dims, result.window, encoding=_COMPRESSED)
    return group


def _store_objects(objects: pd.DataFrame, group: xr.Dataset) -> dict[str, list[object]]:
    """Add the columns of numbers to the group, and return the others as lists."""
    text_columns = {}
    for index, (name, column) in enumerate(objects.items()):
        keeps_name = objects.columns.is_unique and _is_netcdf_name(name)
        variable = str(name) if keeps_name else f"_column{index}"
        if _holds_numbers(column):
            group[variable] = "object", column.to_numpy()
        else:
            text_columns[variable] = column.tolist()
    return text_columns


def _store_table(table: pd.DataFrame, group: xr.Dataset, prefix: str) -> dict[int, str | list[object]]:
    """Add the columns of numbers to the group. Return their variables' names, and the others as lists."""
    columns: dict[int, str | list[object]] = {}
    for index, (_, column) in enumerate(table.items()):
        if _holds_numbers(column):
            variable = f"{prefix}_{index}"
            group[variable] = prefix, column.to_numpy()
            columns[index] = variable
        else:
            columns[index] = column.tolist()
    return columns


def _is_netcdf_name(name: Hashable) -> bool:
    if not isinstance(name, str) or name in _DIMENSIONS:
        return False
    return re.fullmatch(r"[A-Za-z]\w{0,99}", name, re.ASCII) is not None


def _holds_numbers(column: pd.Series) -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"


def _for_json(value: object) -> object:
    """Convert a value that JSON does not know."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return None if value is pd.NA or value is pd.NaT else str(value)


def _positions(group: xr.Dataset, n_axes: int) -> np.ndarray:
    """Give the objects' positions as outlines of one vertex."""
    return np.column_stack([group[axis] for axis in "xyz"[:n_axes]])[:, None]


def from_group(group: xr.Dataset) -> Result:
    """Read what `to_group` stored. Older formats lack some of the keys."""
    rest = json.loads(group["_json"].values.tobytes())
    stored = {name: variable.values for name, variable in group.variables.items()} | rest["text"]
    columns = [stored.get(f"_column{k}", stored.get(str(name))) for k, name in enumerate(rest["columns"])]
    column_names = rest.get("table_columns", rest["tables"])  # 0.1.0 has them as the keys
    tables = {}
    for stem, table in rest["tables"].items():
        own_columns = [stored[column] if isinstance(column, str) else column for column in table.values()]
        tables[stem] = _table(own_columns, column_names[stem])
    calibration = {key: _with_tuples(value) for key, value in (rest.get("calibration") or {}).items()}
    return Result(
        objects=_table(columns, rest["columns"]),
        geometry=rest["geometry"],
        outlines=stored["_outlines"] if "_outlines" in stored else _positions(group, rest.get("axes", 2)),
        features=[
            Feature(geometry, np.array(vertices), properties)
            for geometry, vertices, properties in rest["features"]
        ],
        tables=tables,
        colour_by=rest["colour_by"],
        labels=stored.get("_labels"),
        size_by=rest.get("size_by"),
        catalogue_outlines=stored.get("_catalogue_outlines"),
        window=stored.get("_window"),
        calibration=Calibration(**calibration) if calibration else None,
    )


def _table(columns: Iterable[object], names: Iterable[object]) -> pd.DataFrame:
    """Make a table. The names are set afterwards, since two may be the same."""
    table = pd.DataFrame(dict(enumerate(columns)))
    return table.set_axis([_with_tuples(name) for name in names], axis=1)


def _with_tuples(value: Any) -> Any:
    """Turn JSON's lists back into tuples."""
    if isinstance(value, list):
        return tuple(_with_tuples(item) for item in value)
    return value


def read_trace(path: Path) -> tuple[xr.DataTree, Result, ModelText]:
    """Read a trace.nc, and take the result and the model out of it."""
    try:
        trace = xr.load_datatree(path, engine="h5netcdf")
        version = trace.attrs["format_version"]
        if version <= FORMAT:
            result = from_group(trace["result"].to_dataset())
            return trace.drop_nodes("result"), result, _model_beside(path, trace.attrs["model"])
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a trace from mppkit ({error!r:.80})") from None
    raise InputError(f"{path} has format {version}; upgrade mppkit to read it")


def _model_beside(path: Path, text: str) -> ModelText:
    """Join a model's text to the arrays that it names, as far as they lie beside the trace."""
    files = [path.with_name(name) for name in re.findall(r"array-[0-9a-f]{16}\.npy", text)]
    return ModelText(text, {file.name: np.load(file) for file in files if file.is_file()})


def text_files(path: Path) -> dict[str, bytes]:
    """Give what the files that people edit held when this trace was written beside them."""
    _, result, model = read_trace(path)
    tables = {"objects": result.objects, **result.tables}
    contents = {f"{stem}.csv": table_bytes(table) for stem, table in tables.items()}
    return {"model.yaml": model.text.encode(), **contents}
