"""The size of an image's pixels, and where they lie on a map."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

METRES = {"pm": 1e-12, "angstrom": 1e-10, "nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3}
SPELLINGS = {
    **dict.fromkeys(["µm", "μm", "\\u00b5m", "micron", "micrometer"], "um"),
    **dict.fromkeys(["å", "\\u00c5", "\\u212b"], "angstrom"),
    **dict.fromkeys(["pixel", "px", "unknown"], ""),
    **{"picometer": "pm", "nanometer": "nm", "millimeter": "mm", "centimeter": "cm", "kilometer": "km"},
    **{"meter": "m", "foot": "ft", "us survey foot": "ftUS", "inche": "in", "inch": "in"},
}
"""The keys are in lower case and have lost any final s, which makes "inche" of "inches"."""


Step = tuple[float | str | None, str | None]
"""The size of a step along one axis, and its unit, as a file gives them."""

Tags = Sequence[Sequence]
"""TIFF tags, each as (code, type, values)."""


@dataclass(frozen=True)
class Calibration:
    """The size of an image's pixels, and where they lie on a map. By default, nothing is known.

    Attributes:
        spacing: The step along x, y and z, as far as it is known.
        unit: The unit of `spacing`, such as `um` or `m`. It is empty if there is none.
        transform: (a, b, c, d, e, f). The place u columns and v rows from the first pixel's outer corner
            is at (a u + b v + c, d u + e v + f) on the map.
        crs: The map's coordinate system, as `EPSG:32617` or as WKT. It is empty if it is not known.
        geotags: A GeoTIFF's own tags, as (code, type, values).
        plane: The z and t at which the image lies in its stack.
        sky: The cards of a FITS header's sky projection, as JSON. It is empty if there is none.

    Example:
        >>> Calibration(spacing=(0.25, 0.25, 1.0), unit="um").proportions
        (1.0, 1.0, 4.0)
    """

    spacing: tuple[float, ...] = ()
    unit: str = ""
    transform: tuple[float, ...] | None = None
    crs: str = ""
    geotags: Tags = ()
    plane: tuple[int, int] = (0, 0)
    sky: str = field(default="", repr=False)  # stored checkpoints hold a hash of the repr

    @classmethod
    def of_steps(cls, steps: Sequence[Step]) -> Calibration:
        """Make one from the size and unit of a step along x, y and z, up to the first that is unknown."""
        spacing = []
        units = [unit_name(unit) for _, unit in steps]
        for (given, _), unit in zip(steps, units, strict=True):
            size = float(given or 0)
            if not 0 < size < math.inf:
                break
            if unit != units[0]:
                if unit not in METRES or units[0] not in METRES:
                    break
                size *= METRES[unit] / METRES[units[0]]
            spacing.append(size)
        return cls(tuple(spacing), units[0]) if spacing else cls()

    @classmethod
    def of_map(cls, transform: Sequence[float], crs: str = "", unit: str = "") -> Calibration:
        """Make one from a map's transform, and its coordinate system and unit if they are known."""
        transform = tuple(map(float, transform))
        a, b, _, d, e, _ = transform
        if not np.isfinite(transform).all() or a * e == b * d:
            raise ValueError("its transform gives the pixels no area")
        return cls((math.hypot(a, d), math.hypot(b, e)), unit_name(unit), transform, system_name(crs))

    @property
    def on_a_map(self) -> bool:
        """Whether the image is georeferenced, by a transform or by a GeoTIFF's control points."""
        return self.transform is not None or bool(self.geotags)

    @property
    def proportions(self) -> tuple[float, ...]:
        """The steps along x, y and z as multiples of that along x. One that is not known is 1."""
        return (*(step / self.spacing[0] for step in self.spacing), 1.0, 1.0, 1.0)[:3]

    def to_map(self) -> np.ndarray:
        """The 3 x 3 matrix from (x, y, 1), in which pixel centres are integers, to the map."""
        return matrix(self.transform or (1, 0, 0, 0, 1, 0)) @ matrix((1, 0, 0.5, 0, 1, 0.5))


def matrix(transform: Sequence[float]) -> np.ndarray:
    """The six numbers of a transform as a 3 x 3 matrix."""
    return np.array([transform[:3], transform[3:], (0, 0, 1)], float)


def applied(affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a 3 x 3 affine matrix to points of shape (..., 2)."""
    return points[..., :1] * affine[:2, 0] + points[..., 1:2] * affine[:2, 1] + affine[:2, 2]


def system_name(given: object) -> str:
    """One spelling for each coordinate system that has a code."""
    name = str(given or "").strip()
    code = re.fullmatch(r"(?:(?:\+init=|urn:ogc:def:crs:)?EPSG:(?:[\d.]*:)?)?(\d+)", name, re.IGNORECASE)
    if code:
        return f"EPSG:{code[1]}"
    if name.endswith("CRS84"):
        return "EPSG:4326"
    return name


def unit_name(given: object) -> str:
    """One spelling for each unit, fit for a column's name."""
    name = str(given or "").strip()
    spelt = name.lower().replace("metre", "meter").removesuffix("s")
    if spelt in SPELLINGS:
        return SPELLINGS[spelt]
    return "".join(sign for sign in name if sign.isascii() and sign.isalnum())[:20]
