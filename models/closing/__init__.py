"""Closed contours among segments."""
