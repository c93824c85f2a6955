"""An object type from a name and its marks."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, SerializationInfo, TypeAdapter, ValidationInfo

from mppkit.errors import InputError
from mppkit.objects.base import ROUND_GEOMETRIES, ObjectType, labels_key, plain_objects
from mppkit.objects.round import Round
from mppkit.parts import DUMPER, SceneView, parser
from mppkit.parts.data_arguments import FromData
from mppkit.parts.fields import Range
from mppkit.parts.functions import define_part, subclass_with
from mppkit.parts.part import dump_part, parse_part
from mppkit.space import Categorical, Distribution, Mark, Uniform, draw_mark, is_flat
from mppkit.space.distributions import from_scipy
from mppkit.space.marks import Labels, WeightedCategorical

_FAR = 1e30  # stands for the end of a range that has none
_UNTIL_THE_DATA = 1.0, 1.0  # the range of a mark whose distribution has yet to be worked out from them


def _read_mark(given: Any, info: ValidationInfo) -> Any:
    given = from_scipy(given)
    if not isinstance(given, Distribution | Mapping):
        return _RANGE.validate_python(given)
    law = parse_part("distribution", given, info)
    if law.shape:
        raise ValueError("a mark is one number, so its distribution has no shape")
    return law.support() if is_flat(law) else law


def _write_mark(value: Any, info: SerializationInfo) -> Any:
    return dump_part(value, info) if isinstance(value, Distribution) else value


_RANGE: TypeAdapter = TypeAdapter(Range, config={"defer_build": True})
RangeOrLaw = Annotated[Any, PlainValidator(_read_mark), PlainSerializer(_write_mark)]
Probabilities = Annotated[WeightedCategorical, parser("distribution"), DUMPER]


def _categorical(kind: ObjectType, mark: str, declared: Categorical) -> Categorical:
    """With the labels and the probabilities that the object type's fields give it."""
    labels, weighted = getattr(kind, labels_key(mark)), getattr(kind, f"{mark}_distribution", None)
    if weighted is None:
        return Categorical(labels) if labels else declared
    labels = labels or weighted.labels or declared.labels
    return weighted if labels == weighted.labels else weighted.replace(labels=labels)


def _extremes(kind: ObjectType, count: int = 128) -> dict[str, np.ndarray]:
    """Objects at the origin whose continuous marks are at the ends of their ranges, in many combinations."""
    table, rows = {axis: np.zeros(count) for axis in kind.axes}, np.arange(count)
    random = np.random.default_rng(0)
    for k, (name, law) in enumerate(kind.marks().items()):
        if isinstance(law, Distribution):
            table[name] = np.where(rows >> k % 7 & 1, *np.clip(law.widest_support(), -_FAR, _FAR))
        else:
            table[name] = draw_mark(law, random, count)
    return table


def _derive_nothing(a: Any) -> None:
    pass


def _also_deriving(earlier: Callable, name: str, function: Callable) -> Callable:
    def derive(a: Any) -> None:
        earlier(a)
        a[name] = function(a)

    return derive


def object_type(
    name: str,
    /,
    *,
    position: Mapping[str, tuple[float, float]] | Literal["in the data"] | None = "in the data",
    derived: Mapping[str, Callable] = {},
    outline: Callable | None = None,
    extent: float = 0.0,
    **marks: Any,
) -> Any:
    """An object type with the given marks. A model file can change their ranges, distributions and labels.

    `position` is a place in the data by default. It may instead give each coordinate a name and range, as in
    `{"frequency": (0, 0.5)}`, or be None for objects that have only marks. `derived` holds functions of one
    object. Terms can read their values like marks, and the catalogue shows them.

    `outline(a)` gives one object's vertices: the two ends on a line, a polygon's corners in the plane, a
    convex solid's in a volume. Without it, an object with a `radius` is round and any other a point.
    `extent`, the farthest that a vertex can be from the object's position, is
    by default the farthest when the marks are at the ends of their ranges.
    """
    marks = {mark: from_scipy(given) for mark, given in marks.items()}
    for mark, law in marks.items():
        if mark in ("x", "y", "slot", "score") or not isinstance(law, Mark | FromData):
            raise InputError(
                f"{name}: '{mark}' must be a new name given a distribution, Periodic or Categorical"
            )
    laws = {mark: law for mark, law in marks.items() if isinstance(law, Distribution) and not law.is_discrete}
    ranges = {mark: (RangeOrLaw, Field(law, validate_default=True)) for mark, law in laws.items()}
    ranges |= {mark: (RangeOrLaw, law) for mark, law in marks.items() if isinstance(law, FromData)}
    for taken in derived.keys() & {"x", "y", "z", "slot", "score", *marks}:
        raise InputError(f"{name}: a derived value cannot be called '{taken}'")
    keys = {mark: labels_key(mark) for mark, law in marks.items() if isinstance(law, Categorical)}
    base = Round if outline is None and "radius" in marks else ObjectType

    def current_marks(self: ObjectType) -> dict[str, Mark]:
        given = {mark: getattr(self, mark) or _UNTIL_THE_DATA for mark in ranges}
        given |= {mark: _categorical(self, mark, marks[mark]) for mark in keys}
        return marks | {mark: Uniform(*law) if isinstance(law, tuple) else law for mark, law in given.items()}

    def largest(self: Any) -> float:
        if extent or outline is None:
            return extent or base.extent(self)
        farthest = float(np.linalg.norm(self.outline(_extremes(self)), axis=2).max())
        return farthest if farthest < 1e-15 * _FAR else math.inf

    def outlines(self: ObjectType, objects: Any) -> np.ndarray:
        rows, count = plain_objects(self.record_layout.records(objects)), len(self.axes)
        assert outline is not None
        try:
            vertices = np.array([outline(row) for row in rows] or np.zeros((0, count + 1, count)), float)
        except AttributeError as error:
            raise InputError(f"{name}: its outline reads '{error.name}', which the object lacks") from None
        if count == 1 and vertices.ndim == 2:
            return vertices[..., None]
        if vertices.shape[2:] != (count,):
            raise InputError(f"{name}: its outline should give ({', '.join(self.axes)}) for each vertex")
        return vertices

    def geometry(self: ObjectType) -> str:
        return "solid" if outline and len(self.axes) == 3 else ROUND_GEOMETRIES[len(self.axes) - 1]

    def check(self: ObjectType, scene: SceneView) -> None:
        """An outline for other axes should not wait for the run's end to fail."""
        self.outline(_extremes(self, 1))

    members: dict[str, Any] = {"marks": current_marks, "extent": largest}
    if outline or base is Round:
        members["geometry"] = property(geometry)
    if outline:
        members |= {"outline": outlines, "vertices": staticmethod(outline), "check": check}
    if derived:
        derive = _derive_nothing
        for key, function in derived.items():
            derive = _also_deriving(derive, key, function)
        members |= {"derived": (*derived,), "exported": (*derived,), "derive": staticmethod(derive)}
    module = sys._getframe(1).f_globals["__name__"]
    labels: dict[str, Any] = {key: (Labels | None, None) for key in keys.values()}
    for mark in keys:
        if isinstance(marks[mark], WeightedCategorical):
            labels[f"{mark}_distribution"] = Probabilities, marks[mark]
    defaults = {}
    if position != "in the data":
        field = ObjectType.model_fields["position"]
        defaults["position"] = field.rebuild_annotation(), Field(position or {}, validate_default=True)
    return define_part(subclass_with(base, name, module, members), None, ranges | labels, **defaults)
