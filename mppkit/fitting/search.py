"""`fit`: one model, or the best of several and of a profile over their other parameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from mppkit.errors import InputError, citing_model
from mppkit.fitting.candidate import Candidate, Source, scenes_for
from mppkit.fitting.comparison import require_comparable
from mppkit.fitting.edge import Correction, Edge
from mppkit.fitting.parameters import NoEstimate, aliases
from mppkit.fitting.pattern import ImageSource, Observed, read_patterns, without_forbidden_repeats
from mppkit.fitting.profile import listed
from mppkit.fitting.result import Fit
from mppkit.fitting.table import By, Points
from mppkit.fitting.windows import Windows
from mppkit.inference.border import border_for, interaction_range, leaves_room
from mppkit.parts.wording import plain_name, suggestion
from mppkit.scene import Model

MOST_MODELS = 50


def fit(
    model: Source | Sequence[Source] | Mapping[str, Source],
    points: Points,
    image: ImageSource | None = None,
    *,
    columns: Mapping[str, str] = {},
    by: By = None,
    windows: Windows | None = None,
    correction: Correction = "border",
    border: float | None = None,
    profile: Mapping[str, Iterable[object]] | None = None,
    hold: str | Sequence[str] = (),
    drop: bool = False,
    overrides: Mapping[str, object] | None = None,
) -> Fit:
    """Estimate a model's weights from an observed point pattern, by maximum pseudolikelihood.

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

    Returns:
        The fitted model, with its estimates and their intervals.

    Raises:
        InputError: if the table does not suit the model, or no estimate exists.

    Example:
        ```python
        result = mpp.fit("strauss", "trees.csv", profile={"r": [0.04, 0.05, 0.06]})
        print(result.estimates)
        result.save("fitted.yaml", plot=True)
        ```
    """
    if correction not in get_args(Correction):
        raise InputError(
            f"unknown correction {correction!r:.40}; {suggestion(correction, get_args(Correction))}"
        )
    if correction == "covariate" and border:
        raise InputError("the covariate correction keeps every point, so it takes no --border")
    held = [hold] if isinstance(hold, str) else hold
    candidates = [Candidate(name, source, overrides or {}) for name, source in _named(model).items()]
    compared = len(candidates) > 1
    require_comparable(candidates)

    observed = read_patterns(points, candidates[0].given, image, columns, by, windows, drop)
    _prepare(candidates, observed, profile or {}, held)
    _require_known(held, candidates)
    if drop:
        for candidate in candidates:
            observed = without_forbidden_repeats(observed, scenes_for(candidate.given, observed, {}))

    # All the models get one edge correction, or their pseudolikelihoods could not be compared.
    reach = max(interaction_range(scene) for candidate in candidates for scene in candidate.scenes)
    observed, edges = _edge_corrections(observed, reach, correction, border)
    for candidate in candidates:
        candidate.fit(observed, edges, held, compared)
    return Fit(_best(candidates), candidates)


def _named(models: Source | Sequence[Source] | Mapping[str, Source]) -> dict[str, Source]:
    """The models by name. A file or a built-in model is its own name, and others are numbered."""
    if isinstance(models, Mapping):
        named = dict(models)
    else:
        sources = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
        named = {}
        for number, source in enumerate(sources, 1):
            name = str(source) if isinstance(source, str | Path) else f"model {number}"
            named[name] = source
    if not 1 <= len(named) <= MOST_MODELS:
        raise InputError(f"a fit takes from 1 to {MOST_MODELS} models")
    return named


def _prepare(
    candidates: Sequence[Candidate],
    observed: Observed,
    profile: Mapping[str, Iterable[object]],
    hold: Sequence[str],
) -> None:
    """Give each model its part of the profile: the names that it has."""
    values = {name: listed(name, given) for name, given in profile.items()}
    takers = {}
    for name in values:
        having = [candidate for candidate in candidates if candidate.takes(name, values[name])]
        # A name that no model has goes to all of them, so that loading the first says what is wrong.
        takers[name] = having or candidates
    for candidate in candidates:
        own_values = {name: values[name] for name in values if candidate in takers[name]}
        with citing_model(candidate.name if len(candidates) > 1 else None):
            candidate.prepare(observed, own_values, hold)


def _require_known(hold: Sequence[str], candidates: Sequence[Candidate]) -> None:
    """Refuse a name to hold that none of the models has."""
    known: set[str] = set()
    for candidate in candidates:
        known.update(*aliases(candidate.scenes[0]))
    for name in map(plain_name, hold):
        if name not in known:
            raise InputError(f"cannot hold '{name}'; {suggestion(name, known)}")


def _edge_corrections(
    observed: Observed, reach: float, correction: Correction, border: float | None
) -> tuple[Observed, list[Edge]]:
    """The patterns that have a point inside the border, and the edge correction of each.

    A replicate with no such point says nothing about the others, and is left out with a note.
    """
    scenes = scenes_for(Model(observed.kind), observed, {})
    edge_of_scene: dict[int, Edge] = {}
    patterns = []
    edges = []
    left_out = []
    for scene, pattern in zip(scenes, observed.patterns, strict=True):
        width = border_for(scene, reach) if correction == "border" else 0.0
        if border is not None:
            width = border
        if len(scenes) > 1 and width >= 0 and not leaves_room(scene, width):
            left_out.append(pattern.label)
            continue
        if id(scene) not in edge_of_scene:
            covariate_reach = border_for(scene, reach) if correction == "covariate" else 0.0
            edge_of_scene[id(scene)] = Edge(scene, width, covariate_reach)
        edge = edge_of_scene[id(scene)]
        if edge.region.holds(pattern.objects).any():
            patterns.append(pattern)
            edges.append(edge)
        else:
            left_out.append(pattern.label)

    if not patterns:
        raise InputError(
            f"no point lies {width:g} from the window's edge; "
            "try --correction covariate, or a smaller --border"
        )
    notes = list(observed.notes)
    if left_out:
        notes.append(f"Left out, with no point inside the border: {', '.join(map(repr, left_out))}.")
    return replace(observed, patterns=patterns, notes=notes), edges


def _best(candidates: Sequence[Candidate]) -> Candidate:
    """The fitted model with the lowest AIC."""
    first = candidates[0]
    if len(candidates) == 1:  # its AIC is not needed, and takes time
        if first.failure:
            raise NoEstimate(first.failure)
        return first
    fitted = [candidate for candidate in candidates if not candidate.failure]
    if not fitted:
        raise NoEstimate(f"no model can be fitted; {first.name}: {first.failure}")
    return min(fitted, key=lambda candidate: candidate.aic)
