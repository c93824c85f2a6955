"""Bringing parts to a model's `scale`, for images whose objects are larger or smaller than usual."""

import operator
from functools import partial
from typing import Any

from mppkit.image import Image
from mppkit.parts.hooks import hook
from mppkit.parts.unknowns import replaced


@hook
def natural_scale(part: Any, image: Image) -> float | None:
    """The `scale` that suits this image, if this part can tell."""
    return None


@hook
def at_scale(part: Any, scale: float) -> Any:
    """This part with its lengths multiplied."""
    given, changes = vars(part) | part._unknown, {}
    for name, power in (part.length_powers or {}).items():
        if given[name] is not None:
            changes[name] = replaced(given[name], partial(operator.mul, scale**power), object)
    return part.replace(**changes)


@hook
def prefers_whole(part: Any) -> bool:
    """Whether, at a `scale` above 1, this part reduces the image first, so that it needs no mosaic."""
    return False
