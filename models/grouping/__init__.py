"""Contour grouping by information-based clustering (Iclust)."""
