"""Several kinds of object in one record: a `type`, and the union of their marks."""

import inspect
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from mppkit.compiler.bundle import Bundle
from mppkit.compiler.primitives import unpack
from mppkit.engine.window import ObjectTable
from mppkit.errors import InputError
from mppkit.image import Image
from mppkit.kernels import ChangeKind, Kernel, Perturb
from mppkit.kernels.general import kernel_name
from mppkit.objects.base import ObjectType
from mppkit.objects.layout import RecordLayout, column_names
from mppkit.objects.overlap import Overlap
from mppkit.objects.round import Round
from mppkit.parts import DUMPER, SceneView, parser
from mppkit.parts.record import ObjectRecord
from mppkit.parts.scaling import at_scale
from mppkit.parts.unknowns import Values, merged
from mppkit.space import Categorical, Mark, ends
from mppkit.space.marks import MOST_TYPES, Labels, absent_value, circle_of

if TYPE_CHECKING:
    import pandas as pd


class Kinds(ObjectType):
    """Objects of several kinds. A list in the place of a model's object type stands for it.

    The mark `type` is the kind's place among the `members`. Marks of one name share a column, in which each
    kind has its own distribution. An object has NaN for a mark that its kind lacks, or -1 for a category.

    Attributes:
        members: the kinds' object types.
        labels: what the kinds are called. By default, their types' names.

    Example:
        >>> from mppkit import Point, Segment
        >>> list(Kinds(members=[Point(), Segment()]).marks())
        ['type', 'length', 'angle']
    """

    members: tuple[Annotated[ObjectType, parser("object"), DUMPER], ...] = Field(
        min_length=2, max_length=MOST_TYPES
    )
    labels: Labels | None = None

    knows_crops = True

    @model_validator(mode="after")
    def _share_a_space(self) -> Self:
        if len(set(self._labels())) != len(self.members):
            raise ValueError(
                "each kind needs a name of its own: use {type: kinds, members: ..., labels: ...}"
            )
        position = self.members[0].position
        # As text, since the order of the coordinates matters too.
        if len({str(kind.position) for kind in self.members}) > 1 or self.position not in (None, position):
            raise ValueError("the kinds should all have the same `position`")
        given = {self.dimensions, *(kind.dimensions for kind in self.members)} - {None}
        if len(given) > 1 or not self.works_in:
            raise ValueError("the kinds should all have the same number of dimensions")
        dimensions = given.pop() if given else None
        members = tuple(
            kind if kind.dimensions == dimensions else kind.replace(dimensions=dimensions)
            for kind in self.members
        )
        vars(self).update(position=position, dimensions=dimensions, members=members)
        self._require_agreeing_marks()
        return self

    def _require_agreeing_marks(self) -> None:
        columns = self.marks()
        for label, kind in self.record_layout.each_kind().items():
            if "type" in kind.marks():
                raise ValueError(f"'{label}' has a mark called 'type', which here is an object's kind")
            for name in kind.derived:
                if name in columns:
                    raise ValueError(f"'{name}' is derived for '{label}', but is a mark of another kind")
            for name, mark in kind.marks().items():
                if _form(mark) != _form(columns[name]):
                    raise ValueError(f"the kinds' marks '{name}' should have the same categories or period")

    def _labels(self) -> tuple[str, ...]:
        return self.labels or tuple(kind.type_name for kind in self.members)

    def marks(self) -> dict[str, Mark]:
        """Each column's distribution is here that of the first kind to have it."""
        marks: dict[str, Mark] = {"type": Categorical(self._labels())}
        for kind in self.members:
            for name, mark in kind.marks().items():
                marks.setdefault(name, mark)
        return marks

    @property
    def record_layout(self) -> RecordLayout:
        return KindsLayout(self)

    def kernels(self) -> list[Kernel]:
        """Each mark has a step of its own, since objects of other kinds tell nothing about it."""
        moves = [kernel for kernel in super().kernels() if not isinstance(kernel, Perturb)]
        varied = [name for kind in self.members for name, mark in kind.marks().items() if np.ptp(ends(mark))]
        for name in dict.fromkeys(varied):
            moves.append(Perturb(marks=(name,), name=kernel_name("perturb", name)))
        return [*moves, ChangeKind(weight=4)]

    @property
    def works_in(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(count for count in (1, 2, 3) if all(count in kind.works_in for kind in self.members))

    @property
    def geometry(self) -> Any:  # type: ignore[override]
        """Kinds whose outlines are of different sorts are all drawn as points."""
        first, *others = {kind.geometry for kind in self.members}
        return "point" if others else first

    def extent(self) -> float:
        return max(kind.extent() for kind in self.members)

    def outline(self, objects: Any) -> np.ndarray:
        if self.geometry == "point":
            return super().outline(objects)
        records = self.record_layout.records(objects)
        groups = [
            (kind.outline(records[rows]), rows) for kind, rows in self.record_layout.rows_by_kind(records)
        ]
        count = max(own.shape[1] for own, _ in groups)
        outlines = np.zeros((len(records), count, len(self.axes)))
        for own, rows in groups:  # one with fewer vertices repeats its last
            outlines[rows] = own[:, np.minimum(np.arange(count), own.shape[1] - 1)]
        return outlines

    def overlap(self) -> Overlap:
        if not all(isinstance(kind, Round) for kind in self.members):
            raise InputError("among several kinds of object, it needs each to be round, with a `radius`")
        return self.members[0].overlap()

    @property
    def derived(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(name for kind in self.members for name in kind.derived))

    @property
    def exported(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(name for kind in self.members for name in kind.exported))

    @property
    def derive(self) -> Callable | None:  # type: ignore[override]
        derive: Callable = _nothing
        for name in self.derived:
            derive = _also_emptying(derive, name)
        for number, kind in enumerate(self.members):
            if kind.derive:
                derive = _also_deriving(derive, number, kind.derive)
        return None if derive is _nothing else derive

    def prepare(self, scene: SceneView) -> dict[str, Any]:
        """The further arguments of each kind's `derive`."""
        of_kinds = {}
        for number, kind in enumerate(self.members):
            wanted = list(inspect.signature(kind.derive).parameters.values())[1:] if kind.derive else []
            known = scene.arguments(kind)
            of_kinds[f"kind_{number}"] = {own.name: known.get(own.name, own.default) for own in wanted}
        return {"of_kinds": of_kinds}

    def parameter_priors(self) -> dict[str, Any]:
        return merged(*(kind.parameter_priors() for kind in self.members))

    def _assembled(self, values: Values, checked: bool, at_values: Callable[[Any], Any]) -> Self:
        return self.model_copy(update={"members": tuple(map(at_values, self.members))})

    def for_image(self, image: Image | None) -> Self:
        return self.replace(members=[kind.for_image(image) for kind in self.members])

    def for_data(self, data: Any) -> Self:
        return self.replace(members=[kind.for_data(data) for kind in self.members])

    @property
    def length_powers(self) -> Any:  # type: ignore[override]
        return None if any(kind.length_powers is None for kind in self.members) else {}

    def at_scale(self, scale: float) -> Self:
        return self.replace(members=[at_scale(kind, scale) for kind in self.members])


class KindsLayout(RecordLayout):
    """An object has an empty value for each mark that its kind lacks."""

    kind: Kinds

    def each_kind(self) -> dict[str, ObjectType]:
        return dict(zip(self.kind._labels(), self.kind.members, strict=True))

    def rows_by_kind(self, objects: Any) -> list[tuple[ObjectType, np.ndarray]]:
        return [(kind, np.asarray(objects["type"]) == k) for k, kind in enumerate(self.kind.members)]

    def marks_of_kinds(self) -> list[dict[str, Mark]]:
        first = {"type": self.kind.marks()["type"]}
        return [first | kind.marks() for kind in self.kind.members]

    def draw_marks(self, records: np.ndarray, random: np.random.Generator) -> None:
        records["type"] = random.integers(len(self.kind.members), size=len(records))
        for kind, rows in self.rows_by_kind(records):
            own = records[rows]
            for name, mark in self.kind.marks().items():
                if name != "type":
                    own[name] = absent_value(mark)
            kind.record_layout.draw_marks(own, random)
            records[rows] = own

    def records(self, table: ObjectTable) -> np.ndarray:
        """A row needs only the marks of its own kind."""
        if isinstance(table, np.ndarray) and table.dtype == self.dtype:
            return table.copy()
        names = column_names(table)
        if "type" not in names:
            raise InputError("the table of objects has no column 'type', for each one's kind")
        types = self.categories()["type"].numbers(table["type"])
        if not np.isin(types, range(len(self.kind.members))).all():
            raise InputError(
                f"the column 'type' needs one of {', '.join(self.kind._labels())} for each object"
            )
        records = np.zeros(len(types), self.dtype)
        for name, mark in self.kind.marks().items():
            records[name] = types if name == "type" else absent_value(mark)
        for kind, rows in self.rows_by_kind(records):
            has_columns = kind.marks() or kind.position != {} or "x" in names
            if rows.any() and has_columns:
                own = kind.record_layout.records({name: np.asarray(table[name])[rows] for name in names})
                for name in kind.record_layout.columns:
                    records[name][rows] = own[name]
        return records

    def labelled(self, table: "pd.DataFrame") -> "pd.DataFrame":
        present = {name: table[name] >= 0 for name in self.categories() if name != "type" and name in table}
        table = super().labelled(table)
        return table.assign(**{name: table[name].where(rows) for name, rows in present.items()})


def _form(mark: Mark) -> object:
    """What two marks must agree in, to share a column."""
    return mark.names if isinstance(mark, Categorical) else circle_of(mark)


def _nothing(a: ObjectRecord, of_kinds: Bundle) -> None:
    pass


def _also_emptying(earlier: Callable, name: str) -> Callable:
    def derive(a: Any, of_kinds: Bundle) -> None:
        earlier(a, of_kinds)
        a[name] = math.nan

    return derive


def _also_deriving(earlier: Callable, number: int, own: Callable) -> Callable:
    def derive(a: Any, of_kinds: Bundle) -> None:
        earlier(a, of_kinds)
        if a.type == number:
            own(a, *unpack(unpack(of_kinds)[number]))

    return derive
