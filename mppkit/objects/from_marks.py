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
from mppkit.parts.record import ObjectRecord
from mppkit.space import Categorical, Distribution, Mark, Uniform, draw_mark, is_flat
from mppkit.space.distributions import from_scipy
from mppkit.space.marks import Labels, WeightedCategorical

_FAR = 1e30  # stands for the end of a range that has none
_UNTIL_THE_DATA = 1.0, 1.0  # the range of a mark whose distribution has yet to be worked out from them


def _read_mark(given: Any, info: ValidationInfo) -> Any:
    given = from_scipy(given)
    if not isinstance(given, Distribution | Mapping):
        return _RANGE.validate_python(given)
    distribution = parse_part("distribution", given, info)
    if distribution.shape:
        raise ValueError("a mark is one number, so its distribution has no shape")
    return distribution.support() if is_flat(distribution) else distribution


def _write_mark(value: Any, info: SerializationInfo) -> Any:
    return dump_part(value, info) if isinstance(value, Distribution) else value


_RANGE: TypeAdapter = TypeAdapter(Range, config={"defer_build": True})
RangeOrDistribution = Annotated[Any, PlainValidator(_read_mark), PlainSerializer(_write_mark)]
Probabilities = Annotated[WeightedCategorical, parser("distribution"), DUMPER]


def _categorical(kind: ObjectType, mark: str, declared: Categorical) -> Categorical:
    """A categorical mark, with the labels and the probabilities that the object type's fields give it."""
    labels = getattr(kind, labels_key(mark))
    weighted = getattr(kind, f"{mark}_distribution", None)
    if weighted is None:
        return Categorical(labels) if labels else declared
    labels = labels or weighted.labels or declared.labels
    return weighted if labels == weighted.labels else weighted.replace(labels=labels)


def _extremes(kind: ObjectType, count: int = 128) -> dict[str, np.ndarray]:
    """Objects at the origin whose continuous marks are at the ends of their ranges, in many combinations."""
    table: dict[str, np.ndarray] = {axis: np.zeros(count) for axis in kind.axes}
    random = np.random.default_rng(0)
    for k, (name, mark) in enumerate(kind.marks().items()):
        if isinstance(mark, Distribution):
            low, high = np.clip(mark.widest_support(), -_FAR, _FAR).tolist()
            bit = (np.arange(count) >> (k % 7)) & 1  # seven marks go through all 128 combinations
            table[name] = np.where(bit, low, high)
        else:
            table[name] = draw_mark(mark, random, count)
    return table


def _outlines(kind: ObjectType, objects: Any, outline: Callable, name: str) -> np.ndarray:
    """The outlines of a table of objects, from the user's function of one."""
    rows = plain_objects(kind.record_layout.records(objects))
    n_axes = len(kind.axes)
    if not rows:
        return np.zeros((0, n_axes + 1, n_axes))
    try:
        vertices = np.array([outline(row) for row in rows], float)
    except AttributeError as error:
        raise InputError(f"{name}: its outline reads '{error.name}', which the object lacks") from None
    if n_axes == 1 and vertices.ndim == 2:
        return vertices[..., None]
    if vertices.shape[2:] != (n_axes,):
        raise InputError(f"{name}: its outline should give ({', '.join(kind.axes)}) for each vertex")
    return vertices


def _derive_nothing(a: ObjectRecord) -> None:
    pass


def _also_deriving(earlier: Callable, name: str, function: Callable) -> Callable:
    def derive(a: Any) -> None:
        earlier(a)
        a[name] = function(a)

    return derive


def _deriving_members(derived: Mapping[str, Callable]) -> dict[str, object]:
    """The members of an object type that has these derived values."""
    derive: Callable = _derive_nothing
    for name, function in derived.items():
        derive = _also_deriving(derive, name, function)
    return {"derived": tuple(derived), "exported": tuple(derived), "derive": staticmethod(derive)}


def _require_new_names(name: str, marks: Mapping[str, object], derived: Mapping[str, Callable]) -> None:
    for mark, given in marks.items():
        if mark in ("x", "y", "slot", "score") or not isinstance(given, Mark | FromData):
            raise InputError(
                f"{name}: '{mark}' must be a new name given a distribution, Periodic or Categorical"
            )
    for key in derived:
        if key in ("x", "y", "z", "slot", "score", *marks):
            raise InputError(f"{name}: a derived value cannot be called '{key}'")


def _range_fields(marks: Mapping[str, object]) -> dict[str, tuple]:
    """The fields by which a model changes the range or the distribution of each continuous mark."""
    fields: dict[str, tuple] = {}
    for mark, given in marks.items():
        if isinstance(given, Distribution) and not given.is_discrete:
            fields[mark] = RangeOrDistribution, Field(given, validate_default=True)
    for mark, given in marks.items():
        if isinstance(given, FromData):
            fields[mark] = RangeOrDistribution, given
    return fields


def _category_fields(marks: Mapping[str, object], keys: Mapping[str, str]) -> dict[str, tuple]:
    """The fields by which a model changes the labels and the probabilities of each categorical mark."""
    fields: dict[str, tuple] = {key: (Labels | None, None) for key in keys.values()}
    for mark in keys:
        if isinstance(marks[mark], WeightedCategorical):
            fields[f"{mark}_distribution"] = Probabilities, marks[mark]
    return fields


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
    """Define an object type by its marks. A model can change their ranges, distributions and labels.

    Args:
        name: its name in model files.
        position: by default, objects lie among the data. Otherwise give each coordinate a name and a range,
            as in `{"frequency": (0, 0.5)}`, or None for objects that have only marks.
        derived: functions of one object, by name. Terms can read their values like marks, and the catalogue
            shows them.
        outline: `outline(a)` gives one object's vertices: the two ends on a line, a polygon's corners in the
            plane, or a convex solid's in a volume. Without it, an object with a `radius` is round, and any
            other is a point.
        extent: the farthest that a vertex can be from the object's position. By default, the farthest when
            the marks are at the ends of their ranges.
        **marks: each mark's reference distribution, such as `Uniform`, `Periodic` or `Categorical`.

    Returns:
        The object type. Call it to get a copy with other ranges or distributions.

    Example:
        ```python
        Disc = mpp.object_type("disc", radius=mpp.Uniform(4, 12))
        model = mpp.Model(Disc(radius=(2, 5)), energy=mpp.intensity(1e-3))
        ```
    """
    marks = {mark: from_scipy(given) for mark, given in marks.items()}
    _require_new_names(name, marks, derived)
    ranges = _range_fields(marks)
    keys = {mark: labels_key(mark) for mark, given in marks.items() if isinstance(given, Categorical)}
    base = Round if outline is None and "radius" in marks else ObjectType

    # A stored run's identity holds the names of these closures, and the values that they enclose.
    def current_marks(self: ObjectType) -> dict[str, Mark]:
        current = dict(marks)
        for mark in ranges:
            given = getattr(self, mark) or _UNTIL_THE_DATA
            current[mark] = Uniform(*given) if isinstance(given, tuple) else given
        for mark in keys:
            current[mark] = _categorical(self, mark, marks[mark])
        return current

    def largest(self: Any) -> float:
        if extent or outline is None:
            return extent or base.extent(self)
        farthest = float(np.linalg.norm(self.outline(_extremes(self)), axis=2).max())
        return farthest if farthest < 1e-15 * _FAR else math.inf

    def outlines(self: ObjectType, objects: Any) -> np.ndarray:
        assert outline is not None
        return _outlines(self, objects, outline, name)

    def geometry(self: ObjectType) -> str:
        return "solid" if outline and len(self.axes) == 3 else ROUND_GEOMETRIES[len(self.axes) - 1]

    def check(self: ObjectType, scene: SceneView) -> None:
        """An outline for other axes should not wait for the run's end to fail."""
        self.outline(_extremes(self, 1))

    members: dict[str, object] = {"marks": current_marks, "extent": largest}
    if outline or base is Round:
        members["geometry"] = property(geometry)
    if outline:
        members |= {"outline": outlines, "vertices": staticmethod(outline), "check": check}
    if derived:
        members |= _deriving_members(derived)
    inherited = {}
    if position != "in the data":
        annotation = ObjectType.model_fields["position"].rebuild_annotation()
        inherited["position"] = annotation, Field(position or {}, validate_default=True)
    callers_module = sys._getframe(1).f_globals["__name__"]
    behaviour = subclass_with(base, name, callers_module, members)
    return define_part(behaviour, None, ranges | _category_fields(marks, keys), **inherited)
