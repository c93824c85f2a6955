"""Updating a chain's parameters between its sweeps."""
