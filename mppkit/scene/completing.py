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
    """The model in this window, with its lengths in pixels and its parts' estimates from the image."""
    for part in model.parts():
        _require_works(part, dimensions)
    image = image and (image.typical or image)
    model = _scaled(model, image, dimensions)
    for term in model.observations:
        if model.object.position is None and term.dimensions not in (None, dimensions):
            raise ModelError(f"the signal takes {term.dimensions} coordinates, not {dimensions}")
    parts = [_with_axes(model.object, dimensions), *model.energy]
    kind, *terms = each_of(parts, lambda part: part.for_image(image))
    if len(kind.record_layout.each_kind()) > 1 and not any(isinstance(term, KindCounts) for term in terms):
        terms.append(KindCounts(name="n"))
    return model.replace(object=kind, window=window, energy=terms)


def each_of(parts: list[Any], function: Callable[[Any], Any]) -> list[Any]:
    """`function` of each part. An input error names the part."""
    results = []
    for part in parts:
        with blaming(part):
            results.append(function(part))
    return results


def default_kernels(scene: SceneView) -> list[Kernel]:
    model = scene.model
    offered = [*model.object.kernels(), *(kernel for term in model.energy for kernel in term.kernels(scene))]
    return [k for k in dict.fromkeys(offered) if model.n is None or not isinstance(k, BirthDeath)]


def default_outputs(scene: SceneView) -> list[Output]:
    return list(dict.fromkeys(output for term in scene.model.energy for output in term.outputs(scene)))


def _require_works(part: Part, dimensions: int) -> None:
    if dimensions not in part.works_in:
        spaces = " or ".join(_SPACES[count - 1] for count in part.works_in)
        raise ModelError(f"{part.kind} '{part.type_name}' works only {spaces}, not {_SPACES[dimensions - 1]}")


def _with_axes(kind: ObjectType, dimensions: int) -> ObjectType:
    if kind.dimensions not in (None, dimensions):
        raise ModelError(f"the object has {kind.dimensions} dimensions, but the window {dimensions}")
    for name in kind.marks().keys() & (kind.position or {}).keys():
        raise ModelError(f"object '{kind.type_name}': '{name}' is both a coordinate and a mark")
    if dimensions == 3 and "z" in kind.marks():
        raise ModelError(f"object '{kind.type_name}': in a volume, a mark cannot be called 'z'")
    return kind if len(kind.axes) == dimensions else kind.replace(dimensions=dimensions)


def _scaled(model: Model, image: Image | None, dimensions: int) -> Model:
    scale: Any = model.scale
    if scale == "auto":
        offers = (natural_scale(term, image) for term in model.energy) if image else ()
        scale = next(filter(None, offers), 1.0)
    if scale is None or scale == 1:
        return model if scale is None else model.replace(scale=None)
    for part in model.object, *model.energy:
        if part.length_powers is None or dimensions != 2:
            raise ModelError(
                f"{part.kind} '{part.type_name}' cannot be brought to a scale of {scale:g}; "
                "set scale=1, and give the lengths in pixels"
            )
    lists = {key: getattr(model, key) for key in ("energy", "kernels", "outputs")}
    changes = {key: parts and [at_scale(part, scale) for part in parts] for key, parts in lists.items()}
    return model.replace(object=at_scale(model.object, scale), scale=None, **changes)
