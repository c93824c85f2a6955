"""A parameter from its name and its prior."""

import keyword
import math

import numpy as np

from mppkit.common.limits import MOST_UNKNOWNS
from mppkit.errors import InputError
from mppkit.parts.unknowns import NAME, Unknown
from mppkit.space.distributions.base import Distribution
from mppkit.space.distributions.scipy_stats import from_scipy


def parameter(name: str, prior: object, shape: int | tuple[int, ...] = ()) -> Unknown:
    """Declare a number or an array that is to be inferred.

    The result can stand wherever a term, a noise or a distribution takes a real number or an array.
    Arithmetic, indices and NumPy's elementary functions make expressions of it, which can stand there too.
    Its draws appear under its name in the trace's `posterior`.

    Args:
        name: a word of letters, digits and underscores. A model file refers to it as `$name`.
        prior: one of mppkit's distributions, or a frozen continuous distribution of `scipy.stats`.
        shape: makes it an array of up to 1,000 numbers, each with this prior.

    Returns:
        The parameter, which has no value until a chain gives it one.

    Example:
        >>> import mppkit as mpp
        >>> density = mpp.parameter("density", mpp.Gamma(alpha=2, beta=100))
        >>> term = mpp.intensity(density)
        >>> effects = mpp.parameter("effects", mpp.Normal(0, 2), shape=2)
        >>> np.exp(effects[0] + 0.5 * effects[1])
        exp($effects[0] + (0.5 * $effects[1]))
    """
    if not isinstance(name, str) or not NAME.fullmatch(f"${name}") or keyword.iskeyword(name):
        raise InputError(
            f"a parameter's name should be a word of letters, digits and underscores, not {name!r}"
        )
    if hasattr(prior, "as_distribution"):  # a `Categorical` without probabilities
        prior = prior.as_distribution()
    prior = from_scipy(prior)
    if not isinstance(prior, Distribution):
        raise InputError(f"the prior of '{name}' should be a distribution such as mpp.Normal(0, 1)")
    if shape:
        prior = prior.replace(shape=shape)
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
