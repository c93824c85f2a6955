"""Remarks on whether a model suits its image, which blobs and lines share."""

import numpy as np

import mppkit as mpp

LEAST_COVER = 0.68  # the share of the plainest evidence that the objects should cover
FEWEST_PLACES = 20  # of such evidence, for that share to be judged
THOROUGH = 2000  # proposals for each object found: after these, what is left is not for want of searching
# The evidence for the polarity that was used, over that for the other.
EVEN_ODDS = 1.25  # below this there is a note
LONG_ODDS = 0.4  # below this the check fails


def coverage_remark(covered: np.ndarray, scene: mpp.SceneView, result: mpp.Result) -> mpp.Remark:
    """Check the search. `covered` says whether an object lies on each place where the evidence is plain."""
    share = covered.mean() if len(covered) >= FEWEST_PLACES else 1.0
    measured = f"objects cover {share:.0%} of the plainest evidence (limit {LEAST_COVER:.0%})"
    remark = mpp.Remark("coverage", measured, "search")
    if share >= LEAST_COVER:
        return remark
    solver = scene.model.solver
    if solver.sweep * solver.steps > THOROUGH * max(len(result.objects), 15):
        problem = f"its objects explain only {share:.0%} of what stands out"
        return remark._replace(about="model").doubting(True, problem, "see the overlay; raise sensitivity")
    return remark.doubting(
        True,
        f"it cooled too fast, and found only {share:.0%} of what is plainly there",
        "raise solver.effort, or solver.sweep if that is set",
        fails=True,
    )


def is_searched(scene: mpp.SceneView) -> bool:
    """Whether the result should cover the scene's evidence: it is no mere draw, and no mosaic."""
    is_whole = getattr(scene, "crop", None) is None
    return isinstance(scene.model.solver, mpp.Anneal) and scene.model.n is None and is_whole


def standing_out(count: int, remedy: str = "give its size and polarity, or raise sensitivity") -> mpp.Remark:
    """Check that anything was found."""
    advice = f"if something should be there, {remedy}"
    return mpp.Remark("stands out", f"{count} objects", "model").doubting(
        not count, "nothing stands out from the grain", advice
    )


def polarity_remark(polarity: str, odds: float) -> mpp.Remark:
    """Check the polarity that was used, from its odds against the other."""
    other = "dark" if polarity == "bright" else "bright"
    measured = f"{polarity} explains {min(odds, 999):.3g} times as much as {other}"
    remark = mpp.Remark("polarity", measured, "model")
    remark = remark.doubting(
        odds < LONG_ODDS, "the other polarity explains far more", f"set polarity={other}", fails=True
    )
    return remark.doubting(odds < EVEN_ODDS, "the other polarity explains as much", f"try polarity={other}")
