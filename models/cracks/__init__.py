"""Networks of dark or bright lines with a width: cracks, vessels, roads and fibres."""

from mppkit.models.cracks.outputs import Network, Strokes, Widths
from mppkit.models.cracks.terms import LineWidth, NetworkEnds

__all__ = ["LineWidth", "Network", "NetworkEnds", "Strokes", "Widths"]
