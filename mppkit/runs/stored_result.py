"""A `Result` as a group of the trace, so that a saved run loads back whole without its model's code."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mppkit.objects import Point
from mppkit.outputs import Feature, Result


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
