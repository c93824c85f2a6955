"""What the terms do at the far ends of their parameters' priors."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from mppkit.errors import FieldError, InputError
from mppkit.observations import Observation
from mppkit.parts import SceneView, blaming
from mppkit.parts.unknowns import Values, corners, first_values
from mppkit.space import Distribution
from mppkit.terms import Term


def check_extremes(scene: SceneView) -> None:
    """Check each term at the ends of its priors, where it may refuse, say, an unlimited attraction."""
    for k, term in enumerate(scene.model.energy):
        for values in _extremes(term, Distribution.likely_ends):
            with suppress(FieldError):  # values that a part cannot take are simply never drawn
                other = scene.with_values(first_values(scene.priors) | values)
                with blaming(term), _under(values):
                    other.model.energy[k].check(other)


def longest_reach(term: Term, scene: SceneView) -> float:
    """Return the longest reach that the priors of a term's parameters allow."""
    reach = float(term.reach(scene))
    if not reach >= 0:
        raise InputError(f"its reach cannot be {reach}")
    longest = reach
    for values in _extremes(term, Distribution.widest_support):
        try:
            with np.errstate(all="ignore"):
                extreme = float(term.with_values(values, checked=False).reach(scene))
        except (ArithmeticError, ValueError):
            extreme = math.inf
        longest = max(longest, math.inf if math.isnan(extreme) else extreme)
    if longest == math.inf and reach < math.inf and not isinstance(term, Observation):
        raise InputError("a parameter that sets its reach needs a bounded prior, such as `uniform`")
    return longest


def _extremes(term: Term, ends: Callable) -> Iterator[dict]:
    priors = term.parameter_priors()
    if priors:
        yield from corners(priors, ends)


@contextmanager
def _under(values: Values) -> Iterator[None]:
    """Say under which values of the parameters an `InputError` was raised inside."""
    try:
        yield
    except InputError as error:
        shown = " and ".join(f"{name} = {np.ravel(value)[0]:.3g}" for name, value in values.items())
        raise InputError(f"the priors allow {shown}, but {error}") from None
