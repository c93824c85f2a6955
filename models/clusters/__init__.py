"""The hidden centres of a clustered pattern: parents of seedlings, or molecules that are localised often."""

from mppkit.models.clusters.births import BirthAtPoints
from mppkit.models.clusters.cluster import Cluster
from mppkit.models.clusters.offspring import Offspring
from mppkit.models.clusters.redraw import RedrawMarks
from mppkit.models.clusters.sharing import SharedBirth
from mppkit.models.clusters.split import SplitLengthwise

__all__ = ["BirthAtPoints", "Cluster", "Offspring", "RedrawMarks", "SharedBirth", "SplitLengthwise"]
