"""Boundaries in photographs: the terms of the `contours` model."""

from mppkit.models.photos.retracing import Retracing
from mppkit.models.photos.terms import Boundaries, Probability

__all__ = ["Boundaries", "Probability", "Retracing"]
