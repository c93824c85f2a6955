"""What a diagnosis consists of, and how it reads."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from mppkit.common.convergence import Mixing
from mppkit.parts import Remark

if TYPE_CHECKING:
    import pandas as pd

DISTRUST = "do not trust this run."
Rows = list[tuple[str, ...]]


@dataclass(frozen=True)
class Finding:
    """One check. `problem` and `advice` are empty if it is `ok`. A `note` does not count against the run.

    It is `about` the search, or about whether the model suits the data.
    """

    name: str
    measured: str
    status: Literal["ok", "note", "FAIL"] = "ok"
    problem: str = ""
    advice: str = ""
    about: Literal["search", "model"] = "search"

    @classmethod
    def of(cls, remark: Remark) -> "Finding":
        finding = cls(remark.name, remark.measured, about="model" if remark.about == "model" else "search")
        raised = finding.failing_if if remark.fails else finding.noting_if
        return raised(remark.problem, remark.problem, remark.advice)

    def failing_if(self, condition: object, problem: str, advice: str) -> "Finding":
        """The first reason to fail is the one that stays."""
        if not condition or self.status == "FAIL":
            return self
        return replace(self, status="FAIL", problem=problem, advice=advice)

    def noting_if(self, condition: object, problem: str, advice: str) -> "Finding":
        if not condition or self.status != "ok":
            return self
        return replace(self, status="note", problem=problem, advice=advice)

    def __str__(self) -> str:
        return f"{self.problem[:1].upper()}{self.problem[1:]}: {self.advice}."


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether a run can be trusted. It prints as tables followed by what to change.

    Attributes:
        findings: every check, causes before their symptoms.
        evidence: in a few words, what speaks for the run.
        variables: R-hat and ESS by name, for a run that samples.
        chains: where each chain ended, as columns, for a run that cools.
        caveats: sentences on what could not be judged.
    """

    findings: Sequence[Finding]
    evidence: str = ""
    variables: Mapping[str, Mixing] = field(default_factory=dict)
    chains: Mapping[str, Sequence[float]] = field(default_factory=dict)
    caveats: Sequence[str] = ()

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "FAIL"]

    @property
    def notes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "note"]

    @property
    def trusted(self) -> bool:
        return not self.problems

    @property
    def line(self) -> str:
        """The verdict in one line: on the search, and on the model if its parts judge that."""
        return " ".join([self._judgement(), *self.caveats])

    def _judgement(self) -> str:
        search, model = self._foremost
        if not any(finding.about == "model" for finding in self.findings):
            return f"Verdict: {DISTRUST} {search}" if search else f"Verdict: converged ({self.evidence})."
        suits = "The model suits the data."
        if model:
            suits = f"The model {'does' if model.status == 'FAIL' else 'may'} not suit the data. {model}"
        if self.trusted:
            return f"Verdict: converged ({self.evidence}). {suits}"
        if search and model and model.status == "FAIL":  # more effort would not mend it
            return f"Verdict: {DISTRUST} {suits} Nor did the search settle."
        finished = f"The search did not finish. {search}" if search else "The search finished."
        return f"Verdict: {DISTRUST} {finished} {suits}"

    @property
    def _foremost(self) -> tuple[Finding | None, Finding | None]:
        """The first thing to change about the search, and about the model."""
        return (
            next((finding for finding in self.problems if finding.about == "search"), None),
            next((finding for finding in self.problems + self.notes if finding.about == "model"), None),
        )

    @property
    def table(self) -> "pd.DataFrame":
        """`variables` or `chains`, whichever the run has."""
        import pandas as pd

        if self.variables:
            return pd.DataFrame(self.variables.values(), pd.Index(self.variables, name="variable"))
        return pd.DataFrame(self.chains).rename_axis("chain")

    def tables(self) -> list[Rows]:
        """The numbers and then the checks as text, each under its header."""
        numbers: Rows = [("chain", *self.chains)] + [
            (str(chain), *(_number(value, ".6g") for value in row))
            for chain, row in enumerate(zip(*self.chains.values(), strict=True))
        ]
        if self.variables:
            styles = ".5g", ".3g", ".3f", ".0f", ".0f"
            numbers = [("variable", *Mixing._fields)]
            numbers += [(name, *map(_number, row, styles)) for name, row in self.variables.items()]
        checks: Rows = [("check", "status", "measured")]
        checks += [(finding.name, finding.status, finding.measured) for finding in self.findings]
        return [numbers, checks]

    def remarks(self) -> list[str]:
        """What there is to say beyond `line`."""
        problems, notes = ([f for f in own if str(f) not in self.line] for own in (self.problems, self.notes))
        return [*map(str, problems), *(f"Note: {n.problem}: {n.advice}." for n in notes)]

    def __repr__(self) -> str:
        numbers, checks = self.tables()
        return "\n".join(
            [*_aligned(numbers, ">"), "", *_aligned(checks, "<"), "", self.line, *self.remarks()]
        )

    def _repr_html_(self) -> str:
        said = "".join(f"<p>{html.escape(remark)}</p>" for remark in self.remarks())
        return (
            f"<p><b>{html.escape(self.line)}</b></p>{said}{self.table.to_html(float_format='{:.4g}'.format)}"
        )


def _number(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)


def _aligned(rows: Rows, side: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    styles = [f"{side if k else '<'}{width}" for k, width in enumerate(widths)]
    return ["  ".join(map(format, row, styles)).rstrip() for row in rows]
