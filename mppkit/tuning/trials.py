"""Running a model on labelled images."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.image import read_image
from mppkit.sampling import sample
from mppkit.scene import Model, load_model
from mppkit.scoring import Counts, score
from mppkit.scoring.positions import is_table
from mppkit.scoring.truth import read_truth
from mppkit.tuning.knobs import Source

KEPT_TRIALS = 10  # how long an image keeps the maps derived from it, which vary with some settings


class Trials:
    """Runs and scores the model on images, once for each set of values."""

    def __init__(
        self, source: Source, overrides: dict, pairs: list, seed: int, options: dict, spread: Callable
    ) -> None:
        self.source, self.overrides, self.seed, self.options = source, overrides, seed, options
        self.spread = spread
        model = load_model(source, overrides)
        self.images = [read_image(image, dimensions=model.dimensions) for image, _ in pairs]
        self.truths = [self._truth(index, truth) for index, (_, truth) in enumerate(pairs)]
        self.known: list[dict[tuple, Counts]] = [{} for _ in pairs]
        self.pooled = model.object.geometry == "line"

    def _truth(self, index: int, truth: Any) -> Any:
        """A table of positions as it is given, or else each annotator's image."""
        if is_table(truth):
            return truth
        shape = self.images[index].shape
        planes = read_truth(truth, len(shape))
        if any(plane.shape != shape for plane in planes):
            raise InputError(f"{self._name(index)}: its truth has another size")
        return planes

    def _name(self, index: int) -> str:
        return str(self.images[index].path or f"image {index}")

    def counts(self, values: Mapping[str, float], indices: Sequence[int]) -> list[Counts]:
        model, key = load_model(self.source, {**self.overrides, **values}), tuple(values.values())
        missing = [index for index in indices if key not in self.known[index]]
        for index, counts in zip(missing, self.spread(lambda i: self._run(model, i), missing), strict=True):
            self.known[index][key] = counts
            if len(self.known[index]) % KEPT_TRIALS == 0:
                self.images[index] = dataclasses.replace(self.images[index])
        return [self.known[index][key] for index in indices]

    def _run(self, model: Model, index: int) -> Counts:
        run = sample(model, self.images[index], chains=1, seed=self.seed, threads=1, progress=False)
        try:
            return score(run, self.truths[index], **self.options)
        except InputError as error:
            raise InputError(f"{self._name(index)}: {error}") from None

    def score(self, values: Mapping[str, float], indices: Sequence[int]) -> float:
        return self.summary(self.counts(values, indices))

    def summary(self, counts: Sequence[Counts]) -> float:
        return sum(counts, Counts()).f if self.pooled else float(np.mean([each.f for each in counts]))
