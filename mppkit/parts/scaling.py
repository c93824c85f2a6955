"""Bringing parts to a model's `scale`, for images whose objects are larger or smaller than usual."""

import operator
from functools import partial

from mppkit.image import Image
from mppkit.parts.hooks import hook
from mppkit.parts.part import Part
from mppkit.parts.unknowns import replaced


@hook
def natural_scale(part: Part, image: Image) -> float | None:
    """Return the `scale` that suits this image, or None if this part cannot tell.

    With `scale: auto`, each term is asked in turn, and the first answer is used.
    """
    return None


@hook
def at_scale(part: Part, scale: float) -> Part:
    """Return this part with its lengths multiplied by `scale`, as its `length_powers` say.

    It is called on the object type, terms, kernels and outputs of a model whose scale is not 1.
    """
    given = vars(part) | part._unknown
    changes = {}
    for name, power in (part.length_powers or {}).items():
        if given[name] is not None:
            changes[name] = replaced(given[name], partial(operator.mul, scale**power), object)
    return part.replace(**changes)


@hook
def prefers_whole(part: Part) -> bool:
    """Tell whether this term shrinks the image first at a `scale` above 1, so that it needs no mosaic.

    It is called when a run decides whether to solve a large image tile by tile.
    """
    return False
