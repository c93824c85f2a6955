"""Whether a run can be trusted, and what it says. Importing this loads no heavy library."""

from mppkit.diagnostics.findings import Finding, Verdict
from mppkit.diagnostics.verdict import diagnose

__all__ = ["Finding", "Verdict", "diagnose"]
