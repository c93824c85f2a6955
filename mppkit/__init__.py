"""Marked point processes: models, exact samplers and traces."""
