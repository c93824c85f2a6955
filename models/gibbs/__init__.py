"""The classic Gibbs point processes of spatial statistics."""

from mppkit.models.gibbs.area import AreaInteraction
from mppkit.models.gibbs.higher_order import Geyer, Triplets
from mppkit.models.gibbs.multitype import MultitypeStrauss
from mppkit.models.gibbs.pairwise import DiggleGratton, Hardcore, Softcore, Strauss
from mppkit.models.gibbs.trends import ImageTrend, Trend

__all__ = [
    "AreaInteraction",
    "DiggleGratton",
    "Geyer",
    "Hardcore",
    "ImageTrend",
    "MultitypeStrauss",
    "Softcore",
    "Strauss",
    "Trend",
    "Triplets",
]
