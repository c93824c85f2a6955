"""Can this run be trusted?"""

import dataclasses

import numpy as np

import mppkit as mpp
from mppkit.common.convergence import mixing
from mppkit.diagnostics import cooled, reading, sampled
from mppkit.diagnostics.findings import Verdict, search_check
from mppkit.diagnostics.inferred import caveats


def diagnose(source: reading.Source) -> Verdict:
    """Judge whether a run can be trusted, and say what to change if not.

    It reads only the trace, so it runs none of the model's code.

    Args:
        source: a run, or the folder that it was saved in.

    Returns:
        The verdict, with every check that was made.

    Example:
        ```python
        verdict = diagnostics.diagnose(mpp.sample("strauss", seed=1))
        print(verdict.line)
        assert verdict.trusted
        ```
    """
    run = reading.as_run(source)
    finished = search_check("finished", "yes" if run.complete else "no").doubting(
        not run.complete, "it was interrupted", "finish it with `mppkit resume`", fails=True
    )
    numbers = _numbers(run)
    if numbers.fails:
        return Verdict([finished, numbers])
    verdict = _judged(run)
    from_parts = [remark for remark in run.remarks if remark.about != "choice"]
    return dataclasses.replace(
        verdict,
        findings=[finished, numbers, *verdict.findings, *from_parts],
        caveats=[] if reading.cools(run) else list(caveats(run)),
    )


def _numbers(run: mpp.Run) -> mpp.Remark:
    """Check for NaN and infinity, in the trace and among the proposals."""
    if not all(np.isfinite(values).all() for values in reading.scalars(run).values()):
        return search_check("numbers", "not all finite").doubting(
            True, "the trace holds NaN or infinity", "find the term with `mppkit check`", fails=True
        )
    refused = run.trace.attrs["n_invalid"]
    return search_check("numbers", f"{refused} proposals refused for NaN").doubting(
        refused, "a term or kernel gave NaN or an infinite gain", "find it with `mppkit check`"
    )


def _judged(run: mpp.Run) -> Verdict:
    """The checks that depend on the kind of run."""
    if reading.cools(run):
        return cooled.judge(run)
    on_pieces = [remark for remark in run.remarks if remark.name in ("frames", "tiles")]
    if not on_pieces or run.trace["posterior"].sizes["draw"] < sampled.FEWEST_DRAWS:
        return sampled.judge(run)
    # Each frame or tile has been judged by itself, which says more than their sums could.
    variables = {name: mixing(values) for name, values in reading.scalars(run).items()}
    return Verdict([], on_pieces[0].measured, variables)
