"""The trace: the chains' records as an xarray DataTree in ArviZ's schema."""

import importlib.metadata
import json
from collections.abc import Mapping, Sequence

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

NamedAxes = Mapping[str, tuple[str, Sequence[object]]]
"""For each variable with a second axis, that axis's name and labels."""


def build_trace(scene: Scene, records: Sequence[Record], attributes: Mapping[str, object]) -> xr.DataTree:
    """Make the trace. Unequal chains are cut to the shortest after the warm-up, and padded within it."""
    n_draws = shared_length(records)
    kept = [slice(record.n_warmup, record.n_warmup + n_draws) for record in records]
    warmup = [slice(0, record.n_warmup) for record in records]
    groups = _phase_groups(scene, records, kept)
    for name, group in _phase_groups(scene, records, warmup).items():
        groups[f"warmup_{name}"] = group
    probes = _probes(records, kept)
    if probes is not None:
        groups["probes"] = probes
    attrs = _attributes(scene, records, attributes)
    groups["posterior"].attrs = attrs  # ArviZ shows a group's attributes, and some tools drop the root's
    groups["posterior"] = _described(scene, groups["posterior"])
    groups |= prior_and_predictive(scene, records)
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def _phase_groups(scene: Scene, records: Sequence[Record], spans: Sequence[slice]) -> dict[str, xr.Dataset]:
    """Make the groups for one span of each chain's draws: the warm-up, or those after it."""
    if not any(span.stop for span in spans):
        return {}
    axes = records[0].axes
    groups = {
        "posterior": _draws([record.variables for record in records], spans, axes),
        "sample_stats": _draws([record.stats for record in records], spans, axes),
    }
    configurations = _configurations(scene, records, spans)
    if configurations is not None:
        groups["configurations"] = configurations
        outlines = stored_outlines(scene, configurations)
        if outlines is not None:
            groups["outlines"] = outlines
    return groups


def _probes(records: Sequence[Record], spans: Sequence[slice]) -> xr.Dataset | None:
    """Give the distances from fixed points to their nearest objects, or else a signal's values at some."""
    points = records[0].probes
    draws = [record.distances for record in records if record.distances is not None]
    if not draws or (points is not None and not len(points)):
        return None
    name = "value" if points is None else "distance"
    group = _draws([{name: own} for own in draws], spans, {name: ("probe", range(draws[0].shape[1]))})
    if points is None:
        return group
    return group.assign_coords({axis: ("probe", at) for axis, at in zip("xyz", points.T, strict=False)})


def _attributes(scene: Scene, records: Sequence[Record], given: Mapping[str, object]) -> dict[str, object]:
    attrs = {
        "format_version": FORMAT,
        "inference_library": "mppkit",
        "inference_library_version": importlib.metadata.version("mppkit"),
        "solver": scene.model.solver.type_name,
        "mode": scene.model.solver.mode,
        "bounds": np.array(scene.bounds),
        "periods": json.dumps(periods_of(scene)),
        "n_invalid": sum(record.n_invalid for record in records),
        "observations": json.dumps(list(scene.datasets)),
        "has_data": int(scene.has_data),
        **given,
    }
    if scene.model.object.position is not None:
        attrs["position"] = json.dumps(list(scene.model.object.position))
    return attrs


def _described(scene: Scene, posterior: xr.Dataset) -> xr.Dataset:
    """Say in its attributes what each variable is, and set aside those that ArviZ should skip."""
    # A statistic times its `weight` is its share of the energy, if it is `tempered`.
    for term, weights in zip(scene.model.energy, scene.weights, strict=True):
        for name in weights.keys() & posterior.keys():
            posterior[name].attrs = {"weight": weights[name], "tempered": int(scene.is_tempered(term))}
    for name in scene.priors.keys() & posterior.keys():
        posterior[name].attrs = {"prior": scene.priors[name].type_name}
    for part in scene.model.derived or ():
        posterior[part.label].attrs = {"derived": part.type_name}
    if scene.model.solver.mode == "samples":  # the draws that end a cooling are no posterior
        posterior = with_plain_constants(posterior)
    if scene.model.observed is not None:
        posterior = with_constants_aside(posterior)
    return with_held(posterior, calibrated_in(scene))


def with_held(posterior: xr.Dataset, names: list[str]) -> xr.Dataset:
    """Make coordinates, which ArviZ skips, of the parameters that a pilot run fixed."""
    for name in names:
        posterior[name].attrs["calibrated"] = 1
    return posterior.set_coords(names)


def _draws(chains: Sequence[Mapping[str, np.ndarray]], spans: Sequence[slice], axes: NamedAxes) -> xr.Dataset:
    """Stack a span of each chain's variables along the axes `chain` and `draw`."""
    length = max(span.stop - span.start for span in spans)
    coords = {"chain": np.arange(len(chains)), "draw": np.arange(length)}
    variables = {}
    for name in chains[0]:
        pieces = [np.asarray(chain[name])[span] for chain, span in zip(chains, spans, strict=True)]
        values = np.stack([_padded(piece, length) for piece in pieces])
        dims = ["chain", "draw"]
        if name in axes:
            axis, labels = axes[name]
            dims.append(axis)
            coords[axis] = np.array(labels)
        for k, size in enumerate(values.shape[len(dims) :]):
            axis = f"{name}_dim_{k}"
            dims.append(axis)
            coords[axis] = np.arange(size)
        variables[name] = dims, values
    return xr.Dataset(variables, coords)


def _padded(values: np.ndarray, length: int) -> np.ndarray:
    if len(values) == length:
        return values
    return np.concatenate([values, np.full((length - len(values), *values.shape[1:]), np.nan)])


def _configurations(scene: Scene, records: Sequence[Record], spans: Sequence[slice]) -> xr.Dataset | None:
    """Put the objects of the stored draws end to end, or give None if no draw was stored.

    This is a contiguous ragged array: `stored_count` says how many of the objects belong to each draw.
    """
    chains = []
    draws = []
    tables = []
    for chain, (record, span) in enumerate(zip(records, spans, strict=True)):
        for index in sorted(record.configurations):
            if span.start <= index < span.stop:
                chains.append(chain)
                draws.append(index - span.start)
                tables.append(record.configurations[index])
    if not tables:
        return None
    group = {
        "stored_chain": xr.Variable("stored", np.array(chains)),
        "stored_draw": xr.Variable("stored", np.array(draws)),
        "stored_count": xr.Variable("stored", np.array([len(table) for table in tables])),
    }
    layout = scene.model.object.record_layout
    categories = layout.categories()
    for name in layout.columns:
        group[name] = xr.Variable("object", np.concatenate([table[name] for table in tables]))
        if name in categories and categories[name].labels:
            group[name].attrs["labels"] = json.dumps(categories[name].labels)
    return xr.Dataset(group)
