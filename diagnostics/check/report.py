"""What a check finds."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

Status = Literal["ok", "fault", "note", "skipped"]

Outcome = tuple[Status, str]
"""A test's status and its message."""


class CheckResult(NamedTuple):
    """The outcome of one test on one part.

    Attributes:
        part: what was tested, such as `term 'overlap'`, or `model` for the whole.
        test: the name of the test, such as `reach` or `balance`.
        status: `ok`, `fault`, `skipped`, or `note` for something to know that is no fault.
        message: what was found and, for a fault, what to change.
    """

    part: str
    test: str
    status: Status
    message: str


@dataclass(frozen=True, repr=False)
class CheckReport:
    """What `check_model` found. It prints as a table, and is true if no finding is a fault.

    Attributes:
        findings: each `CheckResult`, in the order of the tests.
    """

    findings: tuple[CheckResult, ...]

    @property
    def faults(self) -> list[CheckResult]:
        """The findings that are faults."""
        return [finding for finding in self.findings if finding.status == "fault"]

    @property
    def guilty(self) -> list[str]:
        """The parts at fault."""
        return list(dict.fromkeys(finding.part for finding in self.faults))

    @property
    def passed(self) -> bool:
        """Whether no finding is a fault."""
        return not self.faults

    def __bool__(self) -> bool:
        return self.passed

    @property
    def verdict(self) -> str:
        """The conclusion in one sentence."""
        if self.faults:
            verb = "is" if len(self.guilty) == 1 else "are"
            return f"FAILED: at fault {verb} {', '.join(self.guilty)}."
        counts = Counter(finding.status for finding in self.findings)
        if not counts["ok"]:
            return "Nothing was tested: no test applies to this model."
        if counts["skipped"]:
            return f"Passed {counts['ok']} tests; {counts['skipped']} did not apply."
        return f"Passed {counts['ok']} tests."

    def __repr__(self) -> str:
        part_width = max(len(finding.part) for finding in self.findings)
        test_width = max(len(finding.test) for finding in self.findings)
        rows = []
        for part, test, status, message in self.findings:
            shown = "FAULT" if status == "fault" else status
            rows.append(f"{shown:7} {part:{part_width}}  {test:{test_width}}  {message}")
        return "\n".join([*rows, "", self.verdict])
