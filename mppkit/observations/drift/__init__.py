"""Noise on a curve whose baseline drifts. The baseline is integrated out by a Kalman filter."""

from mppkit.observations.drift.noise import DriftingNoise

__all__ = ["DriftingNoise"]
