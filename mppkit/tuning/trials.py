"""Running a model on labelled images."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mppkit.errors import InputError
from mppkit.image import read_image
from mppkit.sampling import sample
from mppkit.scene import Model, load_model
from mppkit.scoring import Counts, score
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
        self.truths = [
            read_truth(truth, len(image.shape)) for image, (_, truth) in zip(self.images, pairs, strict=True)
        ]
        self.known: list[dict[tuple, Counts]] = [{} for _ in pairs]
        self.pooled = model.object.geometry == "line"
        for index, (image, planes) in enumerate(zip(self.images, self.truths, strict=True)):
            if any(plane.shape != image.shape for plane in planes):
                raise InputError(f"{image.path or f'image {index}'}: its truth has another size")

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
            raise InputError(f"{self.images[index].path or f'image {index}'}: {error}") from None

    def score(self, values: Mapping[str, float], indices: Sequence[int]) -> float:
        return self.summary(self.counts(values, indices))

    def summary(self, counts: Sequence[Counts]) -> float:
        return sum(counts, Counts()).f if self.pooled else float(np.mean([each.f for each in counts]))
