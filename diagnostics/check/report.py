"""What a check finds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Status = Literal["ok", "fault", "note", "skipped"]


class CheckResult(NamedTuple):
    """The outcome of one test on one part, such as `term 'overlap'`, or on the `model`."""

    part: str
    test: str
    status: Status
    message: str


@dataclass(frozen=True, repr=False)
class CheckReport:
    """Every finding, in the order of the tests. It is true if none is a fault, and prints as a table."""

    findings: tuple[CheckResult, ...]

    @property
    def faults(self) -> list[CheckResult]:
        return [finding for finding in self.findings if finding.status == "fault"]

    @property
    def guilty(self) -> list[str]:
        """The parts at fault."""
        return list(dict.fromkeys(finding.part for finding in self.faults))

    @property
    def passed(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        return self.passed

    @property
    def verdict(self) -> str:
        if self.faults:
            return f"FAILED: at fault {'is' if len(self.guilty) == 1 else 'are'} {', '.join(self.guilty)}."
        ran, skipped = (sum(f.status == status for f in self.findings) for status in ("ok", "skipped"))
        if not ran:
            return "Nothing was tested: no test applies to this model."
        return f"Passed {ran} tests" + f"; {skipped} did not apply" * bool(skipped) + "."

    def __repr__(self) -> str:
        part, test = (max(len(finding[k]) for finding in self.findings) for k in (0, 1))
        rows = [
            f"{'FAULT' if f.status == 'fault' else f.status:7} {f.part:{part}}  {f.test:{test}}  {f.message}"
            for f in self.findings
        ]
        return "\n".join([*rows, "", self.verdict])
