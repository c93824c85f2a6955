"""Fitting a model's weights and settings to labelled images."""

from mppkit.tuning.search import Tuning, tune

__all__ = ["Tuning", "tune"]
