"""From fitted weights back to a model, and to the parameters that its terms are written in."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mppkit.errors import FieldError, InputError
from mppkit.fitting.pseudolikelihood import Pseudolikelihood
from mppkit.parts import SceneView
from mppkit.parts.hooks import hook
from mppkit.scene import Scene
from mppkit.stability import piles_gain
from mppkit.terms import PairTerm, Term

FOR_CLUSTERS = "for a clustered pattern, try the term `geyer` or the model `clusters`"


@hook
def with_weights(term: Any, weights: Sequence[float], scene: SceneView) -> Any:
    """This term with the given energy per unit of each statistic, as a fit finds them."""
    coefficients = list(term.coefficients(scene).values())
    if len(coefficients) != 1:
        raise NotImplementedError(f"{term.type_name} has several coefficients: it needs a `with_weights`")
    return term.replace(weight=weights[0] / coefficients[0])


def reweighted(term: Term, weights: np.ndarray, scene: Scene) -> Term:
    try:
        return with_weights(term, weights.tolist(), scene)
    except NotImplementedError as error:
        raise InputError(f"{error} method, or --hold") from None
    except (FieldError, ArithmeticError):
        advice = FOR_CLUSTERS if np.isfinite(weights[0]) else "try a `hardcore` in its place"
        cause = f"its parameters would be out of range; {advice}"
        if np.abs(weights[np.isfinite(weights)]).max(initial=0) > 700:
            cause = "that is too large a number; give a `trend` an `origin` within the window"
    except InputError as error:
        cause = f"{error}; {FOR_CLUSTERS}"
    shown = ", ".join(f"{weight:.4g}" for weight in weights[:10])
    raise InputError(f"'{term.type_name}' fits best with weight {shown}, but {cause}")


def fitted_terms(fitted: Pseudolikelihood, replicates: Sequence[int]) -> list[Term]:
    """With the fitted weights, and with the mean of these replicates' intensities."""
    unknowns = fitted.unknowns
    weights = unknowns.weights[replicates[0]].copy()
    levels = np.logaddexp.reduce(-unknowns.weights[replicates][:, unknowns.level])
    weights[unknowns.level] = math.log(len(replicates)) - levels
    for name in unknowns.names[
        np.any([s.forbidding for s in fitted.samples], 0) & unknowns.free[0] & (weights <= 0)
    ]:
        raise InputError(f"'{name}' would reward what it should forbid; give its hard core a term of its own")
    return [
        reweighted(term, weights[span], fitted.scene) if unknowns.estimated[:, span].any() else term
        for term, span in unknowns.spans
    ]


def require_stable(scene: Scene, fitted: Pseudolikelihood) -> None:
    """The check for pair terms that have none of their own."""
    for term, span in fitted.unknowns.spans if scene.model.n is None else ():
        signs = np.sign(fitted.unknowns.weights[0, span])
        attracts = any((sample.observed[:, span] * signs < 0).any() for sample in fitted.samples)
        if isinstance(term, PairTerm) and attracts and piles_gain(scene, scene.reach_of(term)):
            raise InputError(
                f"'{term.type_name}' lets objects pile up without limit; "
                f"add a `hardcore` term or fix their number with `n`; {FOR_CLUSTERS}"
            )


def parameter(
    term: Term, weights: np.ndarray, k: int, interval: Sequence[float], scene: Scene
) -> dict[str, Any]:
    """The name and value of the parameter that weight k sets, and its range over the weight's interval."""

    def values(weight: float) -> dict[str, Any]:
        try:
            moved = reweighted(term, np.where(np.arange(len(weights)) == k, weight, weights), scene)
        except InputError:
            return {}  # the interval runs out of the parameter's range
        return dict(leaf for name, value in moved for leaf in _leaves(name, value))

    best, ends = values(weights[k]), [values(end) for end in interval]
    name = next((name for end in (*ends, values(1.0)) for name in end if end[name] != best.get(name)), None)
    if name not in best:
        name, best, ends = "weight", {"weight": weights[k]}, [{"weight": end} for end in interval]
    low, high = (end.get(name, np.nan) for end in ends)
    if low > best[name] or high < best[name] or (math.isinf(weights[k]) and high == best[name] == 0):
        low, high = high, low
    return {"parameter": name, "value": best[name], "low": low, "high": high}


def _leaves(name: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, tuple | dict):
        for index, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name}[{index}]", item)
    elif isinstance(value, float):
        yield name, value
