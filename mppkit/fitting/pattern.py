"""The observed objects, read and checked against the model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mppkit.compiler.primitives import axes_among
from mppkit.engine.chain import Chain
from mppkit.engine.window import inside
from mppkit.errors import InputError
from mppkit.fitting.table import REPLICATE, By, Points, axes_in, counted, read_points
from mppkit.fitting.windows import Windows, box_round, described, is_empty, read_windows, require_filled
from mppkit.image import Image, read_image
from mppkit.objects import ObjectType
from mppkit.objects.base import labels_key
from mppkit.scene import Model, Scene
from mppkit.scene.geography import settled_window
from mppkit.space import Categorical, Uniform, Window
from mppkit.space.marks import as_label
from mppkit.terms import Intensity

if TYPE_CHECKING:
    import pandas as pd

ImageSource = Image | str | Path | ArrayLike
MOST_REPLICATES = 1000
TINY_RATE = 1e-30  # an intensity at which even a large window does not ask for too many objects


@dataclass(frozen=True)
class Pattern:
    """One point pattern.

    Attributes:
        label: its name among replicates. Empty if the table is one pattern.
        objects: the records of its objects.
        rows: each object's row in the user's table, counted from 1.
    """

    label: str
    window: Window
    objects: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class Observed:
    """All the patterns of a table.

    Attributes:
        kind: the model's object type, with the table's labels.
        notes: what the user should know about how the table was read.
    """

    kind: ObjectType
    image: Image | None
    patterns: list[Pattern]
    notes: list[str]

    def placed(self, model: Model, pattern: Pattern) -> Model:
        """The model with the table's object type and a pattern's window."""
        return model.replace(object=self.kind, window=pattern.window)


def read_patterns(
    points: Points,
    model: Model,
    image: ImageSource | None = None,
    columns: Mapping[str, str] = {},
    by: By = None,
    windows: Windows | None = None,
    drop: bool = False,
) -> Observed:
    """Read a table as `fit` does. Faulty rows are refused or, with `drop`, left out."""
    if windows is not None and not by:
        raise InputError("--windows gives the windows of replicates, so it needs --by")
    pixels = None if image is None else read_image(image, dimensions=model.dimensions)
    own_windows = {} if windows is None else read_windows(windows)
    common_window = next(iter(own_windows.values()), None) or settled_window(model, pixels)
    needs_box = pixels is None and is_empty(common_window)
    if needs_box:
        axes = "xyz"[: model.dimensions or len(axes_in(points, columns))]
    else:
        axes = "xyz"[: len(common_window.bounds(pixels)) // 2]
    kind, table, notes = _labelled_table(points, model.object, axes, columns, by)

    faulty_rows: dict[str, list[int]] = defaultdict(list)
    faulty_rows["with a value missing"] = table.index[table.isna().any(axis=1)].tolist()
    patterns = []
    for label, rows in _replicates(table.dropna()):
        if own_windows and label not in own_windows:
            raise InputError(f"--windows has no window for {label!r}")
        window = box_round(rows, axes, common_window) if needs_box else own_windows.get(label, common_window)
        if window is None:
            faulty_rows["too few to span a window"].extend(rows.index)
            continue
        scene = Scene(Model(kind, window=window, energy=Intensity(beta=TINY_RATE)), pixels)
        objects = scene.model.object.record_layout.records(rows)
        kept = np.ones(len(rows), bool)
        for fault, has_fault in _faults(scene, objects, f" of {label!r}" if own_windows else "").items():
            faulty_rows[fault].extend(rows.index[has_fault])
            kept &= ~has_fault
        if kept.any():
            patterns.append(Pattern(label, window, objects[kept], rows.index[kept].to_numpy() + 1))
            if by and not own_windows and not needs_box:
                require_filled(label, objects[kept], scene)

    left_out = _left_out(faulty_rows, drop)
    if not patterns:
        raise InputError("the table has no points in the window")
    if needs_box and by:
        notes.append(f"The model has no window, so each replicate's is the box round its {', '.join(axes)}.")
    elif needs_box:
        notes.append(f"The model has no window, so it is {described(scene)}.")
    return Observed(kind, pixels, patterns, notes + left_out)


def without_forbidden_repeats(observed: Observed, scenes: Sequence[Scene]) -> Observed:
    """Leave out points that coincide with an earlier one, if the model of the `scenes` forbids that."""
    patterns = []
    dropped_rows = []
    for scene, pattern in zip(scenes, observed.patterns, strict=True):
        dropped = forbidden(scene, pattern.objects) & repeats(pattern.objects)
        patterns.append(replace(pattern, objects=pattern.objects[~dropped], rows=pattern.rows[~dropped]))
        dropped_rows += (pattern.rows[dropped] - 1).tolist()
    notes = observed.notes + _left_out({"repeated": dropped_rows}, drop=True)
    return replace(observed, patterns=patterns, notes=notes)


def forbidden(scene: Scene, objects: np.ndarray) -> np.ndarray:
    """Which of the objects the model forbids, given the others."""
    energies = Chain(scene, 0).insert(objects).losses()[:, -1]
    return ~np.isfinite(energies)


def repeats(objects: np.ndarray) -> np.ndarray:
    """Which of the objects lie exactly where an earlier one does."""
    positions = objects[list(axes_among(objects.dtype.names or ()))]
    _, firsts = np.unique(positions, return_index=True)
    return ~np.isin(np.arange(len(objects)), firsts)


def _left_out(faulty_rows: Mapping[str, list[int]], drop: bool) -> list[str]:
    """A note on the rows that have each fault. Without `drop`, any fault is an error."""
    reports = [f"{counted(np.sort(rows) + 1)} {fault}" for fault, rows in faulty_rows.items() if rows]
    if reports and not drop:
        advice = "correct the table or the window, or leave them out: --drop"
        raise InputError("; ".join([*reports[:3], advice]))
    return [f"Left out {report}." for report in reports]


def _replicates(table: "pd.DataFrame") -> list[tuple[str, "pd.DataFrame"]]:
    """The label and the rows of each pattern."""
    if REPLICATE not in table:
        return [("", table)]
    groups = table.groupby(table[REPLICATE].map(as_label), sort=False)
    if groups.ngroups > MOST_REPLICATES:
        raise InputError(f"--by gives {groups.ngroups:,} replicates; a fit takes at most {MOST_REPLICATES:,}")
    return list(groups)


def _faults(scene: Scene, objects: np.ndarray, whose: str) -> dict[str, np.ndarray]:
    """For the description of each fault, which objects have it."""
    outside = ~inside(scene, objects)
    refused = np.isnan(Chain(scene, 0).adding(objects)).all(1)
    return {
        f"outside the window{whose} ({described(scene)})": outside,
        "with a mark out of range": refused & ~outside,
    }


def _labelled_table(
    points: Points, kind: ObjectType, axes: str, columns: Mapping[str, str], by: By
) -> tuple[ObjectType, "pd.DataFrame", list[str]]:
    """The object type with the table's labels, the table with numbers in their place, and any notes."""
    marks = kind.marks()
    categories = kind.record_layout.categories()
    constants = {
        name: mark.low for name, mark in marks.items() if isinstance(mark, Uniform) and mark.low == mark.high
    }
    varying = [name for name in marks if name not in constants]
    table, notes = read_points(points, axes, varying, list(constants), list(categories), columns, by)
    table = table.assign(**{name: value for name, value in constants.items() if name not in table})

    for name, mark in categories.items():
        values = table[name].dropna().infer_objects()
        labels = [] if mark.labels else labels_in(values, mark.count)
        if labels:
            if len(labels) != mark.count:
                shown = ", ".join(repr(label[:30]) for label in labels[:12])
                raise InputError(
                    f"the model has {mark.count} values of {name}, the table {len(labels)}: {shown}"
                )
            mark = Categorical(labels)
            if labels_key(name) in type(kind).model_fields:
                kind = kind.replace(**{labels_key(name): labels})
            else:
                notes.append(", ".join(f"{name} {k} is {label!r}" for k, label in enumerate(labels)) + ".")
        table[name] = np.nan
        table.loc[values.index, name] = mark.numbers(values)
    return kind, table, notes


def labels_in(values: "pd.Series", count: int = 0) -> list[str]:
    """The distinct labels in a column, sorted. Whole numbers from 0 to `count` - 1 need no labels."""
    if values.dtype.kind != "i":
        return sorted(set(map(as_label, values.unique())))
    if values.between(0, count - 1).all():
        return []
    return list(map(str, np.unique(values)))
