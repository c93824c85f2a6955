"""What ArviZ asks of a trace beyond its schema."""

import numpy as np
import xarray as xr

ROUNDING = 1e-9
_DATA_GROUPS = "observed_data", "posterior_predictive", "prior_predictive"


def with_plain_constants(posterior: xr.Dataset) -> xr.Dataset:
    """Make the variables that never change into exactly constant floats.

    ArviZ's plots raise on an integer that never changes, and on a number that changes only by rounding.
    """
    plain = {}
    for name, draws in posterior.data_vars.items():
        values = draws.values
        is_running_sum = name == "energy" or "weight" in draws.attrs
        if values.dtype.kind == "i" and not np.ptp(values):
            plain[name] = draws.copy(data=values.astype(float))
        elif is_running_sum:
            first = values[:, :1]
            is_constant = np.isclose(values, first, rtol=ROUNDING, atol=0.0).all(axis=1, keepdims=True)
            plain[name] = draws.copy(data=np.where(is_constant, first, values))
    return posterior.assign(plain)


def with_constants_aside(posterior: xr.Dataset) -> xr.Dataset:
    """Make coordinates of the variables that observed objects fix, such as their count.

    ArviZ skips a coordinate, and it can still be read by its name.
    """
    constants = []
    for name, draws in posterior.data_vars.items():
        is_inferred = "prior" in draws.attrs or "derived" in draws.attrs
        if not is_inferred and not np.ptp(draws.values):
            constants.append(name)
    return posterior.set_coords(constants)


def with_whole_counts(groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """Make integers of data that are whole numbers, as are their predictions. ArviZ knows counts by type."""
    groups = dict(groups)
    for name in groups.get("posterior_predictive", ()):
        holders = [key for key in _DATA_GROUPS if name in groups.get(key, ())]
        if all(_are_whole(groups[key][name].values) for key in holders):
            for key in holders:
                variable = groups[key][name]
                dtype = np.int32 if np.abs(variable.values).max() < 2**31 else np.int64
                groups[key] = groups[key].assign({name: variable.astype(dtype)})
    return groups


def _are_whole(values: np.ndarray) -> bool:
    return bool((np.abs(values) < 2.0**63).all() and (values == np.rint(values)).all())


def with_listed_data(trace: xr.DataTree) -> xr.DataTree:
    """List the data along one axis, `site`, with none missing, as ArviZ's predictive checks want them."""
    groups = {str(name): node.to_dataset() for name, node in trace.children.items()}
    observed = groups.get("observed_data", xr.Dataset())
    for name in groups.get("posterior_predictive", ()):
        values = observed[name]
        axis = str(values.dims[-1])
        is_valid = ~np.isnan(values.values)
        if values.ndim == 1 and is_valid.all() and len(np.unique(values[axis])) == values.size:
            continue
        prefix = axis.removesuffix("x").removesuffix("point")  # the observation's, if there are several
        for key in (*_DATA_GROUPS, "log_likelihood"):
            if name in groups.get(key, ()):
                groups[key] = _listed(groups[key], str(name), is_valid, f"{prefix}site")
    # An annealed run has not had this done yet, nor has a trace in an older format.
    groups["posterior"] = with_plain_constants(groups["posterior"])
    return xr.DataTree.from_dict({"/": trace.to_dataset(), **with_whole_counts(groups)})


def _listed(group: xr.Dataset, name: str, is_valid: np.ndarray, site: str) -> xr.Dataset:
    """Replace one variable's axes of data by the axis `site`, which runs over the valid values."""
    values = group[name]
    if site in values.dims:
        return group
    draw_dims = values.dims[: -is_valid.ndim]
    data_dims = values.dims[-is_valid.ndim :]
    listed = {name: ((*draw_dims, site), values.values[..., is_valid], values.attrs)}
    return group.drop_dims(data_dims).assign(listed).assign_coords({site: np.flatnonzero(is_valid)})
