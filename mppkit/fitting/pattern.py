"""The observed objects, read and checked against the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.compiler.primitives import axes_among
from mppkit.engine.chain import Chain
from mppkit.engine.window import inside
from mppkit.errors import InputError
from mppkit.fitting.table import REPLICATE, By, axes_in, counted, read_points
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

MOST_REPLICATES = 1000


@dataclass(frozen=True)
class Pattern:
    """Records in a window, with each one's row in the user's table (from 1), and a label among replicates."""

    label: str
    window: Window
    objects: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class Observed:
    """A table's patterns, the object type with the table's labels, and what the user should know."""

    kind: ObjectType
    image: Image | None
    patterns: list[Pattern]
    notes: list[str]

    def placed(self, model: Model, pattern: Pattern) -> Model:
        return model.replace(object=self.kind, window=pattern.window)


def read_patterns(
    points: Any,
    model: Model,
    image: Any = None,
    columns: Mapping[str, str] = {},
    by: By = None,
    windows: Windows | None = None,
    drop: bool = False,
) -> Observed:
    """Objects that are incomplete or outside the window are refused or, with `drop`, left out."""
    if windows is not None and not by:
        raise InputError("--windows gives the windows of replicates, so it needs --by")
    image = None if image is None else read_image(image, dimensions=model.dimensions)
    given = {} if windows is None else read_windows(windows)
    common = next(iter(given.values()), None) or settled_window(model, image)
    boxed = image is None and is_empty(common)
    count = (model.dimensions or len(axes_in(points, columns))) if boxed else len(common.bounds(image)) // 2
    axes = "xyz"[:count]
    kind, table, notes = _labelled_table(points, model.object, axes, columns, by)
    faults = {"with a value missing": table.index[table.isna().any(axis=1)].tolist()}
    patterns = []
    for label, part in _replicates(table.dropna()):
        if given and label not in given:
            raise InputError(f"--windows has no window for {label!r}")
        window = box_round(part, axes, common) if boxed else given.get(label, common)
        if window is None:
            faults.setdefault("too few to span a window", []).extend(part.index)
            continue
        scene = Scene(Model(kind, window=window, energy=Intensity(beta=1e-30)), image)
        objects, kept = scene.model.object.record_layout.records(part), np.ones(len(part), bool)
        for fault, at in _faults(scene, objects, f" of {label!r}" * bool(given)).items():
            faults.setdefault(fault, []).extend(part.index[at])
            kept &= ~at
        if kept.any():
            patterns.append(Pattern(label, window, objects[kept], part.index[kept].to_numpy() + 1))
            if by and not given and not boxed:
                require_filled(label, objects[kept], scene)
    left_out = _left_out(faults, drop)
    if not patterns:
        raise InputError("the table has no points in the window")
    if boxed:
        which = (
            f"each replicate's is the box round its {', '.join(axes)}" if by else f"it is {described(scene)}"
        )
        notes.append(f"The model has no window, so {which}.")
    return Observed(kind, image, patterns, notes + left_out)


def without_forbidden_repeats(observed: Observed, scenes: Sequence[Scene]) -> Observed:
    """Rounding puts points on top of each other. They count, unless the model in `scenes` forbids that."""
    patterns, rows = [], []
    for scene, pattern in zip(scenes, observed.patterns, strict=True):
        gone = forbidden(scene, pattern.objects) & repeats(pattern.objects)
        patterns.append(replace(pattern, objects=pattern.objects[~gone], rows=pattern.rows[~gone]))
        rows += (pattern.rows[gone] - 1).tolist()
    return replace(observed, patterns=patterns, notes=observed.notes + _left_out({"repeated": rows}, True))


def forbidden(scene: Scene, objects: np.ndarray) -> np.ndarray:
    """Which of the objects the model forbids, given the others."""
    return ~np.isfinite(Chain(scene, 0).insert(objects).losses()[:, -1])


def repeats(objects: np.ndarray) -> np.ndarray:
    """Which of the objects lie exactly where an earlier one does."""
    positions = objects[list(axes_among(objects.dtype.names or ()))]
    return ~np.isin(np.arange(len(objects)), np.unique(positions, return_index=True)[1])


def _left_out(faults: Mapping[str, list[int]], drop: bool) -> list[str]:
    """A note on the rows with each fault, or without `drop` an error."""
    reports = [f"{counted(np.sort(rows) + 1)} {fault}" for fault, rows in faults.items() if rows]
    if reports and not drop:
        advice = "correct the table or the window, or leave them out: --drop"
        raise InputError("; ".join([*reports[:3], advice]))
    return [f"Left out {report}." for report in reports]


def _replicates(table: "pd.DataFrame") -> list[tuple[str, "pd.DataFrame"]]:
    if REPLICATE not in table:
        return [("", table)]
    groups = table.groupby(table[REPLICATE].map(as_label), sort=False)
    if groups.ngroups > MOST_REPLICATES:
        raise InputError(f"--by gives {groups.ngroups:,} replicates; a fit takes at most {MOST_REPLICATES:,}")
    return list(groups)


def _faults(scene: Scene, objects: np.ndarray, whose: str) -> dict[str, np.ndarray]:
    outside = ~inside(scene, objects)
    refused = np.isnan(Chain(scene, 0).adding(objects)).all(1)
    return {
        f"outside the window{whose} ({described(scene)})": outside,
        "with a mark out of range": refused & ~outside,
    }


def _labelled_table(
    points: Any, kind: ObjectType, axes: str, columns: Mapping[str, str], by: By
) -> tuple[ObjectType, "pd.DataFrame", list[str]]:
    """The object type with the table's labels, and the table with numbers in their place."""
    marks, categories = kind.marks(), kind.record_layout.categories()
    constants = {k: law.low for k, law in marks.items() if isinstance(law, Uniform) and law.low == law.high}
    varied = [name for name in marks if name not in constants]
    table, notes = read_points(points, axes, varied, list(constants), list(categories), columns, by)
    table = table.assign(**{name: value for name, value in constants.items() if name not in table})
    for name, mark in categories.items():
        values = table[name].dropna().infer_objects()
        if not mark.labels and (labels := labels_in(values, mark.count)):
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
    """In sorted order. Numbers from 0 to `count` - 1 need none."""
    if values.dtype.kind != "i":
        return sorted(set(map(as_label, values.unique())))
    return [] if values.between(0, count - 1).all() else list(map(str, np.unique(values)))
