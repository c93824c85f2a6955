"""The cross-validated search for the best values."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mppkit.common.cores import cores
from mppkit.common.progress import Report, progress_bar
from mppkit.errors import InputError
from mppkit.scene import Model, load_model, save_model, yaml_text
from mppkit.scene.modelfile import ModelText
from mppkit.scoring import score
from mppkit.scoring.positions import Truth
from mppkit.scoring.truth import labelled_images
from mppkit.tuning.hyperparameters import Hyperparameter, Limits, Source, find_hyperparameters, written_values
from mppkit.tuning.trials import ImageSource, Trials


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`. Scores are the pooled F of lines, or the mean F1 of other objects.

    Attributes:
        source: the model as it was given.
        overrides: the changes that were given with it.
        start: each varied number before tuning, by its dotted path.
        values: each varied number after tuning.
        before: the score of the model as it was given.
        fitted: the score of `values` on the images that chose them, which flatters them.
        cross_validated: the score on held-out images. Compare it with `before`.

    Example:
        ```python
        tuning = mpp.tune("nuclei", "images", "labels")
        if tuning.cross_validated > tuning.before:
            tuning.save("tuned.yaml")
        ```
    """

    source: Source
    overrides: Mapping[str, object]
    start: Mapping[str, float]
    values: Mapping[str, float]
    before: float
    fitted: float
    cross_validated: float

    @property
    def model(self) -> Model:
        """The model with the tuned values."""
        return load_model(self.source, {**self.overrides, **self.values})

    def __str__(self) -> str:
        lines = [f"{path}: {self.start[path]:g} -> {value:g}" for path, value in self.values.items()]
        scores = f"{self.before:.3f} before, {self.cross_validated:.3f} cross-validated"
        lines.append(f"F: {scores}, {self.fitted:.3f} as fitted.")
        if self.cross_validated <= self.before:
            lines.append("Tuning did not help on held-out images.")
        return "\n".join(lines)

    def save(self, path: str | Path) -> None:
        """Write the tuned model. It keeps the `settings` of a built-in model, or of a file beside it.

        Args:
            path: the model file to write.
        """
        path = Path(path)
        if isinstance(self.source, Model) or _is_in_another_folder(Path(self.source), path):
            save_model(self.model, path)  # which keeps relative paths pointing at their files
            return
        values = written_values(self.source, {**self.overrides, **self.values})
        ModelText(yaml_text.write(values), {}).write(path)


def _is_in_another_folder(source: Path, target: Path) -> bool:
    return source.is_file() and source.resolve().parent != target.resolve().parent


def tune(
    model: Source,
    images: str | Path | Sequence[ImageSource],
    truth: str | Path | Sequence[Truth] | None = None,
    *,
    vary: Sequence[str] | Mapping[str, Limits] = (),
    evaluations: int = 40,
    folds: int = 3,
    seed: int = 0,
    tolerance: float | None = None,
    iou: float = 0.5,
    overrides: Mapping[str, object] | None = None,
    threads: int | None = None,
    progress: bool | Report = True,
) -> Tuning:
    """Choose a model's weights and settings to maximise its `score` on labelled images.

    SciPy's COBYQA searches once without each fold of the images, to score on held-out ones, and then on all.

    Args:
        model: a model, a model file or a built-in name.
        images: a list of images, or a folder of them.
        truth: the truth of each image, or a folder of truth files. By default they lie beside the images.
        vary: settings or dotted paths, alone or mapped to (low, high). By default, the model's numeric
            settings and the weights of its terms.
        evaluations: how many sets of values each search may try. Each runs one chain on each image.
        folds: the number of folds of the cross-validation.
        seed: the seed of every run.
        tolerance: as for `score`.
        iou: as for `score`.
        overrides: changes to the model, as for `load_model`.
        threads: how many images to run at once.
        progress: whether to show a progress bar, or a function to call with the share that is done.

    Returns:
        The tuned values, and the scores before and after.

    Example:
        ```python
        tuning = mpp.tune("nuclei", "images", "labels", vary={"energy.count.weight": (0.1, 2)})
        run = mpp.sample(tuning.model, "new.png")
        ```
    """
    overrides = dict(overrides or {})
    varied = find_hyperparameters(model, overrides, vary)
    pairs = labelled_images(images, truth)
    if len(pairs) < 2 or folds < 2:
        raise InputError("cross-validation needs at least 2 labelled images and 2 folds")
    if evaluations < len(varied) + 2:
        raise InputError(
            f"{len(varied)} numbers need at least {len(varied) + 2} evaluations, not {evaluations}"
        )
    everything = range(len(pairs))
    folds = min(folds, len(pairs))
    with ThreadPoolExecutor(threads or cores()) as pool, progress_bar(progress, "Tuning") as report:
        trials = Trials(model, overrides, pairs, seed, partial(score, tolerance=tolerance, iou=iou), pool.map)

        def best_on(indices: Sequence[int], n_done: int) -> dict[str, float]:
            merit = partial(trials.score, indices=indices)
            return _search(varied, merit, evaluations, lambda share: report((n_done + share) / (folds + 1)))

        start = {each.path: each.start for each in varied}
        before = trials.score(start, everything)
        held_out_counts = []
        for fold in range(folds):
            held_out = everything[fold::folds]
            values = best_on([index for index in everything if index not in held_out], fold)
            held_out_counts += trials.counts(values, held_out)
        values = best_on(everything, folds)
        fitted = trials.score(values, everything)
    return Tuning(model, overrides, start, values, before, fitted, trials.summary(held_out_counts))


def _search(
    varied: Sequence[Hyperparameter],
    merit: Callable[[Mapping[str, float]], float],
    evaluations: int,
    report: Report,
) -> dict[str, float]:
    """The best values that the optimiser tried. Of equals, the first: so the start, if nothing beats it."""
    from scipy.optimize import minimize

    tried: list[tuple[float, dict[str, float]]] = []

    def loss(position: np.ndarray) -> float:
        values = {each.path: each.at(at) for each, at in zip(varied, position, strict=True)}
        try:
            found = merit(values)
        except InputError:  # The start ran, so these values are out of range or make the count run away.
            found = 0.0
        tried.append((found, values))
        report(min(len(tried) / evaluations, 1))
        return -found

    options = {"maxfev": evaluations, "initial_tr_radius": 0.35, "final_tr_radius": 0.01}
    minimize(loss, np.zeros(len(varied)), method="COBYQA", bounds=[(-1, 1)] * len(varied), options=options)
    _, best = max(tried, key=lambda trial: trial[0])
    return best
