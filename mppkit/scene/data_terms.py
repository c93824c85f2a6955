"""Which plain terms belong to the likelihood. Parameters cannot be inferred without knowing."""

import inspect
from collections.abc import Callable

import numpy as np

from mppkit.compiler.sources import references
from mppkit.errors import InputError
from mppkit.parts import Part, SceneView
from mppkit.parts.functions import IMAGE_ARGUMENTS
from mppkit.terms import Term


def _functions(scene: SceneView, term: Term) -> list[Callable]:
    return [function for function, _ in term.chain_binding(scene).functions.values() if callable(function)]


def takes_image(scene: SceneView, term: Term) -> bool:
    """Tell whether one of a term's compiled functions has an argument that the run's image fills."""
    wanted: set[str] = set()
    for function in _functions(scene, term):
        wanted.update(inspect.signature(function).parameters)
    unfilled = wanted - scene.arguments(term).keys()
    return any(name in unfilled for name in IMAGE_ARGUMENTS)


def require_declared(scene: SceneView, term: Term) -> None:
    """Refuse a term that has arrays but does not say whether they are data.

    They could as well be a map of where objects like to be, which belongs to the prior.
    """
    if term.is_data is not None or takes_image(scene, term):
        return
    values = [value for name, value in term if name not in term._unknown]
    values += [value for function in _functions(scene, term) for _, value in references(function)]
    if type(term).prepare is not Part.prepare or any(isinstance(value, np.ndarray) for value in values):
        raise InputError(
            "say whether it is a likelihood or part of the objects' prior: declare it with is_data=True or "
            "is_data=False, or write it with `mpp.likelihood`"
        )
