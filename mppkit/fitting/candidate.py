"""A model that is to be fitted, with the values that are to be tried for it."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.compiler.primitives import axes_among
from mppkit.errors import InputError
from mppkit.fitting import profile
from mppkit.fitting.edge import Edge
from mppkit.fitting.estimate import Estimate
from mppkit.fitting.pattern import Observed, Pattern
from mppkit.fitting.pseudolikelihood import Pseudolikelihood
from mppkit.fitting.unknowns import NoEstimate
from mppkit.parts.wording import plain_name
from mppkit.scene import Model, Scene, load_model
from mppkit.space import is_flat
from mppkit.terms import Count, Intensity, MarkLaw

if TYPE_CHECKING:
    import pandas as pd

FAR = 20  # in sides of the window; an intensity at so distant an origin may not fit in a float


class Candidate:
    """After `fit`, it has the `estimate` of its best trial, or else the `failure` that says why not."""

    estimate: Estimate

    def __init__(self, name: str, source: Model | str | Path, overrides: Mapping[str, Any]) -> None:
        self.name, self._source, self._overrides = name, source, overrides
        self.given, self.failure = load_model(source, overrides), ""
        if self.given.parameters:
            raise InputError(f"{name} has priors, so give it the points as `observed`, and `sample` it")
        kind = self.given.object
        if len(kind.record_layout.each_kind()) > 1 or not all(
            map(is_flat, kind.record_layout.categories().values())
        ):
            raise InputError(f"{name}: a fit takes one kind of object, whose categories have no `p`")
        self.trials: list[dict[str, Any]] = [{}]

    def changed(self, trial: Mapping[str, Any]) -> Model:
        return load_model(self._source, {**self._overrides, **trial}) if trial else self.given

    def takes(self, name: str, values: Sequence[Any]) -> bool:
        """Whether the model has a parameter of this name."""
        path = profile.path_of(self.given, name)
        try:
            self.changed({path: values[0]} if values else {})
        except InputError:
            return False
        return True

    def prepare(self, observed: Observed, values: Mapping[str, list], hold: Sequence[str]) -> None:
        self.trials = profile.trials(self.given, values)
        self._models = [_completed(self.changed(trial), observed, hold) for trial in self.trials]
        self.scenes = [scene_for(model, observed, observed.patterns[0]) for model in self._models]
        """Of each trial, in the first pattern's window."""
        self._window = observed.patterns[0].window

    def fit(self, observed: Observed, edges: Sequence[Edge], hold: Sequence[str], compared: bool) -> None:
        best: tuple[Model, Pseudolikelihood] | None = None
        self._rows = []
        for trial, model in zip(self.trials, self._models, strict=True):
            scenes = scenes_for(model, observed, {id(self._window): self.scenes.pop(0)})
            cases = list(zip(scenes, observed.patterns, edges, strict=True))
            try:
                fitted = Pseudolikelihood(cases, hold, compared or len(self.trials) > 1)
            except NoEstimate as error:
                self._rows.append({**trial, "log_pseudolikelihood": math.nan, "note": str(error)})
                continue
            self._rows.append({**trial, "log_pseudolikelihood": fitted.value, "note": ""})
            if best is None or fitted.value > best[1].value:
                best = model, fitted
        if best is None:
            self.failure = (
                "no value of the profile can be fitted: " * (len(self._rows) > 1) + self._rows[0]["note"]
            )
        else:
            self.estimate = Estimate(best[0], observed, best[1])

    @cached_property
    def profile(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._rows if self.trials[0] else []).rename(
            columns=lambda k: k.removeprefix("energy.")
        )

    @property
    def parameters(self) -> float:
        """Their effective number."""
        profiled = sum(self.profile[name].astype(str).nunique() > 1 for name in self.profile.columns[:-2])
        return self.estimate.effective_parameters + (profiled and profiled * self.estimate.inflation)

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.estimate.fitted.value


def scene_for(model: Model, observed: Observed, pattern: Pattern) -> Scene:
    """With a fixed count, under which even a first guess that attracts is a valid model."""
    return Scene(observed.placed(model, pattern).replace(n=0, start=None), observed.image)


def scenes_for(model: Model, observed: Observed, known: dict[int, Scene]) -> list[Scene]:
    """Patterns in one window share a scene. `known` has those that exist, by their window's identity."""
    for pattern in observed.patterns:
        if id(pattern.window) not in known:
            known[id(pattern.window)] = scene_for(model, observed, pattern)
    return [known[id(pattern.window)] for pattern in observed.patterns]


def _completed(model: Model, observed: Observed, hold: Sequence[str]) -> Model:
    """A fit with no term for the number of objects would bend the others to explain it."""
    held = set(map(plain_name, hold))
    terms = [_anchored(term, observed) for term in model.energy]
    counts = [term for term in terms if isinstance(term, Intensity | Count)]
    if not any(plain_name(term.name or term.type_name) in held for term in counts):
        terms = [term for term in terms if not isinstance(term, MarkLaw)]  # an earlier fit's
    if not counts:
        types = observed.kind.record_layout.categories().get("type")
        # A tiny rate, so that a large window does not ask for too many objects before it is fitted.
        terms.insert(0, Intensity(beta=(1e-30,) * types.count if types else 1e-30))
    return model.replace(energy=terms)


def _anchored(term: Any, observed: Observed) -> Any:
    """On a map's coordinates, a trend is measured from the middle of the pattern."""
    if getattr(term, "origin", True) is not None or term.type_name != "trend":
        return term
    objects = observed.patterns[0].objects
    positions = np.array([objects[axis] for axis in axes_among(objects.dtype.names or ())])
    middle = positions.mean(1)
    return (
        term(origin=middle.round(2).tolist())
        if (np.abs(middle) > FAR * np.ptp(positions, axis=1)).any()
        else term
    )
