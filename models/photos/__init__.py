"""Boundaries in photographs: the data terms of the `contours` model."""

from mppkit.models.photos.terms import Boundaries, Probability

__all__ = ["Boundaries", "Probability"]
