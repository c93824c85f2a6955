"""Can this run be trusted?"""

import dataclasses

import numpy as np

import mppkit as mpp
from mppkit.common.convergence import mixing
from mppkit.diagnostics import cooled, reading, sampled
from mppkit.diagnostics.findings import Finding, Verdict
from mppkit.diagnostics.inferred import caveats


def diagnose(source: reading.Source) -> Verdict:
    """Judge a run, or the folder of one, from its trace alone. It imports nothing heavy."""
    run = reading.as_run(source)
    invalid = run.trace.attrs["n_invalid"]
    finite = all(np.isfinite(values).all() for values in reading.scalars(run).values())
    finished = Finding("finished", "yes" if run.complete else "no").failing_if(
        not run.complete, "it was interrupted", "finish it with `mppkit resume`"
    )
    numbers = (
        Finding("numbers", f"{invalid} proposals refused for NaN" if finite else "not all finite")
        .failing_if(not finite, "the trace holds NaN or infinity", "find the term with `mppkit check`")
        .noting_if(invalid, "a term or kernel gave NaN or an infinite gain", "find it with `mppkit check`")
    )
    if not finite:
        return Verdict([finished, numbers])
    verdict = _judged(run)
    checks = [Finding.of(remark) for remark in run.remarks if remark.about != "choice"]
    findings = [finished, numbers, *verdict.findings, *checks]
    return dataclasses.replace(
        verdict, findings=findings, caveats=[] if reading.cools(run) else [*caveats(run)]
    )


def _judged(run: mpp.Run) -> Verdict:
    if reading.cools(run):
        return cooled.judge(run)
    counted = [remark for remark in run.remarks if remark.name in ("frames", "tiles")]
    if not counted or run.trace["posterior"].sizes["draw"] < sampled.FEWEST_DRAWS:
        return sampled.judge(run)
    # Each frame or tile has been judged by itself, which says more than their sums could.
    variables = {name: mixing(values) for name, values in reading.scalars(run).items()}
    return Verdict([], counted[0].measured, variables)
