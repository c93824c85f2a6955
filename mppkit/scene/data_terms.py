"""Which plain terms belong to the likelihood. Parameters cannot be inferred without knowing."""

import inspect
from typing import Any

import numpy as np

from mppkit.compiler.sources import references
from mppkit.errors import InputError
from mppkit.parts import Part, SceneView
from mppkit.parts.functions import IMAGE_ARGUMENTS
from mppkit.terms import Term


def _functions(scene: SceneView, term: Term) -> list[Any]:
    return [function for function, _ in term.chain_binding(scene).functions.values() if callable(function)]


def takes_image(scene: SceneView, term: Term) -> bool:
    wanted = {name for function in _functions(scene, term) for name in inspect.signature(function).parameters}
    return bool(wanted & IMAGE_ARGUMENTS.keys() - scene.arguments(term).keys())


def require_declared(scene: SceneView, term: Term) -> None:
    """A term that has numbers in bulk may hold data, or only a map of where objects like to be."""
    if term.is_data is not None or takes_image(scene, term):
        return
    values = [value for name, value in term if name not in term._unknown]
    values += [value for function in _functions(scene, term) for _, value in references(function)]
    if type(term).prepare is not Part.prepare or any(isinstance(value, np.ndarray) for value in values):
        raise InputError(
            "say whether it is a likelihood or part of the objects' prior: declare it with is_data=True or "
            "is_data=False, or write it with `mpp.likelihood`"
        )
