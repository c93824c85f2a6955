"""A `Result` as a group of the trace, so that a saved run loads back whole without its model's code."""

import json
import re
from collections.abc import Iterable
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

_PACKED = {"zlib": True, "complevel": 1}
_DIMENSIONS = "object", "vertex", "axis", "byte", "plane", "row", "column"


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return None if value is pd.NA or value is pd.NaT else str(value)


def _holds_numbers(column: pd.Series) -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"


def _variable(name: Any, index: int) -> str:
    """A column keeps its name if NetCDF can hold it."""
    usable = (
        isinstance(name, str)
        and re.fullmatch(r"[A-Za-z]\w{0,99}", name, re.ASCII)
        and name not in _DIMENSIONS
    )
    return name if usable else f"_column{index}"


def to_group(result: Result) -> xr.Dataset:
    group, text, axes = xr.Dataset(), {}, result.outlines.shape[2]
    for index, (name, column) in enumerate(result.objects.items()):
        variable = _variable(name if result.objects.columns.is_unique else None, index)
        if _holds_numbers(column):
            group[variable] = "object", column.to_numpy()
        else:
            text[variable] = column.tolist()
    rest = {
        "geometry": result.geometry,
        "axes": axes,
        "colour_by": result.colour_by,
        "size_by": result.size_by,
        "calibration": result.calibration and asdict(result.calibration),
        "columns": list(result.objects),
        "text": text,
        "features": [
            (feature.geometry, feature.vertices, dict(feature.properties)) for feature in result.features
        ],
        "tables": {
            stem: _store_table(table, group, f"_table{k}")
            for k, (stem, table) in enumerate(result.tables.items())
        },
        "table_columns": {stem: list(table) for stem, table in result.tables.items()},
    }
    if not np.array_equal(result.outlines, _positions(group, axes)):
        group["_outlines"] = ("object", "vertex", "axis"), result.outlines
    if result.catalogue_outlines is not None:
        group["_catalogue_outlines"] = ("_row", "_vertex", "axis"), result.catalogue_outlines
    group["_json"] = "byte", np.frombuffer(json.dumps(rest, default=_plain).encode(), np.uint8)
    if isinstance(result.labels, np.ndarray):  # a huge image's labels are drawn lazily, into labels.tif alone
        group["_labels"] = xr.Variable(_DIMENSIONS[-result.labels.ndim :], result.labels, encoding=_PACKED)
    if result.window is not None:
        group["_window"] = xr.Variable([f"_{k}" for k in "zyx"[-axes:]], result.window, encoding=_PACKED)
    return group


def _store_table(table: pd.DataFrame, group: xr.Dataset, prefix: str) -> dict[int, Any]:
    """Each column as a list or, if it holds numbers, as the name of the variable that now has them."""
    columns: dict[int, Any] = {}
    for k, (_, column) in enumerate(table.items()):
        if _holds_numbers(column):
            columns[k] = f"{prefix}_{k}"
            group[columns[k]] = prefix, column.to_numpy()
        else:
            columns[k] = column.tolist()
    return columns


def _positions(group: xr.Dataset, axes: int) -> Any:
    """The outlines of points, which need not be stored twice."""
    names = [*"xyz"[:axes]]
    return np.column_stack([group[name] for name in names])[:, None] if {*names} <= {*group} else None


def from_group(group: xr.Dataset) -> Result:
    rest = json.loads(group["_json"].values.tobytes())
    stored = {name: variable.values for name, variable in group.variables.items()} | rest["text"]
    columns = [stored.get(f"_column{k}", stored.get(str(name))) for k, name in enumerate(rest["columns"])]
    names = rest.get("table_columns", rest["tables"])  # 0.1.0 has them as the keys
    calibration = {key: _frozen(value) for key, value in (rest.get("calibration") or {}).items()}
    return Result(
        objects=_table(columns, rest["columns"]),
        geometry=rest["geometry"],
        outlines=stored["_outlines"] if "_outlines" in stored else _positions(group, rest.get("axes", 2)),
        features=[
            Feature(kind, np.array(vertices), properties) for kind, vertices, properties in rest["features"]
        ],
        tables={
            stem: _table([stored[c] if isinstance(c, str) else c for c in table.values()], names[stem])
            for stem, table in rest["tables"].items()
        },
        colour_by=rest["colour_by"],
        labels=stored.get("_labels"),
        size_by=rest.get("size_by"),
        catalogue_outlines=stored.get("_catalogue_outlines"),
        window=stored.get("_window"),
        calibration=Calibration(**calibration) if calibration else None,
    )


def _table(columns: list[Any], names: Iterable[Any]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns))).set_axis(list(map(_frozen, names)), axis=1)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def read_trace(path: Path) -> tuple[xr.DataTree, Result, ModelText]:
    try:
        trace = xr.load_datatree(path, engine="h5netcdf")
        if (version := trace.attrs["format_version"]) <= FORMAT:
            result, text = from_group(trace["result"].to_dataset()), trace.attrs["model"]
            beside = [path.with_name(name) for name in re.findall(r"array-[0-9a-f]{16}\.npy", text)]
            arrays = {file.name: np.load(file) for file in beside if file.is_file()}
            return trace.drop_nodes("result"), result, ModelText(text, arrays)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a trace from mppkit ({error!r:.80})") from None
    raise InputError(f"{path} has format {version}; upgrade mppkit to read it")


def text_files(path: Path) -> dict[str, bytes]:
    """What the files that people edit held when a trace was written beside them."""
    _, result, model = read_trace(path)
    tables = {"objects": result.objects, **result.tables}
    return {"model.yaml": model.text.encode()} | {f"{stem}.csv": table_bytes(t) for stem, t in tables.items()}
