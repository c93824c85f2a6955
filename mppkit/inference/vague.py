"""Priors that spread over more orders of magnitude than floating-point numbers can follow."""

import sys

import numpy as np

from mppkit.errors import InputError
from mppkit.parts import SceneView
from mppkit.space import Categorical, Distribution

ADVICE = "give it a prior over the sizes that are plausible, such as `loguniform` or `halfnormal`"


def is_too_vague(prior: Distribution) -> bool:
    """Whether the prior's lower quartile is lost in rounding when added to its upper one."""
    if isinstance(prior, Categorical):
        return False
    lower, upper = prior.quantiles([0.25, 0.75]).tolist()
    low, high = prior.support()
    return 0 <= low < high and not (np.isfinite(upper) and lower > sys.float_info.epsilon * upper)


def require_informative_marks(scene: SceneView) -> None:
    """Refuse a mark whose prior is too vague.

    Births from such a prior are nearly all invisible, and moves take their lengths from its median.
    """
    for marks in scene.model.object.record_layout.marks_of_kinds():
        for name, mark in marks.items():
            if isinstance(mark, Distribution) and is_too_vague(mark):
                lower, upper = mark.quantiles([0.25, 0.75])
                raise InputError(
                    f"the prior of the mark '{name}' is too vague to sample, as its middle half runs from "
                    f"{lower:.1g} to {upper:.1g}; {ADVICE}"
                )
