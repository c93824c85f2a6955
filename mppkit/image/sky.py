"""Where a FITS image lies on the sky. Its projection is kept as text, which only astropy interprets."""

import json
import logging
import re
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.image.fits_header import Header, number_in

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord

log = logging.getLogger("mppkit")

_WORDS = re.compile(r"C(TYPE|UNIT)[12]|RADEC?SYS|PLTDECSN")
_NUMBERS = re.compile(r"C(RVAL|RPIX|DELT|ROTA)[12]|(CD|PC)([12]_[12]|00[12]00[12])|PV[12]_\d+|L(ON|AT)POLE")
_SIP = re.compile(r"[AB]_(ORDER|\d+_\d+)")
_PLATE = re.compile(r"PLT(RA[HMS]|DEC[DMS])|PPO\d|AMD[XY]\d+|[XY]PIXELSZ|CNPIX[12]")  # Digitized Sky Survey
_SYSTEMS = {"RA", "DEC"}, {"GLON", "GLAT"}, {"ELON", "ELAT"}


def projection_in(header: Header) -> str:
    """The cards that put the first two axes on the sky, as JSON. Empty if they are missing or incomplete."""
    cards: dict[str, Any] = {key: str(card.value) for key, card in header.items() if _WORDS.fullmatch(key)}
    has_sip = cards.get("CTYPE1", "").endswith("-SIP")  # an image that was resampled may keep stale terms
    for key in header:
        if has_sip and key.startswith("PV") and "TAN" in cards["CTYPE1"]:
            continue  # the same distortion again, in SCAMP's terms
        if _NUMBERS.fullmatch(key) or _PLATE.fullmatch(key) or (has_sip and _SIP.fullmatch(key)):
            number = number_in(header, key)
            if number is None:
                return ""
            cards[key] = int(number) if key.endswith("ORDER") else number
    if equinox := number_in(header, "EQUINOX") or number_in(header, "EPOCH"):
        cards["EQUINOX"] = equinox
    return json.dumps(cards) if _is_complete(cards) else ""


def _is_complete(cards: dict[str, Any]) -> bool:
    """Whether no default is needed. The standard's would put any image at (0, 0), with pixels of 1 degree."""
    if {"PLTRAH", "PLTDECD", "AMDX1", "AMDY1", "XPIXELSZ", "PPO3"} <= cards.keys():
        return True
    axis_types = {cards.get(key, "")[:4].rstrip("-") for key in ("CTYPE1", "CTYPE2")}
    if axis_types not in _SYSTEMS:
        return False
    if not {"CRVAL1", "CRVAL2", "CRPIX1", "CRPIX2"} <= cards.keys():
        return False
    scales = [{f"CD{k}_1", f"CD{k}_2", f"CD00{k}00{k}", f"CDELT{k}", f"PC{k}_1", f"PC{k}_2"} for k in (1, 2)]
    return all(any(cards.get(key) for key in keys) for keys in scales)


def sky_positions(projection: str, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """`ra` and `dec` in ICRS degrees, of pixels counted from 0. It is empty if the projection is unusable."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of each departure from the standard that is mended
            place = _in_icrs(projection, x, y)
    except Exception as error:  # wcslib and astropy raise many kinds, and the pixels' results are still good
        reason = str(error).strip().rpartition("\n")[2]
        log.warning("The FITS header's sky projection is unusable, so there is no ra or dec: %s", reason)
        return {}
    return {"ra": place.ra.deg, "dec": place.dec.deg}


def _in_icrs(projection: str, x: np.ndarray, y: np.ndarray) -> "SkyCoord":
    from astropy.coordinates import SkyCoord
    from astropy.io.fits import Header as AstropyHeader
    from astropy.wcs import WCS
    from astropy.wcs.utils import wcs_to_celestial_frame

    wcs = WCS(AstropyHeader(json.loads(projection)), naxis=2)
    world = wcs.all_pix2world(x, y, 0)
    # astropy would take ecliptic axes for equatorial ones.
    frames = {"GLON": "galactic", "ELON": "barycentricmeanecliptic"}
    frame = frames.get(wcs.wcs.lngtyp) or wcs_to_celestial_frame(wcs)
    return SkyCoord(world[wcs.wcs.lng], world[wcs.wcs.lat], unit="deg", frame=frame).icrs
