"""A model that is to be fitted, with the values that its profile tries."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mppkit.compiler.primitives import axes_among
from mppkit.errors import InputError
from mppkit.fitting import profile
from mppkit.fitting.edge import Edge
from mppkit.fitting.estimate import Estimate
from mppkit.fitting.parameters import NoEstimate
from mppkit.fitting.pattern import TINY_RATE, Observed, Pattern
from mppkit.fitting.pseudolikelihood import Pseudolikelihood
from mppkit.parts.hooks import hook
from mppkit.parts.wording import plain_name
from mppkit.scene import Model, Scene, load_model
from mppkit.space import is_flat
from mppkit.terms import Count, Intensity, MarkLaw, Term

if TYPE_CHECKING:
    import pandas as pd

Source = Model | str | Path


@hook
def for_pattern(term: Term, positions: np.ndarray) -> Term:
    """The term with any defaults that depend on the observed pattern. A fit asks once, before it begins.

    `positions` has a row for each axis and a column for each point of the first pattern.
    """
    return term


class Candidate:
    """One of the models in a fit. Call `prepare`, and then `fit`.

    Attributes:
        given: the model as the user gave it.
        trials: the overrides for each point of the profile. Without a profile there is one, which is empty.
        scenes: after `prepare`, each trial's scene in the first pattern's window.
        estimate: after `fit`, the estimate of the best trial.
        failure: after `fit`, why there is no estimate. Empty if there is one.
    """

    estimate: Estimate

    def __init__(self, name: str, source: Source, overrides: Mapping[str, object]) -> None:
        self.name = name
        self._source = source
        self._overrides = overrides
        self.given = load_model(source, overrides)
        self.failure = ""
        self.trials: list[dict[str, object]] = [{}]
        if self.given.parameters:
            raise InputError(f"{name} has priors, so give it the points as `observed`, and `sample` it")
        layout = self.given.object.record_layout
        if len(layout.each_kind()) > 1 or not all(map(is_flat, layout.categories().values())):
            raise InputError(f"{name}: a fit takes one kind of object, whose categories have no `p`")

    def _model_for(self, trial: Mapping[str, object]) -> Model:
        if not trial:
            return self.given
        return load_model(self._source, {**self._overrides, **trial})

    def takes(self, name: str, values: Sequence[object]) -> bool:
        """Whether the model has a parameter of this name that can take the first of the values."""
        path = profile.path_of(self.given, name)
        try:
            self._model_for({path: values[0]} if values else {})
        except InputError:
            return False
        return True

    def prepare(self, observed: Observed, values: Mapping[str, list[object]], hold: Sequence[str]) -> None:
        """Build and check the model of each combination of the profile's `values`."""
        first = observed.patterns[0]
        self.trials = profile.trials(self.given, values)
        self._models = [_completed(self._model_for(trial), observed, hold) for trial in self.trials]
        self.scenes = [scene_for(model, observed, first) for model in self._models]
        self._first_window = first.window

    def fit(self, observed: Observed, edges: Sequence[Edge], hold: Sequence[str], compared: bool) -> None:
        """Fit every trial and keep the best. `compared` says that other models are fitted too."""
        best: tuple[Model, Pseudolikelihood] | None = None
        self._profile_rows = []
        for trial, model in zip(self.trials, self._models, strict=True):
            scenes = scenes_for(model, observed, {id(self._first_window): self.scenes.pop(0)})
            cases = list(zip(scenes, observed.patterns, edges, strict=True))
            try:
                fitted = Pseudolikelihood(cases, hold, compared or len(self.trials) > 1)
            except NoEstimate as error:
                self._profile_rows.append({**trial, "log_pseudolikelihood": math.nan, "note": str(error)})
                continue
            self._profile_rows.append({**trial, "log_pseudolikelihood": fitted.value, "note": ""})
            if best is None or fitted.value > best[1].value:
                best = model, fitted

        if best is not None:
            model, fitted = best
            self.estimate = Estimate(model, observed, fitted)
            return
        self.failure = str(self._profile_rows[0]["note"])
        if len(self.trials) > 1:
            self.failure = f"no value of the profile can be fitted: {self.failure}"

    @cached_property
    def profile(self) -> "pd.DataFrame":
        """A row for each trial: its values, its log pseudolikelihood and a note. Empty without a profile."""
        import pandas as pd

        table = pd.DataFrame(self._profile_rows if self.trials[0] else [])
        return table.rename(columns=lambda path: path.removeprefix("energy."))

    @property
    def effective_parameters(self) -> float:
        """The effective number of parameters, the profiled ones included."""
        count = self.estimate.effective_parameters
        names = profile.profiled_names(self.profile)
        n_profiled = sum(self.profile[name].astype(str).nunique() > 1 for name in names)
        if n_profiled:
            count += n_profiled * self.estimate.inflation
        return count

    @property
    def aic(self) -> float:
        return 2 * self.effective_parameters - 2 * self.estimate.fitted.value


def scene_for(model: Model, observed: Observed, pattern: Pattern) -> Scene:
    """The model in a pattern's window. The count is fixed, so even a first guess that attracts is valid."""
    return Scene(observed.placed(model, pattern).replace(n=0, start=None), observed.image)


def scenes_for(model: Model, observed: Observed, known: dict[int, Scene]) -> list[Scene]:
    """A scene for each pattern. Patterns in one window share one.

    `known` holds the scenes that exist already, by the `id` of their window.
    """
    for pattern in observed.patterns:
        if id(pattern.window) not in known:
            known[id(pattern.window)] = scene_for(model, observed, pattern)
    return [known[id(pattern.window)] for pattern in observed.patterns]


def _completed(model: Model, observed: Observed, hold: Sequence[str]) -> Model:
    """The model with a term for the number of objects, which the other terms would otherwise absorb."""
    objects = observed.patterns[0].objects
    positions = np.array([objects[axis] for axis in axes_among(objects.dtype.names or ())])
    terms = [for_pattern(term, positions) for term in model.energy]

    held = set(map(plain_name, hold))
    counting = [term for term in terms if isinstance(term, Intensity | Count)]
    if not any(plain_name(term.name or term.type_name) in held for term in counting):
        terms = [term for term in terms if not isinstance(term, MarkLaw)]  # left by an earlier fit
    if not counting:
        types = observed.kind.record_layout.categories().get("type")
        terms.insert(0, Intensity(beta=(TINY_RATE,) * types.count if types else TINY_RATE))
    return model.replace(energy=terms)
