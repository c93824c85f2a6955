"""Single molecules, smFISH spots and stars."""

from mppkit.models.spots.light import Detector, Fluxes, Light, Spot

__all__ = ["Detector", "Fluxes", "Light", "Spot"]
