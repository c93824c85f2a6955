"""`fit`: one model, or the best of several and of a profile over their other parameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from mppkit.errors import InputError, citing_model
from mppkit.fitting.candidate import Candidate, scenes_for
from mppkit.fitting.comparison import require_comparable
from mppkit.fitting.edge import Correction, Edge
from mppkit.fitting.pattern import Observed, read_patterns, without_forbidden_repeats
from mppkit.fitting.profile import listed
from mppkit.fitting.region import finite_range
from mppkit.fitting.result import Fit
from mppkit.fitting.table import By
from mppkit.fitting.unknowns import NoEstimate, aliases
from mppkit.fitting.windows import Windows
from mppkit.parts.view import sides_of
from mppkit.parts.wording import plain_name, suggestion
from mppkit.scene import Model

Source = Model | str | Path
MOST_MODELS = 50


def fit(
    model: Source | Sequence[Source] | Mapping[str, Source],
    points: Any,
    image: Any = None,
    *,
    columns: Mapping[str, str] = {},
    by: By = None,
    windows: Windows | None = None,
    correction: Correction = "border",
    border: float | None = None,
    profile: Mapping[str, Iterable[Any]] | None = None,
    hold: str | Sequence[str] = (),
    drop: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> Fit:
    """Estimate a model's weights from an observed pattern, by maximum pseudolikelihood.

    Args:
        model: a model, a model file or a built-in name. Its weights are only a first guess. Given a list of
            them, or a mapping from names, the result is the best by AIC, with the comparison.
        points: a CSV file or a table with the coordinates and the marks, or an array with those columns.
        image: the image, if the model needs one.
        columns: the table's names for coordinates and marks, such as `{"x": "Easting"}`.
        by: the column that tells replicates apart. False says that the table is one pattern, whatever it has.
        windows: each replicate's window, by its label, or a YAML file of them.
        correction: "border" leaves out the objects near the edge; "covariate" keeps them, and allows for it.
        border: objects nearer than this to the window's edge count only as neighbours. By default it is the
            range of the interaction, or 0 in a periodic window.
        profile: values to try for parameters that are not weights, such as `{"strauss.r": [4, 5, 6]}`.
        hold: terms or statistics whose weights stay as the model gives them.
        drop: instead of refusing them, leave out points that are incomplete or outside the window, and
            repeated ones that the model forbids.
        overrides: changes to the model, as for `load_model`.
    """
    if correction not in get_args(Correction):
        raise InputError(
            f"unknown correction {correction!r:.40}; {suggestion(correction, get_args(Correction))}"
        )
    if correction == "covariate" and border:
        raise InputError("the covariate correction keeps every point, so it takes no --border")
    candidates = [Candidate(name, source, overrides or {}) for name, source in _named(model).items()]
    require_comparable(candidates)
    observed = read_patterns(points, candidates[0].given, image, columns, by, windows, drop)
    held, compared = [hold] if isinstance(hold, str) else hold, len(candidates) > 1
    _prepare(candidates, observed, profile or {}, held)
    for one in candidates if drop else ():
        observed = without_forbidden_repeats(observed, scenes_for(one.given, observed, {}))
    # One range for all, or their pseudolikelihoods could not be compared.
    reach = max(finite_range(scene) for one in candidates for scene in one.scenes)
    observed, edges = _edges(observed, reach, correction, border)
    for one in candidates:
        one.fit(observed, edges, held, compared)
    if not (fitted := [one for one in candidates if not one.failure]):
        raise NoEstimate(f"no model can be fitted; {candidates[0].name}: " * compared + candidates[0].failure)
    return Fit(min(fitted, key=lambda one: one.aic) if compared else fitted[0], candidates)


def _named(given: Any) -> dict[str, Source]:
    if not isinstance(given, Mapping):
        sources = given if isinstance(given, list | tuple) else [given]
        given = {
            str(one) if isinstance(one, str | Path) else f"model {k}": one for k, one in enumerate(sources, 1)
        }
    if not 1 <= len(given) <= MOST_MODELS:
        raise InputError(f"a fit takes from 1 to {MOST_MODELS} models")
    return dict(given)


def _prepare(
    candidates: Sequence[Candidate],
    observed: Observed,
    profile: Mapping[str, Iterable[Any]],
    hold: Sequence[str],
) -> None:
    """A name to profile or to hold applies to the models that have it, and some model must."""
    lists = {name: listed(name, values) for name, values in profile.items()}
    takers = {name: [one for one in candidates if one.takes(name, values)] for name, values in lists.items()}
    for one in candidates:
        with citing_model(one.name if len(candidates) > 1 else None):
            one.prepare(
                observed, {name: lists[name] for name, who in takers.items() if one in who or not who}, hold
            )
    known = set().union(*(names for one in candidates for names in aliases(one.scenes[0])))
    for name in set(map(plain_name, hold)) - known:
        raise InputError(f"cannot hold '{name}'; {suggestion(name, known)}")


def _edges(
    observed: Observed, reach: float, correction: str, border: float | None
) -> tuple[Observed, list[Edge]]:
    """A replicate with no point to use says nothing about the others, and is left out."""
    scenes, shared, kept = scenes_for(Model(observed.kind), observed, {}), dict[int, Edge](), {}
    for k, (scene, pattern) in enumerate(zip(scenes, observed.patterns, strict=True)):
        unseen = 0.0 if scene.model.window.periodic else reach
        width = unseen * (correction == "border") if border is None else border
        if len(scenes) > 1 and 2 * width >= min(sides_of(scene.bounds)):
            continue
        if id(scene) not in shared:
            shared[id(scene)] = Edge(scene, width, unseen * (correction == "covariate"))
        if shared[id(scene)].region.holds(pattern.objects).any():
            kept[k] = shared[id(scene)]
    if not kept:
        raise InputError(
            f"no point lies {width:g} from the window's edge; "
            "try --correction covariate, or a smaller --border"
        )
    lost = ", ".join(repr(pattern.label) for k, pattern in enumerate(observed.patterns) if k not in kept)
    notes = observed.notes + [f"Left out, with no point inside the border: {lost}."] * bool(lost)
    return replace(observed, patterns=[observed.patterns[k] for k in kept], notes=notes), list(kept.values())
