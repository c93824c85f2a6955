"""Is this model sampled correctly?"""

from mppkit.diagnostics.check.checker import check_model
from mppkit.diagnostics.check.report import CheckReport, Finding

__all__ = ["CheckReport", "Finding", "check_model"]
