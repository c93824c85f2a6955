"""Estimating a model's weights from an observed pattern, by maximum pseudolikelihood."""

from mppkit.fitting.result import Fit
from mppkit.fitting.search import fit

__all__ = ["Fit", "fit"]
