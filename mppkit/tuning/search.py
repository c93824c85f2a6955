"""The cross-validated search for the best values."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.common.cores import cores
from mppkit.common.progress import Report, progress_bar
from mppkit.errors import InputError
from mppkit.scene import Model, load_model, save_model, yaml_text
from mppkit.scene.modelfile import ModelText
from mppkit.scoring.truth import labelled_images
from mppkit.tuning.knobs import Knob, Limits, Source, find_knobs, written_values
from mppkit.tuning.trials import Trials


@dataclass(frozen=True)
class Tuning:
    """What `tune` found. Scores are the pooled F of lines, or the mean F1 of other objects.

    Attributes:
        start, values: each number before and after, by its dotted path.
        before: the score of the model as it was given.
        fitted: the score of `values` on the images that chose them, which flatters them.
        cross_validated: each image's score under values fitted without it. Compare it with `before`.
    """

    source: Source
    overrides: Mapping[str, Any]
    start: Mapping[str, float]
    values: Mapping[str, float]
    before: float
    fitted: float
    cross_validated: float

    @property
    def model(self) -> Model:
        return load_model(self.source, {**self.overrides, **self.values})

    def __str__(self) -> str:
        lines = [f"{path}: {self.start[path]:g} -> {value:g}" for path, value in self.values.items()]
        scores = f"{self.before:.3f} before, {self.cross_validated:.3f} cross-validated"
        advice = [] if self.cross_validated > self.before else ["Tuning did not help on held-out images."]
        return "\n".join([*lines, f"F: {scores}, {self.fitted:.3f} as fitted.", *advice])

    def save(self, path: str | Path) -> None:
        """Write the tuned model. It keeps the `settings` of a built-in model, or of a file beside it."""
        path = Path(path)
        if isinstance(self.source, Model) or (
            Path(self.source).is_file() and Path(self.source).resolve().parent != path.resolve().parent
        ):
            return save_model(self.model, path)  # which keeps relative paths pointing at their files
        values = written_values(self.source, {**self.overrides, **self.values})
        ModelText(yaml_text.write(values), {}).write(path)


def tune(
    model: Source,
    images: str | Path | Sequence[Any],
    truth: str | Path | Sequence[Any] | None = None,
    *,
    vary: Sequence[str] | Mapping[str, Limits] = (),
    evaluations: int = 40,
    folds: int = 3,
    seed: int = 0,
    tolerance: float | None = None,
    iou: float = 0.5,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: bool | Report = True,
) -> Tuning:
    """Maximise `score` with SciPy's COBYQA: once without each fold of the images, then on all of them.

    Args:
        images, truth: two lists, or folders. By default the truth lies beside the images.
        vary: settings or dotted paths, alone or mapped to (low, high). By default, the model's numeric
            settings and the weights of its terms.
        evaluations: how many sets of values each search may try. Each runs one chain on each image.
    """
    overrides = dict(overrides or {})
    knobs = find_knobs(model, overrides, vary)
    pairs = labelled_images(images, truth)
    if len(pairs) < 2 or folds < 2:
        raise InputError("cross-validation needs at least 2 labelled images and 2 folds")
    if evaluations < len(knobs) + 2:
        raise InputError(
            f"{len(knobs)} numbers need at least {len(knobs) + 2} evaluations, not {evaluations}"
        )
    everything, folds = range(len(pairs)), min(folds, len(pairs))
    with ThreadPoolExecutor(threads or cores()) as pool, progress_bar(progress, "Tuning") as report:
        trials = Trials(model, overrides, pairs, seed, {"tolerance": tolerance, "iou": iou}, pool.map)
        start = {knob.path: knob.start for knob in knobs}
        before, held_out = trials.score(start, everything), []
        for fold in range(folds + 1):  # the last one leaves nothing out
            merit = partial(trials.score, indices=[index for index in everything if index % folds != fold])
            values = _search(knobs, merit, evaluations, partial(_report_fold, report, fold, folds + 1))
            held_out += trials.counts(values, [index for index in everything if index % folds == fold])
        return Tuning(model, overrides, start, values, before, merit(values), trials.summary(held_out))


def _report_fold(report: Report, fold: int, folds: int, share: float) -> None:
    report((fold + share) / folds)


def _search(
    knobs: Sequence[Knob], merit: Callable[[Mapping[str, float]], float], evaluations: int, report: Report
) -> dict[str, float]:
    """The best values that the optimiser tried. Of equals, the first: so the start, if nothing beats it."""
    from scipy.optimize import minimize

    tried: list[tuple[float, dict[str, float]]] = []

    def loss(position: np.ndarray) -> float:
        values = {knob.path: knob.at(at) for knob, at in zip(knobs, position, strict=True)}
        try:
            tried.append((merit(values), values))
        except InputError:  # The start ran, so these values are out of range or make the count run away.
            tried.append((0.0, values))
        report(min(len(tried) / evaluations, 1))
        return -tried[-1][0]

    options = {"maxfev": evaluations, "initial_tr_radius": 0.35, "final_tr_radius": 0.01}
    minimize(loss, np.zeros(len(knobs)), method="COBYQA", bounds=[(-1, 1)] * len(knobs), options=options)
    return max(tried, key=lambda trial: trial[0])[1]
