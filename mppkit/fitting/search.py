"""`fit`: one model, or the best of a profile over its other parameters."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.fitting.pattern import read_pattern
from mppkit.fitting.pseudolikelihood import NoEstimate, Pseudolikelihood
from mppkit.fitting.region import Region, finite_range
from mppkit.fitting.result import Fit
from mppkit.fitting.weights import fitted_scene
from mppkit.parts.wording import plain_name
from mppkit.scene import Model, Scene, load_model
from mppkit.terms import Count, Intensity

MOST_PROFILED = 1000


def fit(
    model: Model | str | Path,
    points: Any,
    image: Any = None,
    *,
    border: float | None = None,
    profile: Mapping[str, Iterable[Any]] | None = None,
    hold: str | Sequence[str] = (),
    drop: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> Fit:
    """Estimate a model's weights from an observed pattern, by maximum pseudolikelihood.

    Args:
        model: a model, a model file or a built-in name. Its weights are only a first guess.
        points: a CSV file or a table with the coordinates and the marks, or an array with those columns.
        image: the image, if the model needs one.
        border: objects nearer than this to the window's edge count only as neighbours. By default it is the
            range of the interaction, or 0 in a periodic window.
        profile: values to try for parameters that are not weights, such as `{"strauss.r": [4, 5, 6]}`.
        hold: terms or statistics whose weights stay as the model gives them.
        drop: leave out points that are repeated or outside the window, instead of refusing them.
        overrides: changes to the model, as for `load_model`.
    """
    given = load_model(model, overrides)
    scene = Scene(_with_intensity(given), image)
    pattern, trials = read_pattern(points, scene, drop), _trials(given, profile or {})
    models = [load_model(model, {**(overrides or {}), **trial}) if trial else given for trial in trials]
    scenes = [scene if one is given else Scene(_with_intensity(one), scene.image) for one in models]
    if border is None:  # one border for all, or their pseudolikelihoods could not be compared
        border = 0.0 if given.window.periodic else max(map(finite_range, scenes))
    region, held = Region(scene, border), [hold] if isinstance(hold, str) else hold
    best: tuple[Pseudolikelihood, Model] | None = None
    rows = []
    for trial, one in zip(trials, models, strict=True):
        try:
            fitted = Pseudolikelihood(scenes.pop(0), pattern, region, held)
        except NoEstimate as error:
            rows.append({**trial, "log_pseudolikelihood": math.nan, "note": str(error)})
            continue
        rows.append({**trial, "log_pseudolikelihood": fitted.value, "note": ""})
        if best is None or fitted.value > best[0].value:
            best = fitted, one
    if best is None:
        raise NoEstimate("no value of the profile can be fitted: " * (len(rows) > 1) + rows[0]["note"])
    return Fit(*fitted_scene(best[1], best[0]), pattern, best[0], rows if profile else [])


def _with_intensity(model: Model) -> Model:
    """A fit with no term for the number of objects would bend the others to explain it."""
    counts = any(isinstance(term, (Intensity, Count)) for term in model.energy)
    if counts:
        return model
    # A tiny rate, so that a large window does not ask for too many objects before it is fitted.
    return model.replace(energy=[Intensity(beta=1e-30), *model.energy])


def _trials(model: Model, profile: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """Every combination of the profile's values, as overrides."""
    lists = {}
    for name, values in profile.items():
        if not isinstance(values, Iterable) or isinstance(values, str):
            raise InputError(f"the profile over {name} needs a list of values")
        first = itertools.islice(values, MOST_PROFILED + 1)
        lists[_path(model, name)] = [np.asarray(value).tolist() for value in first]
    if not 1 <= math.prod(map(len, lists.values())) <= MOST_PROFILED:
        raise InputError(f"a profile needs from 1 to {MOST_PROFILED:,} combinations of values")
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _path(model: Model, name: str) -> str:
    """`r` and `strauss.r` are short for `energy.strauss.r`. Any other name is a file's setting."""
    name = plain_name(name)
    if "." in name:
        return f"energy.{name.removeprefix('energy.')}"
    if name in Model.model_fields:
        raise InputError(f"a profile is over the terms' parameters, not {name}")
    owners = [term.name or term.type_name for term in model.energy if name in type(term).model_fields]
    if len(owners) > 1:
        raise InputError(f"several terms have '{name}'; say which, as in {owners[0]}.{name}")
    return f"energy.{owners[0]}.{name}" if owners else name
