"""The hidden centres of a clustered pattern: parents of seedlings, or molecules that are localised often."""

from mppkit.models.clusters.births import BirthAtPoints
from mppkit.models.clusters.thomas import Cluster, Offspring

__all__ = ["BirthAtPoints", "Cluster", "Offspring"]
