"""The steps by which a scene fills in what its model leaves open."""

from collections.abc import Callable
from typing import Any

from mppkit.errors import ModelError
from mppkit.image import Image
from mppkit.kernels import BirthDeath, Kernel
from mppkit.objects import ObjectType
from mppkit.outputs import Output
from mppkit.parts import Part, SceneView, blaming
from mppkit.parts.scaling import at_scale, natural_scale
from mppkit.scene.model import Model
from mppkit.space import Window
from mppkit.terms import KindCounts

_SPACES = "on a line", "in the plane", "in a volume"


def adapted(model: Model, window: Window, image: Image | None, dimensions: int) -> Model:
    """Return the model in this window, with its lengths in pixels and its parts' estimates from the image."""
    for part in model.parts():
        _require_works(part, dimensions)
    if image and image.typical:
        image = image.typical
    model = _scaled(model, image, dimensions)
    for term in model.observations:
        if model.object.position is None and term.dimensions not in (None, dimensions):
            raise ModelError(f"the signal takes {term.dimensions} coordinates, not {dimensions}")
    parts = [_with_axes(model.object, dimensions), *model.energy]
    object_type, *terms = each_of(parts, lambda part: part.for_image(image))
    has_kinds = len(object_type.record_layout.each_kind()) > 1
    if has_kinds and not any(isinstance(term, KindCounts) for term in terms):
        terms.append(KindCounts(name="n"))
    return model.replace(object=object_type, window=window, energy=terms)


def each_of(parts: list[Any], function: Callable[[Any], Any]) -> list[Any]:
    """Apply `function` to each part, and name the part in any input error."""
    results = []
    for part in parts:
        with blaming(part):
            results.append(function(part))
    return results


def default_kernels(scene: SceneView) -> list[Kernel]:
    """Return the kernels that the object type and the terms bring, each once."""
    model = scene.model
    offered = list(model.object.kernels())
    for term in model.energy:
        offered += term.kernels(scene)
    if model.n is not None:
        offered = [kernel for kernel in offered if not isinstance(kernel, BirthDeath)]
    return list(dict.fromkeys(offered))


def default_outputs(scene: SceneView) -> list[Output]:
    """Return the outputs that the terms bring, each once."""
    return list(dict.fromkeys(output for term in scene.model.energy for output in term.outputs(scene)))


def _require_works(part: Part, dimensions: int) -> None:
    if dimensions not in part.works_in:
        spaces = " or ".join(_SPACES[count - 1] for count in part.works_in)
        raise ModelError(f"{part.kind} '{part.type_name}' works only {spaces}, not {_SPACES[dimensions - 1]}")


def _with_axes(object_type: ObjectType, dimensions: int) -> ObjectType:
    if object_type.dimensions not in (None, dimensions):
        raise ModelError(f"the object has {object_type.dimensions} dimensions, but the window {dimensions}")
    label = f"object '{object_type.type_name}'"
    clashes = object_type.marks().keys() & (object_type.position or {}).keys()
    if clashes:
        raise ModelError(f"{label}: '{min(clashes)}' is both a coordinate and a mark")
    if dimensions == 3 and "z" in object_type.marks():
        raise ModelError(f"{label}: in a volume, a mark cannot be called 'z'")
    if len(object_type.axes) == dimensions:
        return object_type
    return object_type.replace(dimensions=dimensions)


def _scaled(model: Model, image: Image | None, dimensions: int) -> Model:
    """Return the model with its `scale` applied to its parts' lengths."""
    if model.scale is None:
        return model
    scale = _automatic_scale(model, image) if model.scale == "auto" else model.scale
    if scale == 1:
        return model.replace(scale=None)
    for part in model.object, *model.energy:
        if part.length_powers is None or dimensions != 2:
            raise ModelError(
                f"{part.kind} '{part.type_name}' cannot be brought to a scale of {scale:g}; "
                "set scale=1, and give the lengths in pixels"
            )
    changes = {}
    for key in "energy", "kernels", "outputs":
        parts = getattr(model, key)
        changes[key] = None if parts is None else [at_scale(part, scale) for part in parts]
    return model.replace(object=at_scale(model.object, scale), scale=None, **changes)


def _automatic_scale(model: Model, image: Image | None) -> float:
    """Return the scale that the first term with an opinion finds in the image, or else 1."""
    if image:
        for term in model.energy:
            scale = natural_scale(term, image)
            if scale:
                return scale
    return 1.0
