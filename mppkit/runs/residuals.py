"""Whether a signal fits its data: its residuals beside those of data that were drawn from the model."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from mppkit.common.thinning import evenly
from mppkit.observations.comparison import DISCREPANCIES
from mppkit.parts import Remark
from mppkit.runs.stored_draws import all_stored_draws
from mppkit.scene import Scene
from mppkit.solvers import Record

MOST_ERRORS = 5.0  # a discrepancy further than this from the replicas' is beyond chance
# With many values the least flaw is beyond chance, so it must also be large enough to matter.
MOST_SPREAD = 1.2
MOST_CORRELATION = 0.12
MOST_LARGEST = 2.0


def judged(measures: Mapping[str, np.ndarray], count: int) -> Remark:
    """Say whether the residuals are like those of data that were drawn from the model.

    Args:
        measures: Each discrepancy at some draws. Its last axis is: observed, replicated.
        count: The number of data points.
    """
    observed = {name: float(values[..., 0].mean()) for name, values in measures.items()}
    replicated = {name: float(values[..., 1].mean()) for name, values in measures.items()}

    def beyond_chance(name: str) -> bool:
        error = max(measures[name][..., 1].std(), 1 / math.sqrt(2 * count))
        return abs(observed[name] - replicated[name]) > MOST_ERRORS * error

    spread = observed["spread"] / (replicated["spread"] or 1.0)
    correlation = observed["correlation"] - replicated["correlation"]
    measured = (
        f"{spread:.2f} times the noise, correlated {correlation:+.2f}, at most {observed['largest']:.1f} sd"
    )
    return (
        Remark("residuals", measured, "model")
        .doubting(
            correlation > MOST_CORRELATION and beyond_chance("correlation"),
            f"the residuals show structure that the model misses (neighbours correlate by {correlation:.2f})",
            "look at the residuals in the report; mend the signal's shape or the background, "
            "or use `correlated` noise of a higher order",
            fails=True,
        )
        .doubting(
            not 1 / MOST_SPREAD < spread < MOST_SPREAD and beyond_chance("spread"),
            f"the residuals are {spread:.2g} times as large as the noise allows",
            "choose another noise, or give its scale a prior",
            fails=True,
        )
        .doubting(
            observed["largest"] > MOST_LARGEST * replicated["largest"] and beyond_chance("largest"),
            f"a value lies {observed['largest']:.0f} standard deviations from the fit",
            "look for it in the report: it may be an object that is unlike the rest; if not, leave such "
            "values out, or use `student_t` noise",
            fails=True,
        )
    )


class Residuals:
    """The residuals of a scene's signal at a few draws, for a run that keeps no predictions."""

    def __init__(self, scene: Scene, records: Sequence[Record]) -> None:
        from mppkit.runs.predictions import FOR_RESIDUALS, SignalPredictions

        self._scores: list[tuple[np.ndarray, np.ndarray]] = []  # of the data and of a replica, for each draw
        if scene.model.signal is None:
            return
        predictions = SignalPredictions(scene, scene.model.signal, np.random.default_rng(0))
        self._discrepancies = predictions.shown.discrepancies
        for draw in evenly(all_stored_draws(scene, records), FOR_RESIDUALS):
            scores = predictions.check_at(draw).scores
            if scores is not None:
                self._scores.append(scores)

    def judged(self, region: tuple[slice, ...] = ()) -> list[Remark]:
        """Judge all the data, or a region of the pixels. There is no remark if no replica can be drawn."""
        if not self._scores:
            return []
        first_observed, _ = self._scores[0]
        count = np.isfinite(first_observed[region]).sum()
        if not count:
            return []
        table = np.array([[self._discrepancies(scores[region]) for scores in pair] for pair in self._scores])
        measures = dict(zip(DISCREPANCIES, np.moveaxis(table, 2, 0), strict=True))
        return [judged(measures, count)]
