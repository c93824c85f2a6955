"""Parts are what a model is made of. Defining one registers it under its name."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BeforeValidator, PlainSerializer, SerializationInfo, ValidationInfo

from mppkit.image import Image
from mppkit.parts import registry
from mppkit.parts.inferred import Inferred
from mppkit.parts.remarks import Remark
from mppkit.parts.spec import key_error
from mppkit.parts.view import SceneView
from mppkit.parts.wording import plain_name


class Part(Inferred):
    """An object type, term, kernel, solver or output. Its fields are its keys in a model file.

    A subclass is registered under its name in snake case, or under `type_name` if it sets one. Declare
    a base for other parts with `class Base(Part, abstract=True)`.
    """

    kind: ClassVar[str]
    type_name: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raised when the part comes to compute something else, so that runs begun before are not resumed."""
    knows_crops: ClassVar[bool] = False
    """True if `prepare` allows for the image being a crop at `scene.image_bounds`, as in a mosaic's tile."""
    works_in: ClassVar[tuple[int, ...]] = 1, 2, 3
    """The numbers of axes for which this part makes sense."""
    length_powers: ClassVar[Mapping[str, int] | None] = None
    """The fields that a model's `scale` changes, each with its power of a length. None if that is unknown."""
    defaults_from_data: ClassVar[Mapping[str, Callable[[Any], Any]]] = {}
    """For fields that are None until `for_data` fills them in, the function of the `Data` that does."""

    def __init_subclass__(cls, abstract: bool = False) -> None:
        super().__init_subclass__()

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "type_name" not in vars(cls):
            cls.type_name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if not options.get("abstract"):
            registry.register(cls)

    def __call__(self, **changes: Any) -> Self:
        """A copy with other parameters: `overlap(margin=2)`."""
        return self.replace(**changes)

    def files(self) -> list[Path]:
        """The files that this part reads as it runs. Their content belongs to a run's identity."""
        values = [
            item for _, value in self for item in (value if isinstance(value, tuple | list) else [value])
        ]
        inner = [path for value in values if isinstance(value, Part) for path in value.files()]
        return [value for value in values if isinstance(value, Path)] + inner

    def for_image(self, image: Image | None) -> Self:
        """This part with whatever it estimates from the image filled in."""
        return self

    def remarks(self, scene: SceneView, result: Any) -> Iterable[Remark]:
        """What it chose, and whether the model suits the data, given the finished run's `Result`."""
        return ()

    def for_data(self, data: Any) -> Self:
        """The same from an observation's `Data`, which may be a table. It may give its fields parameters."""
        sources = self.defaults_from_data.items()
        chosen = {name: source(data) for name, source in sources if getattr(self, name) is None}
        for name, inner in self._inner().items():
            if isinstance(inner, Part) and (completed := inner.for_data(data)) is not inner:
                chosen[name] = completed
        return self.replace(**chosen) if chosen else self

    def check(self, scene: SceneView) -> None:
        """Raise `InputError` if this part makes no sense in `scene.model`."""

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        """Arguments for this part's compiled functions, by name, beyond its fields."""
        return {}


def parse_part(kind: str, given: Any, info: ValidationInfo) -> Any:
    """A part from its name, from `{type: name, ...}`, or as it is."""
    if isinstance(given, type) and issubclass(given, Part):
        given = given()
    if isinstance(given, Part) and given.kind == kind:
        return given
    if isinstance(given, str):
        given = {"type": given}
    if not isinstance(given, Mapping):
        raise ValueError(f"should be the {kind}'s name, or a mapping with a 'type' key")
    types = [key for key in given if plain_name(key) == "type"]
    if len(types) != 1:
        raise ValueError(f"needs one 'type' key that names the {kind}")
    name, context = plain_name(given[types[0]]), info.context or {}
    try:
        found = context.get("classes", {}).get((kind, name)) or registry.find(
            kind, name, context.get("plugins", ()), context.get("package", "")
        )
    except LookupError as error:
        raise key_error(types[0], str(error)) from None
    return found.model_validate({k: v for k, v in given.items() if k != types[0]}, context=info.context)


def dump_part(part: Part, info: SerializationInfo) -> dict[str, Any]:
    context = info.context or {}
    name = registry.file_name(type(part), context.get("plugins", []))
    context.get("classes", {})[part.kind, plain_name(name)] = type(part)
    fields = type(part).model_fields
    values = part.model_dump(context=context) | part._written()
    shown = {
        key: value for key, value in values.items() if value is not None or fields[key].default is not None
    }
    return {"type": name, **shown}


def parser(kind: str) -> BeforeValidator:
    """For a field that holds a part: `Annotated[Kernel, parser("kernel"), DUMPER]`."""
    return BeforeValidator(lambda given, info: parse_part(kind, given, info))


DUMPER = PlainSerializer(dump_part)
