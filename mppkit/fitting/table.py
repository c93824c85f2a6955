"""A user's table of points: its columns, and whether it holds one pattern or several."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mppkit.columns import candidates, words
from mppkit.errors import ColumnError, InputError
from mppkit.parts.wording import plain_name, suggestion
from mppkit.space.marks import as_label

if TYPE_CHECKING:
    import pandas as pd

By = str | Literal[False] | None
REPLICATE = "the replicate"  # a column's key that no mark can have
PATTERN_WORDS = re.compile(
    r"(source|tma)?(image|img|slide|plot|core|sample|replicate|rep|roi|fov|field|frame|slice|section|well|site"
    r"|stand|patient|specimen|file|pattern|census|year)(id|name|number|num|no|nr|code|index)?"
)
IMAGE_FILE = re.compile(r".*?\.(tiff?|png|jpe?g|czi|nd2|lif|svs|ndpi)\b", re.IGNORECASE)
LEAST_POINTS_A_PATTERN = 5


def as_source(points: Any, columns: Sequence[str]) -> "str | Path | pd.DataFrame":
    import pandas as pd

    if isinstance(points, (str, Path, pd.DataFrame)):
        return points
    named = isinstance(points, Mapping) or getattr(getattr(points, "dtype", None), "names", None)
    try:
        return pd.DataFrame(points, columns=None if named else columns)
    except (ValueError, TypeError):
        raise InputError(
            f"the points should be a CSV file, a table, or rows of {', '.join(columns)}"
        ) from None


def axes_in(points: Any, names: Mapping[str, str]) -> str:
    """For want of a window. A z may be a height above the sea, so it counts only if the user names it."""
    from mppkit.tables import read_header

    if isinstance(points, list | tuple | np.ndarray) and not getattr(np.asarray(points).dtype, "names", None):
        return "xyz"[: np.shape(points)[1] if np.ndim(points) == 2 else 1]
    names = {plain_name(column): name for column, name in names.items()}
    header = read_header(as_source(points, "xy"), "xy", names)
    return "xyz" if "z" in names else "xy" if len(header) > 1 else "x"


def read_points(
    points: Any,
    axes: str,
    marks: Sequence[str] = (),
    optional: Sequence[str] = (),
    labels: Sequence[str] = (),
    names: Mapping[str, str] = {},
    by: By = None,
) -> tuple["pd.DataFrame", list[str]]:
    """The table, with NaN for gaps and with a column `REPLICATE` if `by` names one, and remarks on it."""
    from mppkit.tables import read_header, read_table

    required, known = [*axes, *marks], {plain_name(column): column for column in [*axes, *marks, *optional]}
    for column in set(map(plain_name, names)) - set(known):
        raise InputError(
            f"--column {column}: there is no such coordinate or mark; {suggestion(column, known)}"
        )
    names, source = {known[plain_name(k)]: name for k, name in names.items()}, as_source(points, required)
    header = read_header(source, required, names)
    splits = {REPLICATE: by} if by else {} if by is False else _suspects(header)
    try:
        table = read_table(
            source, required, [*optional, *splits], [*labels, *splits], names | splits, gaps=True
        )
    except ColumnError as error:
        lacking = next((c for c in required if len(candidates(c, header, names.get(c))) != 1), None)
        raise InputError(f"{error}" + f"; say which it is: --column {lacking}=NAME" * bool(lacking)) from None
    used = {column: name for column, name in table.attrs["names"].items() if column not in splits}
    if by and REPLICATE not in table:
        raise InputError(f"the column {by!r:.40} is empty")
    for key in splits if not by else ():
        if key in table and splits[key] not in used.values():
            _refuse_overlap(splits[key], table[[*axes, key]].dropna())
    guessed = [f"{k} is {name!r}" for k, name in used.items() if k not in names and words(name) != words(k)]
    return table[[*used, *[REPLICATE] * bool(by)]], [f"Columns: {', '.join(guessed)}."] * bool(guessed)


def _suspects(header: Sequence[str]) -> dict[str, str]:
    """Columns that may tell patterns apart. ImageJ puts the image's name in `Label`."""
    named = [name for name in header if PATTERN_WORDS.fullmatch("".join(words(name))) or name == "Label"]
    return {f"the {name}": name for name in named if len(candidates(name, header, name)) == 1}


def _refuse_overlap(name: str, table: "pd.DataFrame") -> None:
    """In patterns that lie on top of each other, a point's nearest neighbour is often another pattern's."""
    import pandas as pd
    from scipy.spatial import KDTree

    positions, values = table.iloc[:, :-1].to_numpy(float), table.iloc[:, -1]
    if name == "Label" and not all(IMAGE_FILE.match(str(value)) for value in values[:100]):
        return
    groups, labels = pd.factorize(values)
    if not 2 <= len(labels) <= len(groups) / LEAST_POINTS_A_PATTERN:
        return
    tried = slice(None, None, len(groups) // 20_000 + 1)
    nearest = KDTree(positions).query(positions[tried], 2)[1]
    by_chance = 1 - np.square(np.bincount(groups) / len(groups)).sum()
    if np.mean(groups[nearest[:, 0]] != groups[nearest[:, 1]]) > by_chance / 4:
        shown = ", ".join(repr(as_label(label)[:30]) for label in labels[:3]) + ", ..." * (len(labels) > 3)
        raise InputError(
            f"the column {name!r} splits the table into {len(labels)} patterns that overlap ({shown}); "
            f"take them as replicates with --by {name!r}, or as one pattern with --pool"
        )


def counted(rows: np.ndarray) -> str:
    """Such as '2 points (nos. 4, 9)'."""
    listed = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
    return f"1 point (no. {listed})" if len(rows) == 1 else f"{len(rows):,} points (nos. {listed})"
