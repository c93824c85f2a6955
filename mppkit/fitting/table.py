"""A user's table of points: its columns, and whether it holds one pattern or several."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mppkit.columns import candidates, words
from mppkit.errors import ColumnError, InputError
from mppkit.parts.wording import plain_name, suggestion
from mppkit.space.marks import as_label

if TYPE_CHECKING:
    import pandas as pd

Points: TypeAlias = "str | Path | pd.DataFrame | Mapping[str, ArrayLike] | ArrayLike"
By = str | Literal[False] | None
REPLICATE = "the replicate"  # a column's key that no mark can have
PATTERN_WORDS = re.compile(
    r"(source|tma)?(image|img|slide|plot|core|sample|replicate|rep|roi|fov|field|frame|slice|section|well|site"
    r"|stand|patient|specimen|file|pattern|census|year)(id|name|number|num|no|nr|code|index)?"
)
IMAGE_FILE = re.compile(r".*?\.(tiff?|png|jpe?g|czi|nd2|lif|svs|ndpi)\b", re.IGNORECASE)
LEAST_POINTS_PER_PATTERN = 5
MOST_POINTS_CHECKED = 20_000


def _has_named_columns(points: Points) -> bool:
    """Whether the points are a mapping of columns, or an array of records."""
    dtype = getattr(points, "dtype", None)
    return isinstance(points, Mapping) or bool(getattr(dtype, "names", None))


def as_source(points: Points, columns: Sequence[str]) -> "str | Path | pd.DataFrame":
    """The points as a file or a data frame. A plain array gets these `columns`."""
    import pandas as pd

    if isinstance(points, (str, Path, pd.DataFrame)):
        return points
    try:
        return pd.DataFrame(points, columns=None if _has_named_columns(points) else columns)
    except (ValueError, TypeError):
        raise InputError(
            f"the points should be a CSV file, a table, or rows of {', '.join(columns)}"
        ) from None


def axes_in(points: Points, names: Mapping[str, str]) -> str:
    """The axes of a table that comes without a window.

    A column z may be a height above the sea, so it counts only if the user names it.
    """
    from mppkit.tables import read_header

    if isinstance(points, list | tuple | np.ndarray):
        array = np.asarray(points)
        if not array.dtype.names:
            return "xyz"[: array.shape[1]] if array.ndim == 2 else "x"
    names = {plain_name(column): name for column, name in names.items()}
    header = read_header(as_source(points, "xy"), "xy", names)
    if "z" in names:
        return "xyz"
    return "xy" if len(header) > 1 else "x"


def read_points(
    points: Points,
    axes: str,
    marks: Sequence[str] = (),
    optional: Sequence[str] = (),
    labels: Sequence[str] = (),
    names: Mapping[str, str] = {},
    by: By = None,
) -> tuple["pd.DataFrame", list[str]]:
    """Read a table of points.

    Args:
        points: a file, a table or an array.
        axes: the coordinates that it must have.
        marks: the marks that it must have.
        optional: the marks that it may have.
        labels: the marks whose values may be text.
        names: the table's own name for a coordinate or a mark.
        by: the column that tells replicates apart, or False if the table is one pattern whatever it holds.

    Returns:
        The table, with NaN for gaps and with a column `REPLICATE` if `by` names one, and notes for the user.
    """
    from mppkit.tables import read_header, read_table

    required = [*axes, *marks]
    names = _checked_names(names, [*required, *optional])
    source = as_source(points, required)
    header = read_header(source, required, names)
    splitting: dict[str, str] = {}
    if by:
        splitting = {REPLICATE: by}
    elif by is not False:
        splitting = _possible_replicate_columns(header)
    try:
        table = read_table(
            source, required, [*optional, *splitting], [*labels, *splitting], names | splitting, gaps=True
        )
    except ColumnError as error:
        for column in required:
            if len(candidates(column, header, names.get(column))) != 1:
                raise InputError(f"{error}; say which it is: --column {column}=NAME") from None
        raise InputError(str(error)) from None

    used = {column: name for column, name in table.attrs["names"].items() if column not in splitting}
    kept = list(used)
    if by:
        if REPLICATE not in table:
            raise InputError(f"the column {by!r:.40} is empty")
        kept.append(REPLICATE)
    else:
        for key, name in splitting.items():
            if key in table and name not in used.values():
                _refuse_overlap(name, table[[*axes, key]].dropna())
    guessed = [
        f"{column} is {name!r}"
        for column, name in used.items()
        if column not in names and words(name) != words(column)
    ]
    notes = [f"Columns: {', '.join(guessed)}."] if guessed else []
    return table[kept], notes


def _checked_names(names: Mapping[str, str], columns: Sequence[str]) -> dict[str, str]:
    """The user's names for columns, with each key spelt as in `columns`."""
    known = {plain_name(column): column for column in columns}
    checked = {}
    for given, name in names.items():
        column = plain_name(given)
        if column not in known:
            raise InputError(
                f"--column {column}: there is no such coordinate or mark; {suggestion(column, known)}"
            )
        checked[known[column]] = name
    return checked


def _possible_replicate_columns(header: Sequence[str]) -> dict[str, str]:
    """The columns whose names suggest that they tell patterns apart, each under a key that no mark has."""
    columns = {}
    for name in header:
        # ImageJ puts the image's name in `Label`.
        is_suggestive = PATTERN_WORDS.fullmatch("".join(words(name))) or name == "Label"
        if is_suggestive and len(candidates(name, header, name)) == 1:
            columns[f"the {name}"] = name
    return columns


def _refuse_overlap(name: str, table: "pd.DataFrame") -> None:
    """Refuse a table whose last column splits it into patterns that lie on top of each other.

    The sign of that is that a point's nearest neighbour often belongs to another pattern.
    """
    import pandas as pd
    from scipy.spatial import KDTree

    positions = table.iloc[:, :-1].to_numpy(float)
    values = table.iloc[:, -1]
    if name == "Label" and not all(IMAGE_FILE.match(str(value)) for value in values[:100]):
        return
    groups, labels = pd.factorize(values)
    if not 2 <= len(labels) <= len(groups) / LEAST_POINTS_PER_PATTERN:
        return
    stride = len(groups) // MOST_POINTS_CHECKED + 1
    _, nearest = KDTree(positions).query(positions[::stride], 2)
    share_mixed = np.mean(groups[nearest[:, 0]] != groups[nearest[:, 1]])
    by_chance = 1 - np.square(np.bincount(groups) / len(groups)).sum()
    if share_mixed > by_chance / 4:
        shown = ", ".join(repr(as_label(label)[:30]) for label in labels[:3])
        if len(labels) > 3:
            shown += ", ..."
        raise InputError(
            f"the column {name!r} splits the table into {len(labels)} patterns that overlap ({shown}); "
            f"take them as replicates with --by {name!r}, or as one pattern with --pool"
        )


def counted(rows: np.ndarray) -> str:
    """Describe some rows of a table, as in '2 points (nos. 4, 9)'."""
    if len(rows) == 1:
        return f"1 point (no. {rows[0]})"
    listed = ", ".join(map(str, rows[:5]))
    if len(rows) > 5:
        listed += ", ..."
    return f"{len(rows):,} points (nos. {listed})"
