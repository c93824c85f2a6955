"""Remarks on whether a model suits its image, which blobs and lines share."""

import numpy as np

import mppkit as mpp

LEAST_COVER, FEWEST_PLACES = 0.68, 20
THOROUGH = 2000  # proposals for each object found: after these, what is left is not for want of searching
EVEN_ODDS, LONG_ODDS = 1.25, 0.4
"""The evidence for the polarity that was used, over that for the other: a doubt, and a fault."""


def coverage_remark(covered: np.ndarray, scene: mpp.SceneView, result: mpp.Result) -> mpp.Remark:
    """From whether an object lies on each place of which the evidence leaves no doubt."""
    share = covered.mean() if len(covered) >= FEWEST_PLACES else 1.0
    measured = f"objects cover {share:.0%} of the plainest evidence (limit {LEAST_COVER:.0%})"
    remark, solver = mpp.Remark("coverage", measured, "search"), scene.model.solver
    if share < LEAST_COVER and solver.sweep * solver.steps > THOROUGH * max(len(result.objects), 15):
        problem = f"its objects explain only {share:.0%} of what stands out"
        return remark._replace(about="model").doubting(True, problem, "see the overlay; raise sensitivity")
    return remark.doubting(
        share < LEAST_COVER,
        f"it cooled too fast, and found only {share:.0%} of what is plainly there",
        "raise solver.effort, or solver.sweep if that is set",
        fails=True,
    )


def is_searched(scene: mpp.SceneView) -> bool:
    """Whether the result should cover the scene's evidence: it is no mere draw, and no mosaic."""
    model, is_whole = scene.model, getattr(scene, "crop", None) is None
    return isinstance(model.solver, mpp.Anneal) and model.n is None and is_whole


def standing_out(count: int, remedy: str = "give its size and polarity, or raise sensitivity") -> mpp.Remark:
    advice = f"if something should be there, {remedy}"
    return mpp.Remark("stands out", f"{count} objects", "model").doubting(
        not count, "nothing stands out from the grain", advice
    )


def polarity_remark(polarity: str, odds: float) -> mpp.Remark:
    other = "dark" if polarity == "bright" else "bright"
    remark = mpp.Remark(
        "polarity", f"{polarity} explains {min(odds, 999):.3g} times as much as {other}", "model"
    )
    return remark.doubting(
        odds < LONG_ODDS, "the other polarity explains far more", f"set polarity={other}", fails=True
    ).doubting(odds < EVEN_ODDS, "the other polarity explains as much", f"try polarity={other}")
