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
    """The base class of object types, terms, kernels, solvers, outputs and distributions.

    A part is a frozen pydantic model. Its fields are its keyword arguments in Python and its keys in a model
    file. Defining a subclass registers it under its name in snake case. To declare a base for other parts
    without registering it, write `class Base(Part, abstract=True)`.

    You will normally subclass one of its subclasses, such as `UnaryTerm` or `Kernel`. When a model is joined
    to its data, the methods that you may override are called in this order: `for_image`, `for_data` and
    `check`. `prepare` is called when its results are first needed, and `remarks` after the run.

    Example:
        ```python
        class Darkness(mpp.UnaryTerm):
            blur: mpp.Positive = 2.0

            def check(self, scene):
                scene.require_image()

            def prepare(self, scene):
                return {"blurred": gaussian_filter(scene.image.grey, self.blur)}

            @staticmethod
            def statistic(a, blurred):
                return 0.5 - mpp.pixel(blurred, a.x, a.y)
        ```

        A model file then refers to it as `{type: darkness, blur: 3}`.
    """

    kind: ClassVar[str]
    """What sort of part this is, such as `term` or `kernel`. The base class of each sort sets it."""
    type_name: ClassVar[str]
    """The part's `type` in a model file. By default it is the name of the class in snake case."""
    revision: ClassVar[int] = 1
    """Increase this when the part changes what it computes, so that earlier runs are not resumed with it."""
    knows_crops: ClassVar[bool] = False
    """True if `prepare` allows for the image being a crop at `scene.image_bounds`, as in a mosaic's tile.

    Otherwise each prepared array that has the crop's shape is passed through `scene.placed`.
    """
    works_in: ClassVar[tuple[int, ...]] = 1, 2, 3
    """The numbers of axes for which this part makes sense. A model with any other number is refused."""
    length_powers: ClassVar[Mapping[str, int] | None] = None
    """The fields that a model's `scale` changes, each with its power of a length: `{"radius": 1}`.

    An empty mapping says that no field changes. With None, an object type or a term refuses any scale but 1.
    """
    defaults_from_data: ClassVar[Mapping[str, Callable[[Any], object]]] = {}
    """Functions of the `Data`, by field. `for_data` fills in each of these fields that is still None."""

    def __init_subclass__(cls, abstract: bool = False) -> None:
        super().__init_subclass__()

    @classmethod
    def __pydantic_init_subclass__(cls, **options: bool) -> None:
        if "type_name" not in vars(cls):
            cls.type_name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if not options.get("abstract"):
            registry.register(cls)

    def __call__(self, **changes: object) -> Self:
        """Return a copy with some fields changed, as in `overlap(margin=2)`."""
        return self.replace(**changes)

    def files(self) -> list[Path]:
        """Return the files that this part reads as it runs. A run cannot be resumed once they have changed.

        By default these are the paths in its fields, and the files of the parts in its fields.
        """
        values: list[object] = []
        for _, value in self:
            values += value if isinstance(value, tuple | list) else [value]
        paths = [value for value in values if isinstance(value, Path)]
        for value in values:
            if isinstance(value, Part):
                paths += value.files()
        return paths

    def for_image(self, image: Image | None) -> Self:
        """Return this part with whatever it estimates from the image filled in. By default it is unchanged.

        It is called on the object type and on each term as a scene is made. Use `replace` to make the copy.

        Args:
            image: the run's image or a typical piece of a huge one, or None if the run has no image.
        """
        return self

    def remarks(self, scene: SceneView, result: Any) -> Iterable[Remark]:
        """Report what this part chose, and whether the model suits the data. By default there is nothing.

        It is called on every part when a run has finished. The remarks are printed and kept in the trace.

        Args:
            scene: the scene that was run.
            result: the run's `Result`.
        """
        return ()

    def for_data(self, data: Any) -> Self:
        """Return this part with whatever it estimates from an observation's data filled in.

        It is called on the object type and on each term, after `for_image`, in a model that has observations.
        The copy may have parameters in its fields. By default it applies `defaults_from_data`, and calls
        `for_data` on the parts in its fields.

        Args:
            data: the `Data` of this part if it is an observation, and otherwise of the model's first.
        """
        changes = {}
        for name, compute in self.defaults_from_data.items():
            if getattr(self, name) is None:
                changes[name] = compute(data)
        for name, inner in self._inner().items():
            if isinstance(inner, Part):
                completed = inner.for_data(data)
                if completed is not inner:
                    changes[name] = completed
        return self.replace(**changes) if changes else self

    def check(self, scene: SceneView) -> None:
        """Raise `InputError` if this part cannot be used in the scene. By default it always can.

        It is called on every part once the scene is complete. The part's name is put before the message.
        A term with parameters is checked again at the ends of their priors.
        """

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        """Compute further arguments for this part's compiled functions. By default there are none.

        It is called once for a scene, and again whenever one of the part's parameters is updated. Keep
        slow work that does not depend on parameters in `scene.derived`.

        Returns:
            Numbers and arrays, by the names of the arguments that they fill. They override fields.
        """
        return {}


def parse_part(kind: str, given: object, info: ValidationInfo) -> Any:
    """Make a part of this kind from its name, its class or `{type: name, ...}`. A part is kept as it is."""
    if isinstance(given, type) and issubclass(given, Part):
        given = given()
    if isinstance(given, Part) and given.kind == kind:
        return given
    if isinstance(given, str):
        given = {"type": given}
    if not isinstance(given, Mapping):
        raise ValueError(f"should be the {kind}'s name, or a mapping with a 'type' key")
    type_keys = [key for key in given if plain_name(key) == "type"]
    if len(type_keys) != 1:
        raise ValueError(f"needs one 'type' key that names the {kind}")
    fields = dict(given)
    name = plain_name(fields.pop(type_keys[0]))
    context = info.context or {}
    part_class = context.get("classes", {}).get((kind, name))
    if part_class is None:
        try:
            part_class = registry.find(kind, name, context.get("plugins", ()), context.get("package", ""))
        except LookupError as error:
            raise key_error(type_keys[0], str(error)) from None
    return part_class.model_validate(fields, context=info.context)


def dump_part(part: Part, info: SerializationInfo) -> dict[str, Any]:
    """Return a part as a model file writes it.

    The context's `plugins` gains the file that defines the part, and its `classes` the part's class.
    """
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
    """Return the validator for a field that holds a part: `Annotated[Kernel, parser("kernel"), DUMPER]`."""
    return BeforeValidator(lambda given, info: parse_part(kind, given, info))


DUMPER = PlainSerializer(dump_part)
"""The serialiser for a field that holds a part. It goes with `parser`."""
