"""Goodness of fit: summary functions of a pattern, their envelopes under a model, and residuals."""
