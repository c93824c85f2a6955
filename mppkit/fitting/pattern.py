"""The observed objects, read and checked against the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.engine.chain import Chain
from mppkit.engine.window import inside
from mppkit.errors import InputError
from mppkit.parts.view import ranges_of
from mppkit.scene import Scene
from mppkit.space import Categorical, Uniform

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Pattern:
    """Records, each one's row in the user's table (from 1), and what the user should know about them."""

    objects: np.ndarray
    rows: np.ndarray
    notes: list[str]


def read_pattern(source: Any, scene: Scene, drop: bool) -> Pattern:
    """Objects outside the window and repeated ones are refused or, with `drop`, left out."""
    objects, notes = _records(source, scene)
    box = ", ".join(f"{axis} {low:g} to {high:g}" for axis, (low, high) in ranges_of(scene.bounds).items())
    outside = ~inside(scene, objects) | np.isnan(Chain(scene, 0).adding(objects)).all(1)
    marks = " or with a mark out of range" if set(scene.model.object.marks()) - {"type"} else ""
    faults = {
        f"outside the window ({box}){marks}": outside,
        "repeated": _repeats(objects, scene.model.object.columns) & ~outside,
    }
    rows = np.arange(1, len(objects) + 1)
    reports = [f"{counted(rows[at])} {fault}" for fault, at in faults.items() if at.any()]
    if reports and not drop:
        raise InputError(f"{'; '.join(reports)}; correct the table or the window, or leave them out: --drop")
    kept = ~np.any(list(faults.values()), axis=0)
    if not kept.any():
        raise InputError("the table has no points in the window")
    return Pattern(objects[kept], rows[kept], notes + [f"Left out {report}." for report in reports])


def counted(rows: np.ndarray) -> str:
    """Such as '2 points (nos. 4, 9)'."""
    listed = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
    return f"1 point (no. {listed})" if len(rows) == 1 else f"{len(rows):,} points (nos. {listed})"


def _repeats(objects: np.ndarray, columns: list[str]) -> np.ndarray:
    order = np.lexsort([objects[name] for name in columns])
    repeats = np.zeros(len(objects), bool)
    repeats[order[1:]] = objects[order[1:]] == objects[order[:-1]]
    return repeats


def _records(source: Any, scene: Scene) -> tuple[np.ndarray, list[str]]:
    from mppkit.tables import read_table

    kind = scene.model.object
    marks = kind.marks()
    constants = {
        k: mark.low for k, mark in marks.items() if isinstance(mark, Uniform) and mark.low == mark.high
    }
    counts = {k: mark.count for k, mark in marks.items() if isinstance(mark, Categorical)}
    required = [name for name in kind.columns if name not in constants]
    table = read_table(_as_table(source, required), required, list(constants), list(counts))
    columns: dict[str, Any] = {name: np.full(len(table), value) for name, value in constants.items()}
    columns |= {name: table[name].to_numpy() for name in table}
    notes = []
    for name, count in counts.items():
        values = columns[name]
        if len(values) and (values.dtype.kind != "i" or values.min() < 0 or values.max() >= count):
            if values.dtype.kind != "i":  # an accent can be typed in two ways
                values = table[name].str.normalize("NFC").to_numpy()
            labels, columns[name] = np.unique(values, return_inverse=True)
            if len(labels) != count:
                shown = ", ".join(repr(label)[:30] for label in labels[:12].tolist())
                raise InputError(f"the model has {count} values of {name}, the table {len(labels)}: {shown}")
            meanings = (f"{name} {k} is {label!r}" for k, label in enumerate(labels.tolist()))
            notes.append(f"{', '.join(meanings)}.")
    return kind.records(columns), notes


def _as_table(source: Any, columns: list[str]) -> "str | Path | pd.DataFrame":
    import pandas as pd

    if isinstance(source, (str, Path, pd.DataFrame)):
        return source
    named = isinstance(source, Mapping) or getattr(getattr(source, "dtype", None), "names", None)
    try:
        return pd.DataFrame(source, columns=None if named else columns)
    except (ValueError, TypeError):
        raise InputError(
            f"the points should be a CSV file, a table, or rows of {', '.join(columns)}"
        ) from None
