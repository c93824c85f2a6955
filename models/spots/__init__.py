"""Single molecules, smFISH spots and stars."""

from mppkit.models.spots.light import Detector, Light
from mppkit.models.spots.spot import Fluxes, Spot

__all__ = ["Detector", "Fluxes", "Light", "Spot"]
