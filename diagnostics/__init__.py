"""Whether a run can be trusted, and what it says. Importing this loads no heavy library."""

from mppkit.diagnostics.animating import animation
from mppkit.diagnostics.check import CheckReport, check_model
from mppkit.diagnostics.findings import Verdict
from mppkit.diagnostics.fit_plots import plot_fit, plot_parameter
from mppkit.diagnostics.html_report import report
from mppkit.diagnostics.plots import (
    plot_acceptance,
    plot_cooling,
    plot_count,
    plot_energy,
    plot_probability,
    plot_rank,
    plot_support,
    plot_swaps,
    plot_trace,
)
from mppkit.diagnostics.summaries import count_distribution, probability_map, support
from mppkit.diagnostics.verdict import diagnose

__all__ = [
    "CheckReport",
    "Verdict",
    "animation",
    "check_model",
    "count_distribution",
    "diagnose",
    "plot_acceptance",
    "plot_cooling",
    "plot_count",
    "plot_energy",
    "plot_fit",
    "plot_parameter",
    "plot_probability",
    "plot_rank",
    "plot_support",
    "plot_swaps",
    "plot_trace",
    "probability_map",
    "report",
    "support",
]
