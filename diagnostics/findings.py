"""The verdict on a run, and how it is printed."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from mppkit.common.convergence import Mixing
from mppkit.common.pages import Table
from mppkit.parts import Remark

if TYPE_CHECKING:
    import pandas as pd

DISTRUST = "do not trust this run."
MIXING_FORMATS = ".5g", ".3g", ".3f", ".0f", ".0f"  # one for each field of `Mixing`


def search_check(name: str, measured: str) -> Remark:
    """A check on the search, as yet without a problem."""
    return Remark(name, measured, about="search")


def is_probe(name: str) -> bool:
    """Whether this variable of a verdict is a probe, such as `probe[3]`."""
    return name.startswith("probe[")


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether a run can be trusted, as `diagnose` returns it.

    Printed, it gives the verdict and what to change, and then tables of the checks and the variables.

    Attributes:
        findings: every check, as a `Remark`. Causes come before their symptoms.
        evidence: what speaks for the run, in a few words.
        variables: for a run that samples, the mean, sd, R-hat and ESS of each variable, by name.
        chains: for a run that cools, where each chain ended, as columns.
        caveats: sentences on what could not be judged.

    Example:
        ```python
        verdict = diagnostics.diagnose(run)
        if not verdict.trusted:
            for finding in verdict.problems:
                print(finding.name, finding.measured, finding.advice)
        ```
    """

    findings: Sequence[Remark]
    evidence: str = ""
    variables: Mapping[str, Mixing] = field(default_factory=dict)
    chains: Mapping[str, Sequence[float]] = field(default_factory=dict)
    caveats: Sequence[str] = ()

    @property
    def problems(self) -> list[Remark]:
        """The checks that failed."""
        return [finding for finding in self.findings if finding.status == "FAIL"]

    @property
    def notes(self) -> list[Remark]:
        """The checks that found something worth knowing, which does not count against the run."""
        return [finding for finding in self.findings if finding.status == "note"]

    @property
    def trusted(self) -> bool:
        """True if no check failed."""
        return not self.problems

    @property
    def line(self) -> str:
        """The verdict in one line: on the search, and on the model if its parts judge that."""
        return " ".join([self._judgement(), *self.caveats])

    def _judgement(self) -> str:
        on_search = _first_about("search", self.problems)
        on_model = _first_about("model", self.problems + self.notes)
        converged = f"Verdict: converged ({self.evidence})."
        if not any(finding.about == "model" for finding in self.findings):
            return f"Verdict: {DISTRUST} {on_search}" if on_search else converged

        if on_model is None:
            suits = "The model suits the data."
        elif on_model.fails:
            suits = f"The model does not suit the data. {on_model}"
        else:
            suits = f"The model may not suit the data. {on_model}"
        if self.trusted:
            return f"{converged} {suits}"
        if on_search is None:
            return f"Verdict: {DISTRUST} The search finished. {suits}"
        if on_model and on_model.fails:  # more effort would not help, so the model comes first
            return f"Verdict: {DISTRUST} {suits} Nor did the search settle."
        return f"Verdict: {DISTRUST} The search did not finish. {on_search} {suits}"

    @property
    def table(self) -> "pd.DataFrame":
        """`variables` or `chains`, whichever the run has, as a DataFrame. Each probe has its own row."""
        import pandas as pd

        if self.variables:
            return pd.DataFrame(self.variables.values(), pd.Index(self.variables, name="variable"))
        return pd.DataFrame(self.chains).rename_axis("chain")

    def tables(self) -> list[Table]:
        """The checks, and then the variables or the chains, as they are printed."""
        rows = [(finding.name, finding.status, finding.measured) for finding in self.findings]
        statuses = [finding.status for finding in self.findings]
        checks = Table(("check", "status", "measured"), rows, numeric=False, statuses=statuses)
        if self.variables:
            return [checks, _variables_table(self.variables)]
        if self.chains:
            return [checks, _chains_table(self.chains)]
        return [checks]

    def remarks(self) -> list[str]:
        """A sentence for each problem and each note that `line` leaves out."""
        line = self.line
        problems = [str(problem) for problem in self.problems if str(problem) not in line]
        notes = [f"Note: {note.problem}: {note.advice}." for note in self.notes if str(note) not in line]
        return problems + notes

    def __repr__(self) -> str:
        sentences = "\n".join([self.line, *self.remarks()])
        return "\n\n".join([sentences, *map(str, self.tables())])

    def _repr_html_(self) -> str:
        remarks = "".join(f"<p>{html.escape(remark)}</p>" for remark in self.remarks())
        tables = "".join(f"<pre>{html.escape(str(table))}</pre>" for table in self.tables())
        return f"<p><b>{html.escape(self.line)}</b></p>{remarks}{tables}"


def _first_about(subject: str, findings: Sequence[Remark]) -> Remark | None:
    return next((finding for finding in findings if finding.about == subject), None)


def _variables_table(variables: Mapping[str, Mixing]) -> Table:
    """A row for each variable, and one for all the probes together."""
    shown = {name: row for name, row in variables.items() if not is_probe(name)}
    probes = [row for name, row in variables.items() if is_probe(name)]
    if probes:
        shown[f"worst of {len(probes)} probes"] = Mixing(
            mean=math.nan,
            sd=math.nan,
            r_hat=np.fmax.reduce([probe.r_hat for probe in probes]),
            ess_bulk=np.fmin.reduce([probe.ess_bulk for probe in probes]),
            ess_tail=np.fmin.reduce([probe.ess_tail for probe in probes]),
        )
    rows = [(name, *map(_number, row, MIXING_FORMATS)) for name, row in shown.items()]
    return Table(("variable", *Mixing._fields), rows)


def _chains_table(chains: Mapping[str, Sequence[float]]) -> Table:
    rows = []
    for chain, values in enumerate(zip(*chains.values(), strict=True)):
        rows.append([str(chain), *(_number(value, ".6g") for value in values)])
    return Table(("chain", *chains), rows)


def _number(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)
