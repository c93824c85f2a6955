"""The curve of each likely object of a signal on a line, kept so that it can be drawn without the model."""

import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.objects.base import plain_objects
from mppkit.observations import Events, Signal, traits
from mppkit.observations.footprint import Footprint
from mppkit.observations.trial import identity
from mppkit.outputs import Result
from mppkit.outputs.catalogue import CATALOGUE
from mppkit.scene import Scene

if TYPE_CHECKING:
    import xarray as xr

NODES, MOST_COMPONENTS = 161, 1000


def components(scene: Scene, trace: "xr.DataTree", result: Result) -> "xr.Dataset | None":
    """The `value` at some `place`s for each row above 0.5, under the parameters' posterior means.

    None unless the data are one curve to which the objects simply add.
    """
    import xarray as xr

    signal, rows = scene.model.signal, result.tables.get(CATALOGUE)
    if signal is None or rows is None or "fit" not in trace.children or not _adds_curves(signal, scene):
        return None
    typical = scene.with_values(_typical_values(scene, trace))
    shape, part = typical.model.signal.as_python(typical)  # type: ignore[union-attr]
    likely = scene.model.object.record_layout.records(rows[rows["probability"] > 0.5].head(MOST_COMPONENTS))
    curves = [_curve(shape, part, traits.derived(typical, a)) for a in plain_objects(likely)]
    places, values = np.array(curves, float).reshape(len(curves), 2, NODES).swapaxes(0, 1)
    dims, headings = ("component", "node"), scene.data_of(signal).headings
    return xr.Dataset(
        {
            "place": (dims, places),
            "value": (dims, values.astype(np.float32)),
            "centre": (dims[0], likely["x"]),
        },
        attrs={"heading": headings.get("y", headings.get("value", "y"))},
    )


def _adds_curves(signal: Signal, scene: Scene) -> bool:
    if scene.dimensions > 1 or len(scene.datasets) != 1 or not signal.has_bumps(scene):
        return False
    if signal.link_function() is not identity or scene.data_of(signal).exposures is not None:
        return False
    return signal.exposures is None and (
        isinstance(signal.noise, Events) or not _takes_columns(signal, scene)
    )


def _takes_columns(signal: Signal, scene: Scene) -> bool:
    """Its objects' function, that is. The background's may."""
    return (
        not signal.wanted_columns()
        .keys()
        .isdisjoint(inspect.signature(signal.statistic_for(scene)).parameters)
    )


def _typical_values(scene: Scene, trace: "xr.DataTree") -> dict[str, Any]:
    """An angle has no plain mean, so it takes its last draw."""
    values = {}
    for name, prior in scene.priors.items():
        draws = np.asarray(trace["posterior"][name])
        value = draws[0, -1] if getattr(prior, "is_circular", False) else draws.mean(axis=(0, 1))
        values[name] = value if prior.shape else float(value)
    return values


def _curve(shape: Footprint, part: Any, a: Any) -> tuple[np.ndarray, list[float]]:
    """Within its reach and the data, at places that are densest at its centre."""
    reach, spread = shape.reach_of(part, a)[0], shape.spread(part, a, 0)
    if not spread > 0:
        return np.full(NODES, a.x), [0.0] * NODES
    ends = np.clip([a.x - reach, a.x + reach], part.low[0], part.high[0])
    first, last = np.arcsinh((ends - a.x) / spread)
    places = a.x + spread * np.sinh(np.linspace(first, last, NODES))
    return places, [shape.value(part, a, (x, 0.0, 0.0)) for x in places.tolist()]
