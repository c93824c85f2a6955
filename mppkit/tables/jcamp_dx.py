"""Spectra in JCAMP-DX, the format in which spectrometers exchange them."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import jcamp
import pandas as pd

from mppkit.errors import InputError
from mppkit.tables.cells import opened


def read_jcamp(path: Path) -> pd.DataFrame:
    """Read the x and y of a JCAMP-DX file's only spectrum. The headings include their units."""
    with opened(path, errors="replace") as file:
        lines = file.readlines()
    try:
        with redirect_stdout(io.StringIO()) as complaints:  # the library prints the checks that fail
            content = jcamp.read(lines)
    except Exception as error:  # it raises bare exceptions
        raise InputError(f"{path}: cannot read this JCAMP-DX file ({error!r:.80})") from None
    blocks = [content, *content.get("children", ())]
    spectra = [block for block in blocks if "xydata" in block or "xypoints" in block]
    if len(spectra) != 1:
        raise InputError(f"{path}: has {len(spectra)} curves as XYDATA or XYPOINTS; export one by itself")
    spectrum = spectra[0]
    if len(spectrum["x"]) != len(spectrum["y"]) or "Y-Check failed" in complaints.getvalue():
        raise InputError(f"{path}: is damaged; its values fail JCAMP-DX's own checks")
    units = [str(spectrum.get(f"{axis}units", "")) for axis in "xy"]
    headings = [f"{axis} ({unit})" if unit else axis for axis, unit in zip("xy", units, strict=True)]
    return pd.DataFrame(dict(zip(headings, [spectrum["x"], spectrum["y"]], strict=True)))
