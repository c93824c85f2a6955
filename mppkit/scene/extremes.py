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
    """A term may refuse some of what the priors allow, such as an attraction without limit."""
    for k, term in enumerate(scene.model.energy):
        for values in _extremes(term, Distribution.likely_ends):
            with suppress(FieldError):  # values that a part cannot take are simply never drawn
                other = scene.with_values(first_values(scene.priors) | values)
                with blaming(term), _under(values):
                    other.model.energy[k].check(other)


def longest_reach(term: Term, scene: SceneView) -> float:
    reach = longest = float(term.reach(scene))
    if not reach >= 0:
        raise InputError(f"its reach cannot be {reach}")
    for values in _extremes(term, Distribution.widest_support):
        try:
            with np.errstate(all="ignore"):
                extreme = float(term.with_values(values, checked=False).reach(scene))
        except (ArithmeticError, ValueError):
            extreme = math.inf
        longest = max(longest, math.inf if math.isnan(extreme) else extreme)
    if reach < longest == math.inf and not isinstance(term, Observation):
        raise InputError("a parameter that sets its reach needs a bounded prior, such as `uniform`")
    return longest


def _extremes(term: Term, ends: Callable) -> Iterator[dict]:
    if priors := term.parameter_priors():
        yield from corners(priors, ends)


@contextmanager
def _under(values: Values) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        shown = " and ".join(f"{name} = {np.ravel(value)[0]:.3g}" for name, value in values.items())
        raise InputError(f"the priors allow {shown}, but {error}") from None
