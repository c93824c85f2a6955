"""How a signal meets its data: which points are held, and which compiled pieces score them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mppkit.observations import events
from mppkit.observations.backgrounds import Background
from mppkit.observations.correlated import CorrelatedNoise
from mppkit.observations.coverage import within_coverage
from mppkit.observations.data import Data
from mppkit.observations.drift import DriftingNoise
from mppkit.observations.drift.scoring import SCORING as DRIFT_SCORING
from mppkit.observations.drift.significance import faintness as faintness_on_drift
from mppkit.observations.footprint import Footprint
from mppkit.observations.layouts import Layout, layout_of
from mppkit.observations.noise import Events
from mppkit.observations.owners import no_events, owner_entry
from mppkit.observations.signal_functions import link_function
from mppkit.observations.signal_traits import can_be_negative, typical_spread
from mppkit.observations.significance import faintness, no_cost
from mppkit.observations.smooth import Smooth
from mppkit.observations.sums import no_integral, sum_entry
from mppkit.observations.territories import RULES
from mppkit.observations.trial import Scoring, identity, scoring
from mppkit.observations.view import SignalView
from mppkit.observations.whitening import whitened_scoring
from mppkit.parts import SceneView
from mppkit.space.maps import map_values

SPREADS_PER_CELL = 4
Integration = Literal["none", "by object", "by stretch", "on nodes"]


@dataclass(frozen=True)
class Form:
    """The choices from which a signal's compiled entry is put together.

    Attributes:
        data: the points that are held: the data points, and any nodes over which a rate is integrated.
        own_points: an index that picks the data points out of those.
        exposures: the factor that multiplies the mean at each point. A node's includes its cell's size.
        cell_side: the length by which scattered points are sorted into strips.
        integration: how the rate of events is integrated, or "none" for other data.
        link: the compiled function from background plus objects to the mean.
        scoring: the compiled functions that score a change of the objects.
        background_scoring: the compiled functions that score a change of the background.
        is_rate: whether background plus objects is a rate of events, with no link between.
        has_least_snr: whether an object pays for standing out too little from the noise.
    """

    data: Data
    own_points: slice | np.ndarray
    exposures: np.ndarray | None
    cell_side: float
    integration: Integration
    link: Callable
    scoring: Scoring
    background_scoring: Scoring
    is_rate: bool
    has_least_snr: bool

    @classmethod
    def of(cls, signal: SignalView, scene: SceneView) -> "Form":
        data = scene.data_of(signal)
        noise = signal.noise
        spread = typical_spread(signal, scene)
        link = link_function(signal)
        integration = _integration(signal, scene)

        own_points: slice | np.ndarray = slice(None)
        log_density = noise.log_density
        exposures = data.exposures
        if integration == "on nodes":
            data, own_points = events.with_nodes(data, spread)
            log_density = events.log_density_with_nodes
            exposures = data.exposures
            if signal.exposures is not None:
                exposures = exposures * map_values(signal.exposures, data.bounds, data.places(), "exposures")

        if isinstance(noise, CorrelatedNoise):
            of_objects = whitened_scoring(is_light=True)
            of_background = whitened_scoring(is_light=False)
        elif isinstance(noise, DriftingNoise):
            of_objects = of_background = DRIFT_SCORING
        else:
            has_errors = data.errors is not None
            has_exposures = exposures is not None
            of_objects = of_background = scoring(
                log_density, noise.log_survival, link, has_errors, has_exposures
            )
        return cls(
            data=data,
            own_points=own_points,
            exposures=exposures,
            cell_side=SPREADS_PER_CELL * spread,
            integration=integration,
            link=link,
            scoring=of_objects,
            background_scoring=of_background,
            is_rate=integration != "none" and link is identity,
            has_least_snr=isinstance(noise, CorrelatedNoise | DriftingNoise) and noise.least_snr > 0,
        )

    @property
    def layout(self) -> Layout:
        return layout_of(self.data)

    @property
    def is_transformed(self) -> bool:
        """Whether a link or an exposure stands between background plus objects and the mean."""
        return self.exposures is not None or self.link is not identity

    @property
    def needs_coverage(self) -> bool:
        """Whether each object's rate is integrated over a window that is no box."""
        return self.integration == "by object" and self.data.coverage is not None

    def entry(
        self, footprint: Footprint, combine: str, separable: bool, in_box: Callable | None = None
    ) -> Callable:
        """Return the entry. `in_box(part, a)` replaces the quadrature of an object's events."""
        if combine != "sum":
            expected = no_events
            if self.integration == "by stretch":
                expected = events.stretch_by_stretch(footprint, self.link, combine == "nearest")
            return owner_entry(footprint, self.scoring, self.layout, RULES[combine], expected)
        dimensions = len(self.data.axes)
        integral = no_integral
        if self.integration == "by object":
            integral = in_box or events.object_by_object(footprint, dimensions, separable and dimensions > 1)
        if self.needs_coverage:
            integral = within_coverage(integral, footprint, dimensions)
        cost = no_cost
        if self.has_least_snr and self.scoring is DRIFT_SCORING:
            cost = faintness_on_drift(footprint, self.layout)
        elif self.has_least_snr:
            cost = faintness(footprint, self.layout, dimensions)
        return sum_entry(footprint, self.scoring, self.layout, dimensions, separable, integral, cost)


def _integration(signal: SignalView, scene: SceneView) -> Integration:
    """Choose the quickest way to integrate the rate of events that is valid for this signal."""
    if not isinstance(signal.noise, Events):
        return "none"
    if signal.exposures is not None:
        return "on nodes"
    background = signal.background
    is_box = scene.data_of(signal).coverage is None
    if not is_box and not (isinstance(background, float) and signal.combine == "sum"):
        return "on nodes"
    if signal.combine in ("nearest", "previous"):
        return "by stretch" if scene.dimensions == 1 and isinstance(background, float) else "on nodes"
    has_known_integral = isinstance(background, Smooth) or not isinstance(background, Background)
    is_plain_sum = signal.has_bumps(scene) and link_function(signal) is identity and has_known_integral
    # Only nodes can show that a rate stays above zero between the events.
    return "by object" if is_plain_sum and not can_be_negative(signal, scene) else "on nodes"
