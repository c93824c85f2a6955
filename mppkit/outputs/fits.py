"""Each observation's data beside its posterior mean, as the trace holds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, TypeVar

if TYPE_CHECKING:
    import xarray as xr

View = Literal["data", "fit", "residual"]
Labelled = TypeVar("Labelled", "xr.DataArray", "xr.Dataset")

VARIABLES = "mean", "lower", "upper", "residual", "background"


@dataclass(frozen=True, eq=False)
class Fit:
    """One observation's variables, without the prefix that they have if there are several.

    Attributes:
        name: the observation's name.
        observed: its data.
        at_points: the `mean` at the data, its band from `lower` to `upper`, and any `residual` and
            `background`.
        on_grid: the mean and its band between the data, or None.
        components: the curve of each likely object, if the data are one curve to which objects add.
    """

    name: str
    observed: xr.DataArray
    at_points: xr.Dataset
    on_grid: xr.Dataset | None
    components: xr.Dataset | None = None

    @property
    def holds(self) -> str:
        """What the data are: `values`, `events` counted in bins, or a `sample` whose density is fitted."""
        return self.observed.attrs.get("holds", "values")

    @property
    def is_map(self) -> bool:
        """Whether the data lie in a plane or a volume, rather than along a line."""
        return "y" in self.observed.coords

    @property
    def is_among_objects(self) -> bool:
        """Whether the data lie in the same space as the objects."""
        return bool(self.observed.attrs.get("among_objects"))

    @property
    def finest(self) -> xr.Dataset:
        """The mean and its band on the grid if there is one, and otherwise at the data."""
        return self.at_points if self.on_grid is None else self.on_grid


@dataclass(frozen=True, eq=False)
class Fitted:
    """Fits that a run's picture shows, in place of an image. `path` is the file of their data."""

    fits: Sequence[Fit]
    path: Path | None = None

    # What an image would be asked for.
    calibration: ClassVar[None] = None
    valid: ClassVar[None] = None
    shape: ClassVar[tuple[int, ...]] = ()


def fits_in(trace: xr.DataTree) -> list[Fit]:
    """The fit of each observation that has one."""
    if "fit" not in trace.children:
        return []
    fits = []
    components = trace["components"].to_dataset() if "components" in trace.children else None
    for key, observed in trace["observed_data"].to_dataset().data_vars.items():
        name = str(key).removesuffix("_data")
        prefix = f"{name}_" if f"{name}_mean" in trace["fit"] else ""
        at_points = _variables(trace, "fit", prefix)
        if at_points is not None:
            on_grid = _variables(trace, "grid", prefix)
            fits.append(Fit(name, _unprefixed(observed, prefix), at_points, on_grid, components))
    return fits


def _variables(trace: xr.DataTree, group: str, prefix: str) -> xr.Dataset | None:
    """One observation's variables in a group, or None if it has none there."""
    if group not in trace.children or f"{prefix}mean" not in trace[group]:
        return None
    dataset = trace[group].to_dataset()
    plain_names = {prefix + name: name for name in VARIABLES if prefix + name in dataset}
    return _unprefixed(dataset[list(plain_names)].rename(plain_names), prefix)


def _unprefixed(values: Labelled, prefix: str) -> Labelled:
    """Take the prefix from the names of the dimensions and coordinates."""
    if not prefix:
        return values
    return values.rename({name: str(name).removeprefix(prefix) for name in {*values.dims, *values.coords}})
