"""From fitted weights back to a model, and to the parameters that its terms are written in."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mppkit.errors import FieldError, InputError
from mppkit.fitting.pseudolikelihood import Pseudolikelihood, spans
from mppkit.scene import Model, Scene
from mppkit.stability import piles_gain
from mppkit.terms import PairTerm, Term


def reweighted(term: Term, weights: np.ndarray, scene: Scene) -> Term:
    try:
        return term.with_weights(weights.tolist(), scene)
    except NotImplementedError as error:
        raise InputError(f"{error} method, or --hold") from None
    except (FieldError, ArithmeticError):
        cause = "its parameters would be out of range; try another term"
        if np.abs(weights).max() > 700:
            cause = "that is too large a number; give a `trend` an `origin` within the window"
    except InputError as error:
        cause = f"{error}; try `geyer` or `area_interaction` for clustering"
    shown = ", ".join(f"{weight:.4g}" for weight in weights[np.isfinite(weights)])
    raise InputError(
        f"no valid estimate exists: '{term.type_name}' fits best with weight {shown}, but {cause}"
    )


def fitted_scene(model: Model, fitted: Pseudolikelihood) -> tuple[Model, Scene]:
    """`model` with the fitted weights, if they define a process."""
    scene = fitted.scene
    terms = [
        reweighted(term, fitted.weights[span], scene) if fitted.free[span].any() else term
        for term, span in spans(scene)
    ]
    model = model.replace(energy=terms)
    try:
        for name in fitted.names[fitted.forbidding & fitted.free & (fitted.weights <= 0)]:
            raise InputError(
                f"'{name}' would reward what it should forbid; give its hard core a term of its own"
            )
        scene = Scene(model, scene.image)
        if model.n is None:
            _require_stable(scene, fitted)
    except InputError as error:
        raise InputError(f"no valid estimate exists: at the best fit, {error}") from None
    return model, scene


def _require_stable(scene: Scene, fitted: Pseudolikelihood) -> None:
    """The check for pair terms that have none of their own."""
    for term, span in spans(scene):
        attracts = (fitted.changes[:, span] * np.sign(fitted.weights[span]) < 0).any()
        if isinstance(term, PairTerm) and attracts and piles_gain(scene, scene.reach_of(term)):
            raise InputError(
                f"'{term.type_name}' lets objects pile up without limit; "
                "add a `hardcore` term, or fix their number with `n`"
            )


def parameter(term: Term, weights: np.ndarray, k: int, margin: float, scene: Scene) -> dict[str, Any]:
    """The name and value of the parameter that weight k sets, and its range within `margin` of it."""

    def values(shift: float) -> dict[str, Any]:
        try:
            moved = reweighted(term, weights + shift * (np.arange(len(weights)) == k), scene)
        except InputError:
            return {}  # the interval runs out of the parameter's range
        return dict(leaf for name, value in moved for leaf in _leaves(name, value))

    best, ends = values(0.0), [values(-margin), values(margin)]
    name = next((name for end in ends for name in end if end[name] != best.get(name)), None)
    if name not in best:
        name, best = "weight", {"weight": weights[k]}
        ends = [{name: weights[k] - margin}, {name: weights[k] + margin}]
    low, high = (end.get(name, np.nan) for end in ends)
    if low > best[name] or high < best[name]:
        low, high = high, low
    return {"parameter": name, "value": best[name], "low": low, "high": high}


def _leaves(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _leaves(f"{name}[{index}]", item)
    elif isinstance(value, float):
        yield name, value
