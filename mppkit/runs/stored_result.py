"""A `Result` as a group of the trace, so that a saved run loads back whole without its model's code."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mppkit.errors import InputError
from mppkit.objects import Point
from mppkit.outputs import Feature, Result
from mppkit.runs.trace import FORMAT
from mppkit.scene.modelfile import ModelText
from mppkit.tables import table_bytes


def _plain(value: Any) -> Any:
    return value.tolist()


def to_group(result: Result) -> xr.Dataset:
    numeric = result.objects.select_dtypes(["number", "bool"])
    rest = {
        "geometry": result.geometry,
        "colour_by": result.colour_by,
        "columns": list(result.objects),
        "text": result.objects.drop(columns=numeric.columns).to_dict("list"),
        "features": [
            (feature.geometry, feature.vertices, dict(feature.properties)) for feature in result.features
        ],
        "tables": {stem: table.to_dict("list") for stem, table in result.tables.items()},
    }
    group = xr.Dataset({name: ("object", column.to_numpy()) for name, column in numeric.items()})
    if result.geometry != "point":
        group["_outlines"] = ("object", "vertex", "axis"), result.outlines
    group["_json"] = "byte", np.frombuffer(json.dumps(rest, default=_plain).encode(), np.uint8)
    if isinstance(result.labels, np.ndarray):  # a huge image's labels are drawn lazily, into labels.tif alone
        group["_labels"] = xr.Variable(
            ("row", "column"), result.labels, encoding={"zlib": True, "complevel": 1}
        )
    return group


def from_group(group: xr.Dataset) -> Result:
    rest = json.loads(group["_json"].values.tobytes())
    columns = {
        name: rest["text"][name] if name in rest["text"] else group[name].values for name in rest["columns"]
    }
    return Result(
        objects=pd.DataFrame(columns),
        geometry=rest["geometry"],
        outlines=group["_outlines"].values if "_outlines" in group else Point().outline(columns),
        features=[
            Feature(kind, np.array(vertices), properties) for kind, vertices, properties in rest["features"]
        ],
        tables={stem: pd.DataFrame(table) for stem, table in rest["tables"].items()},
        colour_by=rest["colour_by"],
        labels=group["_labels"].values if "_labels" in group else None,
    )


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
