"""Which of a table's columns is meant, by the names that other programs give them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from mppkit.errors import ColumnError

UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")
WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")
MICRO = str.maketrans("μΜ", "uU")
ASIDES = frozenset(
    "centroid center centre position pos location loc coordinate coord global utm cell point "  # noqa: SIM905
    "px pixel pixels nm um micron microns mm cm m km".split()
)
"""Words that leave a column's meaning as it is."""

SYNONYMS = {
    "x": {"xm", "gx", "easting", "east"},
    "y": {"ym", "gy", "northing", "north"},
    "type": {"classification", "class", "celltype", "phenotype", "species", "sp", "spp", "taxon"},
    "exposure": {"exposuretime", "exptime"},
}
ERROR_WORDS = frozenset("error errors err e uncertainty unc sigma sd std stddev stdev esd su se d".split())  # noqa: SIM905
POSITION_ERROR_WORDS = (
    frozenset({"error", "errors", "err", "uncertainty", "unc", "precision", "se", "lp"}),
    frozenset({"sigma", "sd", "std", "stddev", "stdev"}),
)


def words(name: str) -> list[str]:
    """
    >>> words("ImageNumber"), words("Centroid X (m)")
    (['image', 'number'], ['centroid', 'x'])
    """
    return [
        word.lower() for word in WORD.findall(unicodedata.normalize("NFKC", _bare(name)).translate(MICRO))
    ]


def _bare(name: str) -> str:
    return UNIT.sub("", name[:200].strip())


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).lower().split())


def candidates(column: str, header: Sequence[str], name: str | None = None) -> list[int]:
    """The places of the header's best matches for a column, or for the `name` that the user gave it."""
    wanted = _plain(name or column)
    found = [k for k, cell in enumerate(header) if name and _plain(cell) == wanted]
    found = found or [k for k, cell in enumerate(header) if _plain(_bare(cell)) == wanted]
    if found or name:
        return found
    meanings = {"".join(words(column)), *SYNONYMS.get(wanted, ())}
    return [
        k for k, cell in enumerate(header) if "".join(w for w in words(cell) if w not in ASIDES) in meanings
    ]


def error_heading(header: Sequence[str], observed: str, heading: str | None, taken: Sequence[str]) -> str:
    """That of the observed column's errors, or "" if there is none. `taken` are the other columns in use.

    >>> error_heading(["x", "x_err", "flux", "flux_err"], "y", "flux", ["x"])
    'flux_err'
    """
    own = {observed, *(word for k in candidates(observed, header, heading) for word in words(header[k]))}
    used = {k for name in taken for k in candidates(name, header)}
    usual = {*ERROR_WORDS} - {"e", "d"}  # those mean an error only beside the observed column's name
    usual |= {a + b for word in ERROR_WORDS for name in own for a, b in ((word, name), (name, word))}
    found = [cell for k, cell in enumerate(header) if k not in used and "".join(words(cell)) in usual]
    plain = [cell for cell in found if words(cell) == ["error"]]
    if len(plain or found) > 1:
        raise ColumnError(
            f"several columns may hold the errors: {listed(found)}; say which with --column error=HEADING"
        )
    return next(iter(plain or found), "")


def position_error_heading(header: Sequence[str], axis: str, taken: Sequence[str]) -> str:
    """That of the errors of positions along an axis, or of one error for all axes if `axis` is "". Or "".

    A word for an error outranks one for a spread, which beside it is likely to be the width of a spot.

    >>> position_error_heading(["x", "y", "sigma [nm]", "uncertainty_xy [nm]", "uncertainty_z"], "y", [])
    'uncertainty_xy [nm]'
    """
    endings = [axis] if axis == "z" else [axis, "xy"] if axis else ["xy"]
    spelt = {cell: "".join(w for w in words(cell) if w not in ASIDES) for cell in header if cell not in taken}
    for rank in POSITION_ERROR_WORDS:
        for ending in [*endings, ""]:
            alone = rank if ending else rank - {"se", "lp"}
            usual = {name for word in alone for name in (word + ending, ending + word)}
            found = [cell for cell, name in spelt.items() if name in usual]
            if len(found) > 1:
                raise ColumnError(
                    f"several columns may hold the errors: {listed(found)}; "
                    "say which with --column error=HEADING"
                )
            if found:
                return found[0]
    return ""


def locate(
    table: str,
    header: Sequence[str],
    required: Sequence[str],
    optional: Sequence[str],
    names: Mapping[str, str],
) -> dict[str, int]:
    """Where each wanted column stands."""
    found = {}
    for column in [*required, *optional]:
        places, name = candidates(column, header, names.get(column)), names.get(column, column)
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
