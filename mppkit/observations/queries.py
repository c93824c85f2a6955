"""What scenes, batches and samplers ask about any observation. None of it is for subclasses to change."""

from typing import Any

from mppkit.observations.base import Observation
from mppkit.observations.data import Data
from mppkit.observations.events import as_probes
from mppkit.observations.noise import Events
from mppkit.observations.signals import Signal
from mppkit.parts import Part
from mppkit.parts.unknowns import priors_in


def column_names(term: Observation) -> list[str]:
    """Return the names of all the columns that an observation might read from a table."""
    if isinstance(term, Signal):
        return ["x", "y", "z", "value", "error", "exposure", *term.wanted_columns()]
    return list(term.wanted_columns())


def expects_table(term: Observation, dimensions: int | None) -> bool:
    """Return whether the tables in a folder may be meant for an observation, given the model's dimensions."""
    if term.wanted_columns():
        return True
    if not isinstance(term, Signal):
        return False
    return isinstance(term.noise, Events) or term.combine == "nearest" or dimensions == 1


def at_other_points(term: Observation, own: Data, other: Data) -> Data:
    """Return the `other` points, at which it is to predict, with what they need of its `own` data."""
    if isinstance(term, Signal) and isinstance(term.noise, Events):
        return as_probes(own, other)
    return other


def settled_first(term: Observation) -> dict[str, Any]:
    """Return the priors of a signal's noise and background.

    Those parameters are fitted first, so that no objects stand in for them.
    """
    if not isinstance(term, Signal):
        return {}
    if isinstance(term.background, Part):
        return term.noise.parameter_priors() | term.background.parameter_priors()
    return term.noise.parameter_priors() | priors_in(term._unknown.get("background"))
