"""Choosing the compiled entry and the running state by which a chain evaluates a signal."""

from collections.abc import Callable

from mppkit.engine.entries import Binding
from mppkit.observations import events
from mppkit.observations.correlated import CorrelatedNoise
from mppkit.observations.correlated_state import CorrelatedState
from mppkit.observations.drift import DriftingNoise
from mppkit.observations.drift_state import DriftState
from mppkit.observations.event_state import CoveredState
from mppkit.observations.footprint import typical_arguments
from mppkit.observations.form import Form
from mppkit.observations.polynomial import Polynomial
from mppkit.observations.polynomial_state import PolynomialState, integrated
from mppkit.observations.signal_functions import event_columns, footprint_of, functions_of
from mppkit.observations.signal_state import SignalState
from mppkit.observations.signal_traits import is_separable
from mppkit.observations.view import SignalView
from mppkit.parts import SceneView


def binding_of(signal: SignalView, scene: SceneView) -> Binding:
    """Return all that a chain knows of a signal: its entry, its functions and the class of its state."""
    form = Form.of(signal, scene)
    footprint = footprint_of(signal, scene)
    entry = form.entry(footprint, signal.combine, is_separable(signal, scene), _own_integral(signal, scene))
    state: type[SignalState] = SignalState
    if form.needs_coverage:
        state = CoveredState
    elif isinstance(signal.background, Polynomial):
        entry = integrated(entry)
        state = PolynomialState
    elif isinstance(signal.noise, DriftingNoise):
        state = DriftState
    elif isinstance(signal.noise, CorrelatedNoise):
        state = CorrelatedState
    return Binding(entry, functions_of(signal, scene), "none", state=state)


def _own_integral(signal: SignalView, scene: SceneView) -> Callable | None:
    """Return the signal's formula for an object's events in the data's box, if it has one."""
    if signal.own_integral is None:
        return None
    arguments_of = typical_arguments(signal.statistic_for(scene), event_columns(signal))
    return events.as_declared(signal.own_integral, arguments_of, len(scene.data_of(signal).axes))
