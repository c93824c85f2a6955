"""From fitted weights back to a model, and to the parameters that its terms are written in."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from mppkit.errors import FieldError, InputError
from mppkit.fitting.pseudolikelihood import Pseudolikelihood
from mppkit.parts import SceneView
from mppkit.parts.hooks import hook
from mppkit.scene import Scene
from mppkit.stability import piles_gain
from mppkit.terms import PairTerm, Term

FOR_CLUSTERS = "for a clustered pattern, try Geyer's saturation process or a cluster process"
LARGEST_EXPONENT = 700  # the exponential of more than this may not fit in a float


@hook
def with_weights(term: Term, weights: Sequence[float], scene: SceneView) -> Term:
    """The term with this energy per unit of each statistic. A fit asks when it has found the weights.

    The default sets the term's `weight`, which serves a term that has one statistic.
    """
    coefficients = list(term.coefficients(scene).values())
    if len(coefficients) != 1:
        raise NotImplementedError(f"{term.type_name} has several coefficients: it needs a `with_weights`")
    return term.replace(weight=weights[0] / coefficients[0])


def reweighted(term: Term, weights: np.ndarray, scene: Scene) -> Term:
    """The term with these weights, or an `InputError` that says why it cannot take them."""
    try:
        return with_weights(term, weights.tolist(), scene)
    except NotImplementedError as error:
        raise InputError(f"{error} method, or --hold") from None
    except (FieldError, ArithmeticError):
        if np.abs(weights[np.isfinite(weights)]).max(initial=0) > LARGEST_EXPONENT:
            cause = "that is too large a number; give a trend an origin within the window"
        else:
            advice = FOR_CLUSTERS if np.isfinite(weights[0]) else "try a hard core in its place"
            cause = f"its parameters would be out of range; {advice}"
    except InputError as error:
        cause = f"{error}; {FOR_CLUSTERS}"
    shown = ", ".join(f"{weight:.4g}" for weight in weights[:10])
    raise InputError(f"'{term.type_name}' fits best with weight {shown}, but {cause}")


def fitted_terms(fitted: Pseudolikelihood, replicates: Sequence[int]) -> list[Term]:
    """The model's terms with the fitted weights, and with the mean of these replicates' intensities."""
    parameters = fitted.parameters
    weights = parameters.weights[replicates[0]].copy()
    log_total_rates = np.logaddexp.reduce(-parameters.weights[replicates][:, parameters.intercept])
    weights[parameters.intercept] = math.log(len(replicates)) - log_total_rates

    can_be_infinite = np.any([sample.forbidding for sample in fitted.samples], 0)
    rewarded = parameters.names[can_be_infinite & parameters.free[0] & (weights <= 0)]
    if len(rewarded):
        raise InputError(
            f"'{rewarded[0]}' would reward what it should forbid; give its hard core a term of its own"
        )
    terms = []
    for term, span in parameters.spans:
        is_estimated = parameters.estimated[:, span].any()
        terms.append(reweighted(term, weights[span], fitted.scene) if is_estimated else term)
    return terms


def require_stable(scene: Scene, fitted: Pseudolikelihood) -> None:
    """Refuse a fitted pair term that lets objects pile up. It serves terms that do not check themselves."""
    if scene.model.n is not None:
        return
    for term, span in fitted.parameters.spans:
        signs = np.sign(fitted.parameters.weights[0, span])
        attracts = any((sample.observed[:, span] * signs < 0).any() for sample in fitted.samples)
        if isinstance(term, PairTerm) and attracts and piles_gain(scene, scene.reach_of(term)):
            raise InputError(
                f"'{term.type_name}' lets objects pile up without limit; "
                f"add a hard core or fix their number with `n`; {FOR_CLUSTERS}"
            )


def term_parameter(
    term: Term, weights: np.ndarray, index: int, interval: Sequence[float], scene: Scene
) -> dict[str, str | float]:
    """The parameter of a term that one of its weights sets: its name, its value, and its interval.

    The parameter is found as the first of the term's numbers that changes with the weight.
    """

    def numbers_at(weight: float) -> dict[str, float]:
        changed = weights.copy()
        changed[index] = weight
        try:
            return _numbers_of(reweighted(term, changed, scene))
        except InputError:
            return {}  # the interval runs out of the parameter's range

    weight = weights[index]
    best = numbers_at(weight)
    at_ends = [numbers_at(end) for end in interval]
    name = _first_difference(best, [*at_ends, numbers_at(1.0)])
    if name in best:
        value = best[name]
        low, high = (numbers.get(name, math.nan) for numbers in at_ends)
    else:
        name = "weight"
        value = weight
        low, high = interval
    falls_with_weight = low > value or high < value or (math.isinf(weight) and high == value == 0)
    if falls_with_weight:
        low, high = high, low
    return {"parameter": name, "value": value, "low": low, "high": high}


def _first_difference(numbers: dict[str, float], others: Sequence[dict[str, float]]) -> str:
    """The first name that has another value in one of the others. Empty if there is none."""
    for other in others:
        for name, value in other.items():
            if value != numbers.get(name):
                return name
    return ""


def _numbers_of(term: Term) -> dict[str, float]:
    """Every float among a term's fields, by a name such as `gamma[oak][pine]`."""
    numbers: dict[str, float] = {}
    for name, value in term:
        numbers.update(_floats_in(name, value))
    return numbers


def _floats_in(name: str, value: object) -> Iterator[tuple[str, float]]:
    if isinstance(value, tuple):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _floats_in(f"{name}[{key}]", item)
    elif isinstance(value, float):
        yield name, value
