"""What a run found, the steps that derive more from it, and the files that show it."""

from mppkit.outputs.base import Output
from mppkit.outputs.cells import CellCounts
from mppkit.outputs.result import Feature, Geometry, Result

__all__ = ["CellCounts", "Feature", "Geometry", "Output", "Result"]
