"""The curve of each likely object of a signal on a line, kept so that it can be drawn without the model."""

import inspect
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.objects.base import plain_objects
from mppkit.observations import Events, Signal, traits
from mppkit.observations.footprint import Footprint
from mppkit.observations.signal_functions import as_python, link_function
from mppkit.observations.trial import identity
from mppkit.outputs import Result
from mppkit.outputs.catalogue import CATALOGUE
from mppkit.scene import Scene

if TYPE_CHECKING:
    import xarray as xr

NODES = 161  # along each curve
MOST_COMPONENTS = 1000


def components(scene: Scene, trace: "xr.DataTree", result: Result) -> "xr.Dataset | None":
    """Give the curve of each row of the catalogue above 0.5, at the parameters' posterior means.

    A curve is a `value` at each `place`. There are none unless the data are one curve to which the objects
    simply add.
    """
    import xarray as xr

    signal = scene.model.signal
    rows = result.tables.get(CATALOGUE)
    if signal is None or rows is None or "fit" not in trace.children or not _adds_curves(signal, scene):
        return None
    typical = scene.with_values(_typical_values(scene, trace))
    assert typical.model.signal is not None
    footprint, arguments = as_python(typical.model.signal, typical)
    likely_rows = rows[rows["probability"] > 0.5].head(MOST_COMPONENTS)
    likely = scene.model.object.record_layout.records(likely_rows)
    places = np.empty((len(likely), NODES))
    values = np.empty((len(likely), NODES), np.float32)
    for k, a in enumerate(plain_objects(likely)):
        places[k], values[k] = _curve(footprint, arguments, traits.derived(typical, a))
    headings = scene.data_of(signal).headings
    return xr.Dataset(
        {
            "place": (("component", "node"), places),
            "value": (("component", "node"), values),
            "centre": ("component", likely["x"]),
        },
        attrs={"heading": headings.get("y", headings.get("value", "y"))},
    )


def _adds_curves(signal: Signal, scene: Scene) -> bool:
    """Whether the predicted mean is a background plus a function of x for each object."""
    if scene.dimensions > 1 or len(scene.datasets) != 1 or not signal.has_bumps(scene):
        return False
    if link_function(signal) is not identity:
        return False
    if signal.exposures is not None or scene.data_of(signal).exposures is not None:
        return False
    return isinstance(signal.noise, Events) or not _objects_read_columns(signal, scene)


def _objects_read_columns(signal: Signal, scene: Scene) -> bool:
    """Whether an object's function takes a column of the data. It does not matter if the background does."""
    arguments = inspect.signature(signal.statistic_for(scene)).parameters
    return any(name in arguments for name in signal.wanted_columns())


def _typical_values(scene: Scene, trace: "xr.DataTree") -> dict[str, float | np.ndarray]:
    """Give each parameter's posterior mean. An angle has no plain mean, so it takes its last draw."""
    values = {}
    for name, prior in scene.priors.items():
        draws = np.asarray(trace["posterior"][name])
        value = draws[0, -1] if getattr(prior, "is_circular", False) else draws.mean(axis=(0, 1))
        values[name] = value if prior.shape else float(value)
    return values


def _curve(footprint: Footprint, arguments: Any, a: SimpleNamespace) -> tuple[np.ndarray, list[float]]:
    """Evaluate one object within its reach and the data, at places that are densest at its centre."""
    reach = footprint.reach_of(arguments, a)[0]
    spread = footprint.spread(arguments, a, 0)
    if not spread > 0:
        return np.full(NODES, a.x), [0.0] * NODES
    ends = np.clip([a.x - reach, a.x + reach], arguments.low[0], arguments.high[0])
    first, last = np.arcsinh((ends - a.x) / spread)
    places = a.x + spread * np.sinh(np.linspace(first, last, NODES))
    return places, [footprint.value(arguments, a, (x, 0.0, 0.0)) for x in places.tolist()]
