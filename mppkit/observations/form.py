"""How a signal meets its data: which points are held, and which compiled pieces score them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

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
from mppkit.observations.significance import faintness, no_cost
from mppkit.observations.smooth import Smooth
from mppkit.observations.sums import no_integral, sum_entry
from mppkit.observations.territories import RULES
from mppkit.observations.trial import Scoring, identity, scoring
from mppkit.observations.whitening import whitened_scoring
from mppkit.parts import SceneView
from mppkit.space.maps import map_values

SPREADS_PER_CELL = 4
Integration = Literal["none", "by object", "by stretch", "on nodes"]


@dataclass(frozen=True)
class Form:
    """
    Attributes:
        data: the points that are held: the data's, and any nodes over which a rate is integrated.
        own_points: which of those are the data's.
        cell_side: by which scattered points are sorted into strips.
        is_rate: whether the background and the objects are a rate of events as they are.
        has_least_snr: whether an object pays for standing out too little from the noise.
    """

    data: Data
    own_points: Any
    exposures: np.ndarray | None
    cell_side: float
    integration: Integration
    link: Callable
    scoring: Scoring
    background_scoring: Scoring
    is_rate: bool
    has_least_snr: bool

    @classmethod
    def of(cls, signal: Any, scene: SceneView) -> "Form":
        data, spread, link = scene.data_of(signal), signal.typical_spread(scene), signal.link_function()
        integration, noise = _integration(signal, scene), signal.noise
        own_points: Any = slice(None)
        log_density, exposures = noise.log_density, data.exposures
        if integration == "on nodes":
            data, own_points = events.with_nodes(data, spread)
            log_density, exposures = events.log_density_with_nodes, data.exposures
            if signal.exposures is not None:
                exposures = exposures * map_values(signal.exposures, data.bounds, data.places(), "exposures")
        if isinstance(noise, CorrelatedNoise):
            scores = whitened_scoring(is_light=True), whitened_scoring(is_light=False)
        elif isinstance(noise, DriftingNoise):
            scores = DRIFT_SCORING, DRIFT_SCORING
        else:
            has_errors = data.errors is not None
            plain = scoring(log_density, noise.log_survival, link, has_errors, exposures is not None)
            scores = plain, plain
        is_rate = integration != "none" and link is identity
        cell_side = SPREADS_PER_CELL * spread
        has_least_snr = isinstance(noise, CorrelatedNoise | DriftingNoise) and noise.least_snr > 0
        return cls(data, own_points, exposures, cell_side, integration, link, *scores, is_rate, has_least_snr)

    @property
    def layout(self) -> Layout:
        return layout_of(self.data)

    @property
    def is_transformed(self) -> bool:
        return self.exposures is not None or self.link is not identity

    @property
    def needs_coverage(self) -> bool:
        return self.integration == "by object" and self.data.coverage is not None

    def entry(
        self, shape: Footprint, combine: str, separable: bool, in_box: Callable | None = None
    ) -> Callable:
        """`in_box(part, a)` replaces the quadrature of an object's events over the data's box."""
        if combine != "sum":
            expected = no_events
            if self.integration == "by stretch":
                expected = events.stretch_by_stretch(shape, self.link, combine == "nearest")
            return owner_entry(shape, self.scoring, self.layout, RULES[combine], expected)
        dimensions, integral = len(self.data.axes), no_integral
        if self.integration == "by object":
            integral = in_box or events.object_by_object(shape, dimensions, separable and dimensions > 1)
        if self.needs_coverage:
            integral = within_coverage(integral, shape, dimensions)
        cost = no_cost
        if self.has_least_snr and self.scoring is DRIFT_SCORING:
            cost = faintness_on_drift(shape, self.layout)
        elif self.has_least_snr:
            cost = faintness(shape, self.layout, dimensions)
        return sum_entry(shape, self.scoring, self.layout, dimensions, separable, integral, cost)


def _integration(signal: Any, scene: SceneView) -> Integration:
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
    is_plain_sum = signal.has_bumps(scene) and signal.link_function() is identity and has_known_integral
    # Only nodes can show that a rate stays above zero between the events.
    return "by object" if is_plain_sum and not signal.can_be_negative(scene) else "on nodes"
