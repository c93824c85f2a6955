"""The cards of a FITS header, and what they say of the detector's gain and saturation."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

GAIN_KEYS = (
    *("EGAIN", "GAINEFF", "EPERADU", "ELECGAIN", "CONAD", "ESO DET OUT1 CONAD"),
    *("GAIN", "ATODGAIN", "CCDGAIN", "ADCGAIN"),
)
"""The least ambiguous first. Beside an EGAIN, GAIN is the camera's setting; beside a CONAD, its inverse."""

SATURATION_KEYS = "SATURATE", "SATURATION", "SATLEVEL", "SATLEV", "SATUR", "SATVAL", "MAXLIN"

GAINS = 1e-4, 1e6
HIGHEST_RAW_GAIN = 40
"""In electrons per count. With whole counts, a higher gain is a CMOS camera's or an EMCCD's setting."""

_COUNTS = re.compile(r"|(adu|dn|count|ct|data ?(number|unit|value))s?( ?/ ?pix(el)?)?")
_ELECTRONS = re.compile(r"(e-?|electrons?|photons?)( ?/ ?pix(el)?)?")
_COUNTS_PER_ELECTRON = re.compile(r"\b(adu|dn|count)s? ?(/|per) ?(e|electrons?)\b")


class Card(NamedTuple):
    value: Any
    comment: str


Header = Mapping[str, Card]


def number_in(header: Header, key: str) -> float | None:
    """The finite number under this key, even if it is written as text."""
    if key not in header or isinstance(header[key].value, bool):
        return None
    try:
        number = float(header[key].value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None


def gain_in(header: Header) -> float | None:
    """The gain in electrons per count. Values that were calibrated to another unit no longer have one."""
    unit = str(header["BUNIT"].value).strip().lower() if "BUNIT" in header else ""
    if _ELECTRONS.fullmatch(unit):
        return 1.0
    if not _COUNTS.fullmatch(unit):
        return None
    lowest, highest = GAINS
    holds_integers = (number_in(header, "BITPIX") or 0) > 0
    if holds_integers and number_in(header, "BSCALE") in (None, 1):
        highest = HIGHEST_RAW_GAIN
    for key in GAIN_KEYS:
        gain = number_in(header, key)
        if gain and _COUNTS_PER_ELECTRON.search(header[key].comment.lower()):
            gain = 1 / gain
        if gain and lowest <= gain <= highest:
            return gain
    return None


def stated_saturation(header: Header) -> float | None:
    """The first usable saturation level that the header gives."""
    for key in SATURATION_KEYS:
        level = number_in(header, key)
        if level is not None and level > 0:
            return level
    return None
