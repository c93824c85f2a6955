"""Which of a table's columns is meant, by the names that other programs give them."""

import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence

from mppkit.errors import ColumnError

UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")
WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")
MICRO = str.maketrans("μΜ", "uU")
LENGTH_UNITS = frozenset({"px", "pixel", "pixels", "nm", "um", "micron", "microns", "mm", "cm", "m", "km"})
ASIDES = LENGTH_UNITS | frozenset(
    "centroid center centre position pos location loc coordinate coord global utm cell point".split()  # noqa: SIM905
)
"""Words that leave a column's meaning as it is."""

SYNONYMS = {
    "x": {"xm", "gx", "easting", "east"},
    "y": {"ym", "gy", "northing", "north"},
    "type": {"classification", "class", "celltype", "phenotype", "species", "sp", "spp", "taxon"},
    "exposure": {"exposuretime", "exptime"},
}
ERROR_WORDS = frozenset("error errors err e uncertainty unc sigma sd std stddev stdev esd su se d".split())  # noqa: SIM905
LONE_ERROR_WORDS = ERROR_WORDS - {"e", "d"}
"""These mean an error by themselves. The others do so only beside the observed column's name, as in `dy`."""

POSITION_ERROR_WORDS = (
    frozenset({"error", "errors", "err", "uncertainty", "unc", "precision", "se", "lp"}),
    frozenset({"sigma", "sd", "std", "stddev", "stdev"}),
)


def words(name: str) -> list[str]:
    """Split a heading into lower-case words, without its unit.

    >>> words("ImageNumber"), words("Centroid X (m)")
    (['image', 'number'], ['centroid', 'x'])
    """
    text = unicodedata.normalize("NFKC", _without_unit(name)).translate(MICRO)
    return [word.lower() for word in WORD.findall(text)]


def is_unit(cell: str) -> bool:
    """Tell whether a cell is a unit: one of length, any in brackets, or a dash for none.

    >>> [is_unit(cell) for cell in ("µm", "(1/cm)", "[-]", "(2.5)", "oak")]
    [True, True, True, False, False]
    """
    text = cell.strip()
    if text.strip("()[]") == "-":
        return True
    if UNIT.fullmatch(text):
        return any(map(str.isalpha, text))
    return text.isalpha() and "".join(words(text)) in LENGTH_UNITS


def _without_unit(name: str) -> str:
    return UNIT.sub("", name[:200].strip())


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).lower().split())


def _meaning(heading: str) -> str:
    """Return a heading's words run together, without those that leave its meaning as it is."""
    return "".join(word for word in words(heading) if word not in ASIDES)


def candidates(column: str, header: Sequence[str], name: str | None = None) -> list[int]:
    """Return the positions of the header's best matches for a column, or for the user's `name` for it."""
    wanted = _plain(name or column)
    if name:
        exact = [k for k, heading in enumerate(header) if _plain(heading) == wanted]
        if exact:
            return exact
    but_for_unit = [k for k, heading in enumerate(header) if _plain(_without_unit(heading)) == wanted]
    if but_for_unit or name:
        return but_for_unit
    meanings = {"".join(words(column)), *SYNONYMS.get(wanted, ())}
    return [k for k, heading in enumerate(header) if _meaning(heading) in meanings]


def error_heading(header: Sequence[str], observed: str, heading: str | None, taken: Sequence[str]) -> str:
    """Return the heading of the observed column's errors, or "" if there is none.

    `heading` is the user's name for the observed column, if any, and `taken` are the other columns in use.

    >>> error_heading(["x", "x_err", "flux", "flux_err"], "y", "flux", ["x"])
    'flux_err'
    """
    own_words = {observed}
    for k in candidates(observed, header, heading):
        own_words.update(words(header[k]))
    usual = set(LONE_ERROR_WORDS)
    for word, own in itertools.product(ERROR_WORDS, own_words):
        usual.update([word + own, own + word])
    used = {k for name in taken for k in candidates(name, header)}
    found = [cell for k, cell in enumerate(header) if k not in used and "".join(words(cell)) in usual]
    named_error = [cell for cell in found if words(cell) == ["error"]]
    return _only_error_heading(named_error or found)


def position_error_heading(header: Sequence[str], axis: str, taken: Sequence[str]) -> str:
    """Return the heading of the errors of positions along an axis, or "" if there is none.

    With an `axis` of "", it looks for one error for all axes. A word for an error outranks a word for a
    spread, which beside it is likely to be the width of a spot.

    >>> position_error_heading(["x", "y", "sigma [nm]", "uncertainty_xy [nm]", "uncertainty_z"], "y", [])
    'uncertainty_xy [nm]'
    """
    if axis == "z":
        endings = ["z", ""]
    elif axis:
        endings = [axis, "xy", ""]
    else:
        endings = ["xy", ""]
    meanings = {heading: _meaning(heading) for heading in header if heading not in taken}
    for error_words, ending in itertools.product(POSITION_ERROR_WORDS, endings):
        if ending:
            usual = {word + ending for word in error_words} | {ending + word for word in error_words}
        else:
            usual = set(error_words) - {"se", "lp"}
        found = [heading for heading, meaning in meanings.items() if meaning in usual]
        if found:
            return _only_error_heading(found)
    return ""


def _only_error_heading(found: Sequence[str]) -> str:
    if len(found) > 1:
        raise ColumnError(
            f"several columns may hold the errors: {listed(found)}; say which with --column error=HEADING"
        )
    return found[0] if found else ""


def locate(
    table: str,
    header: Sequence[str],
    required: Sequence[str],
    optional: Sequence[str],
    names: Mapping[str, str],
) -> dict[str, int]:
    """Return the position of each wanted column in the header. `table` names the table in errors."""
    found = {}
    for column in [*required, *optional]:
        places = candidates(column, header, names.get(column))
        name = names.get(column, column)
        if len(places) > 1:
            shown = listed([header[k] for k in places])
            raise ColumnError(f"{table}: has more than one column named {name}, or the like: {shown}")
        if places:
            found[column] = places[0]
        elif column in required or column in names:
            raise ColumnError(f"{table}: needs a header with a column named {name}, but has {listed(header)}")
    return found


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:12])
