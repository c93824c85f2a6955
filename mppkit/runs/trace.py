"""The trace: the chains' records as an xarray DataTree in ArviZ's schema."""

import importlib.metadata
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from mppkit.inference.updates import calibrated_in
from mppkit.runs.cataloguing import periods_of
from mppkit.runs.drawing import stored_outlines
from mppkit.runs.for_arviz import with_constants_aside, with_plain_constants
from mppkit.runs.predictive import prior_and_predictive
from mppkit.runs.stored_draws import shared_length
from mppkit.scene import Scene
from mppkit.solvers import Record

FORMAT = 3


def build_trace(scene: Scene, records: Sequence[Record], attributes: Mapping[str, Any]) -> xr.DataTree:
    """Unequal chains are cut to the shortest after the warm-up, and padded with NaN within it."""
    n_draws = shared_length(records)
    kept = [slice(record.n_warmup, record.n_warmup + n_draws) for record in records]
    warmup = [slice(0, record.n_warmup) for record in records]
    groups = {}
    for prefix, spans in ("", kept), ("warmup_", warmup):
        if not any(span.stop for span in spans):
            continue
        axes = records[0].axes
        groups[f"{prefix}posterior"] = _draws([record.variables for record in records], spans, axes)
        groups[f"{prefix}sample_stats"] = _draws([record.stats for record in records], spans, axes)
        if any(
            span.start <= draw < span.stop
            for r, span in zip(records, spans, strict=True)
            for draw in r.configurations
        ):
            groups[f"{prefix}configurations"] = _configurations(scene, records, spans)
            if outlines := stored_outlines(scene, groups[f"{prefix}configurations"]):
                groups[f"{prefix}outlines"] = outlines
    if (probes := records[0].probes) is not None and len(probes):
        distances: list[Any] = [{"distance": record.distances} for record in records]
        groups["probes"] = _draws(distances, kept, {"distance": ("probe", range(len(probes)))}).assign_coords(
            {axis: ("probe", values) for axis, values in zip("xyz", probes.T, strict=False)}
        )
    elif probes is None and (values := records[0].distances) is not None:
        each: list[Any] = [{"value": record.distances} for record in records]
        groups["probes"] = _draws(each, kept, {"value": ("probe", range(values.shape[1]))})
    attrs = {
        "format_version": FORMAT,
        "inference_library": "mppkit",
        "inference_library_version": importlib.metadata.version("mppkit"),
        "solver": scene.model.solver.type_name,
        "mode": scene.model.solver.mode,
        "bounds": np.array(scene.bounds),
        "periods": json.dumps(periods_of(scene)),
        "n_invalid": sum(record.n_invalid for record in records),
        "observations": json.dumps([*scene.datasets]),
        "has_data": int(scene.has_data),
        **attributes,
    }
    if scene.model.object.position is not None:
        attrs["position"] = json.dumps([*scene.model.object.position])
    groups["posterior"].attrs = attrs  # ArviZ shows a group's attributes, and some tools drop the root's
    _describe_variables(scene, groups["posterior"])
    if scene.model.solver.mode == "samples":  # the draws that end a cooling are no posterior
        groups["posterior"] = with_plain_constants(groups["posterior"])
    if scene.model.observed is not None:
        groups["posterior"] = with_constants_aside(groups["posterior"])
    groups["posterior"] = with_held(groups["posterior"], calibrated_in(scene))
    groups |= prior_and_predictive(scene, records)
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def with_held(posterior: xr.Dataset, names: list[str]) -> xr.Dataset:
    """The parameters that a pilot run fixed become coordinates, which ArviZ skips."""
    for name in names:
        posterior[name].attrs["calibrated"] = 1
    return posterior.set_coords(names)


def _describe_variables(scene: Scene, posterior: xr.Dataset) -> None:
    """A statistic times its `weight` is its share of the energy, if it is `tempered`."""
    for term, weights in zip(scene.model.energy, scene.weights, strict=True):
        for name in weights.keys() & posterior.keys():
            posterior[name].attrs = {"weight": weights[name], "tempered": int(scene.is_tempered(term))}
    for name in scene.priors.keys() & posterior.keys():
        posterior[name].attrs = {"prior": scene.priors[name].type_name}
    for part in scene.model.derived or ():
        posterior[part.label].attrs = {"derived": part.type_name}


def _draws(chains: Sequence[Mapping[str, np.ndarray]], spans: Sequence[slice], axes: Mapping) -> xr.Dataset:
    length = max(span.stop - span.start for span in spans)
    variables, coords = {}, {"chain": np.arange(len(chains)), "draw": np.arange(length)}
    for name in chains[0]:
        dims = ["chain", "draw"]
        if name in axes:
            dims.append(axes[name][0])
            coords[axes[name][0]] = np.array(axes[name][1])
        pieces = [
            _padded(np.asarray(chain[name])[span], length) for chain, span in zip(chains, spans, strict=True)
        ]
        for k, size in enumerate(pieces[0].shape[len(dims) - 1 :]):
            dims.append(f"{name}_dim_{k}")
            coords[dims[-1]] = np.arange(size)
        variables[name] = dims, np.stack(pieces)
    return xr.Dataset(variables, coords)


def _padded(values: np.ndarray, length: int) -> np.ndarray:
    if len(values) == length:
        return values
    return np.concatenate([values, np.full((length - len(values), *values.shape[1:]), np.nan)])


def _configurations(scene: Scene, records: Sequence[Record], spans: Sequence[slice]) -> xr.Dataset:
    """A contiguous ragged array: `stored_count` says how many of the objects belong to each stored draw."""
    stored = [
        (chain, draw - span.start, objects)
        for chain, (record, span) in enumerate(zip(records, spans, strict=True))
        for draw, objects in sorted(record.configurations.items())
        if span.start <= draw < span.stop
    ]
    chains, draws, tables = zip(*stored, strict=True)
    index = {"stored_chain": chains, "stored_draw": draws, "stored_count": [len(table) for table in tables]}
    kind = scene.model.object
    columns = {name: np.concatenate([table[name] for table in tables]) for name in kind.record_layout.columns}
    labels = {
        k: {"labels": json.dumps(mark.labels)}
        for k, mark in kind.record_layout.categories().items()
        if mark.labels
    }
    return xr.Dataset(
        {name: ("stored", np.array(values)) for name, values in index.items()}
        | {name: ("object", values, labels.get(name)) for name, values in columns.items()}
    )
