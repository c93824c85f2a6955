"""Running a model on labelled images."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mppkit.engine.tiles import Spread
from mppkit.errors import InputError
from mppkit.image import Image, read_image
from mppkit.sampling import sample
from mppkit.scene import Model, load_model
from mppkit.scoring import Counts
from mppkit.scoring.positions import Scored, Truth, is_table
from mppkit.scoring.truth import read_truth
from mppkit.tuning.hyperparameters import Source

ImageSource = Image | str | Path | ArrayLike
KEPT_TRIALS = 10  # how long an image keeps the maps derived from it, which vary with some settings


class Trials:
    """Runs and scores a model on labelled images. Each set of values is run only once on each image."""

    def __init__(
        self,
        source: Source,
        overrides: Mapping[str, object],
        pairs: Sequence[tuple[ImageSource, Truth]],
        seed: int,
        scorer: Callable[[Scored, Truth], Counts],
        spread: Spread,
    ) -> None:
        self.source = source
        self.overrides = overrides
        self.seed = seed
        self.scorer = scorer
        self.spread = spread
        model = load_model(source, overrides)
        self.images = [read_image(image, dimensions=model.dimensions) for image, _ in pairs]
        self.truths = [self._truth(index, truth) for index, (_, truth) in enumerate(pairs)]
        self.known: list[dict[tuple[float, ...], Counts]] = [{} for _ in pairs]
        self.pooled = model.object.geometry == "line"

    def _truth(self, index: int, truth: Truth) -> Truth:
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
        """The counts of some of the images under these values."""
        model = load_model(self.source, {**self.overrides, **values})
        key = tuple(values.values())
        missing = [index for index in indices if key not in self.known[index]]
        for index, counts in zip(missing, self.spread(partial(self._run, model), missing), strict=True):
            self.known[index][key] = counts
            if len(self.known[index]) % KEPT_TRIALS == 0:
                self.images[index] = dataclasses.replace(self.images[index])  # a copy has no derived maps
        return [self.known[index][key] for index in indices]

    def _run(self, model: Model, index: int) -> Counts:
        run = sample(model, self.images[index], chains=1, seed=self.seed, threads=1, progress=False)
        try:
            return self.scorer(run, self.truths[index])
        except InputError as error:
            raise InputError(f"{self._name(index)}: {error}") from None

    def score(self, values: Mapping[str, float], indices: Sequence[int]) -> float:
        return self.summary(self.counts(values, indices))

    def summary(self, counts: Sequence[Counts]) -> float:
        """The pooled F of lines, or the mean F of other objects."""
        if self.pooled:
            return sum(counts, Counts()).f
        return float(np.mean([each.f for each in counts]))
