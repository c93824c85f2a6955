"""Single molecules, smFISH spots and stars."""

from mppkit.models.spots.light import Detector, Light, Spot

__all__ = ["Detector", "Light", "Spot"]
