"""Whether a signal fits its data: its residuals beside those of data that were drawn from the model."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from mppkit.common.thinning import evenly
from mppkit.observations.comparison import DISCREPANCIES
from mppkit.parts import Remark
from mppkit.runs.stored_draws import stored_draws
from mppkit.scene import Scene
from mppkit.solvers import Record

MOST_ERRORS = 5.0
# With many values the least flaw is beyond chance, so it must also be large enough to matter.
MOST_SPREAD, MOST_CORRELATION, MOST_LARGEST = 1.2, 0.12, 2.0


def judged(measures: Mapping[str, np.ndarray], count: int) -> Remark:
    """From each discrepancy of `count` values at some draws. Its last axis is: observed, replicated."""
    seen, drawn = ({name: float(values[..., k].mean()) for name, values in measures.items()} for k in (0, 1))

    def beyond_chance(name: str) -> bool:
        error = max(measures[name][..., 1].std(), 1 / math.sqrt(2 * count))
        return abs(seen[name] - drawn[name]) > MOST_ERRORS * error

    spread = seen["spread"] / (drawn["spread"] or 1.0)
    correlation = seen["correlation"] - drawn["correlation"]
    measured = (
        f"{spread:.2f} times the noise, correlated {correlation:+.2f}, at most {seen['largest']:.1f} sd"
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
            seen["largest"] > MOST_LARGEST * drawn["largest"] and beyond_chance("largest"),
            f"a value lies {seen['largest']:.0f} standard deviations from the fit",
            "look for it in the report; leave such values out, or use `student_t` noise",
            fails=True,
        )
    )


class Residuals:
    """Those of a scene's signal at a few draws, for a run that keeps no predictions."""

    def __init__(self, scene: Scene, records: Sequence[Record]) -> None:
        from mppkit.runs.predictions import FOR_RESIDUALS, SignalPredictions

        self._scores: list[tuple[np.ndarray, np.ndarray]] = []
        if scene.model.signal is not None:
            predictions = SignalPredictions(scene, scene.model.signal, np.random.default_rng(0))
            draws = [draw for own in stored_draws(scene, records).values() for draw in own]
            checks = map(predictions.check_at, evenly(draws, FOR_RESIDUALS))
            self._scores = [check.scores for check in checks if check.scores]
            self._discrepancies = predictions.shown.discrepancies

    def judged(self, region: tuple[slice, ...] = ()) -> list[Remark]:
        """On all the data, or a region of the pixels. Nothing if no new data can be drawn to compare with."""
        if not self._scores or not (count := np.isfinite(self._scores[0][0][region]).sum()):
            return []
        table = np.array([[self._discrepancies(own[region]) for own in pair] for pair in self._scores])
        return [judged(dict(zip(DISCREPANCIES, np.moveaxis(table, 2, 0), strict=True)), count)]
