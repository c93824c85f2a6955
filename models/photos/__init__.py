"""Boundaries in photographs: the data terms of the `contours` model."""
