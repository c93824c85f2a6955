"""What ArviZ asks of a trace beyond its schema."""

import numpy as np
import xarray as xr

ROUNDING = 1e-9
_OF_DATA = "observed_data", "posterior_predictive", "prior_predictive"


def with_plain_constants(posterior: xr.Dataset) -> xr.Dataset:
    """ArviZ's plots raise on an integer that never changes, and on a number that changes only by rounding."""
    plain = {}
    for name, draws in posterior.data_vars.items():
        values = draws.values
        if values.dtype.kind == "i" and not np.ptp(values):
            plain[name] = draws.copy(data=values.astype(float))
        elif name == "energy" or "weight" in draws.attrs:  # these are running sums
            is_still = np.isclose(values, values[:, :1], ROUNDING, 0.0).all(axis=1, keepdims=True)
            plain[name] = draws.copy(data=np.where(is_still, values[:, :1], values))
    return posterior.assign(plain)


def with_constants_aside(posterior: xr.Dataset) -> xr.Dataset:
    """For what observed objects settle. ArviZ skips a coordinate, and it can still be read by its name."""
    constants = [
        name
        for name, draws in posterior.data_vars.items()
        if not draws.attrs.keys() & {"prior", "derived"} and not np.ptp(draws.values)
    ]
    return posterior.set_coords(constants)


def with_whole_counts(groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """ArviZ knows counts by their type. Data are counts if they and their predictions are whole numbers."""
    groups = dict(groups)
    for name in groups.get("posterior_predictive", ()):
        holders = [key for key in _OF_DATA if name in groups.get(key, ())]
        if all(_are_whole(groups[key][name].values) for key in holders):
            for key in holders:
                values = groups[key][name]
                kind = np.int32 if np.abs(values.values).max() < 2**31 else np.int64
                groups[key] = groups[key].assign({name: values.astype(kind)})
    return groups


def _are_whole(values: np.ndarray) -> bool:
    return bool((np.abs(values) < 2.0**63).all() and (values == np.rint(values)).all())


def with_listed_data(trace: xr.DataTree) -> xr.DataTree:
    """ArviZ's checks want the data along one axis, with none missing. That axis is called `site`."""
    groups = {str(name): node.to_dataset() for name, node in trace.children.items()}
    observed = groups.get("observed_data", xr.Dataset())
    for name in groups.get("posterior_predictive", ()):
        values, axis = observed[name], str(observed[name].dims[-1])
        seen = ~np.isnan(values.values)
        if values.ndim > 1 or not seen.all() or len(np.unique(values[axis])) < values.size:
            site = axis.removesuffix("x").removesuffix("point") + "site"  # with the observation's prefix
            for key in (key for key in (*_OF_DATA, "log_likelihood") if name in groups.get(key, ())):
                groups[key] = _listed(groups[key], str(name), seen, site)
    groups["posterior"] = with_plain_constants(groups["posterior"])  # that of a cooled run or an older trace
    return xr.DataTree.from_dict({"/": trace.to_dataset(), **with_whole_counts(groups)})


def _listed(group: xr.Dataset, name: str, seen: np.ndarray, site: str) -> xr.Dataset:
    values = group[name]
    if site in values.dims:
        return group
    shared, own = values.dims[: -seen.ndim], values.dims[-seen.ndim :]
    listed = {name: ((*shared, site), values.values[..., seen], values.attrs)}
    return group.drop_dims(own).assign(listed).assign_coords({site: np.flatnonzero(seen)})
