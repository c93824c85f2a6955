"""Is this model sampled correctly?"""

from mppkit.diagnostics.check.checker import check_model
from mppkit.diagnostics.check.report import CheckReport, CheckResult

__all__ = ["CheckReport", "CheckResult", "check_model"]
