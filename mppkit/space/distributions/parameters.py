"""A parameter from its name and its prior."""

import keyword
import math
from typing import Any

import numpy as np

from mppkit.common.limits import MOST_UNKNOWNS
from mppkit.errors import InputError
from mppkit.parts.unknowns import NAME, Unknown
from mppkit.space.distributions.base import Distribution
from mppkit.space.distributions.scipy_stats import from_scipy


def parameter(name: str, prior: Any, shape: int | tuple[int, ...] = ()) -> Unknown:
    """A number, or an array of this shape, to be inferred. It appears under its name in `posterior`.

    The prior is one of our distributions, or a frozen continuous one of `scipy.stats`.

    >>> from mppkit import Uniform
    >>> 2 * parameter("width", Uniform(1, 3)) + 1
    (2.0 * $width) + 1.0
    """
    if not isinstance(name, str) or not NAME.fullmatch(f"${name}") or keyword.iskeyword(name):
        raise InputError(
            f"a parameter's name should be a word of letters, digits and underscores, not {name!r}"
        )
    prior = from_scipy(prior.as_distribution() if hasattr(prior, "as_distribution") else prior)
    if not isinstance(prior, Distribution):
        raise InputError(f"the prior of '{name}' should be a distribution such as mpp.Normal(0, 1)")
    prior = prior.replace(shape=shape) if shape else prior
    if math.prod(prior.shape) > MOST_UNKNOWNS:
        raise InputError(f"'{name}' may hold at most {MOST_UNKNOWNS:,} numbers")
    low, high = prior.widest_support()
    first = float(np.ravel(prior.first_value())[0])
    if prior.is_discrete:
        if prior.log_densities(first) == -math.inf:
            raise InputError(f"'{name}' should start at a whole number that its prior allows, not {first:g}")
    elif not low < first < high:
        raise InputError(f"'{name}' should start strictly between {low:g} and {high:g}")
    if name in prior.parameter_priors():
        raise InputError(f"the prior of '{name}' depends on a parameter of the same name")
    return Unknown(f"${name}", prior.parameter_priors() | {name: prior}, prior.shape)
