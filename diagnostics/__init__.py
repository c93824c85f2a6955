"""Convergence verdicts, plots, the report and the model checker."""
