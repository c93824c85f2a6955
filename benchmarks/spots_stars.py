"""The crowded field of M2, scored after Liu, McAuliffe and Regier (JMLR, 2023)."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from mppkit.scoring import Counts

LEAST_FLUX, BORDER = 216, 5


def star_settings(folder: Path) -> dict:
    return {"psf": str(folder / "psf.npy"), "oversampling": 5, "gain": 4.62, "offset": 1044}


def star_counts(catalogue: pd.DataFrame, truth: pd.DataFrame, shape: tuple[int, ...]) -> Counts:
    """One to one, within half a pixel along each axis and half a magnitude."""

    def scored(stars: pd.DataFrame) -> np.ndarray:
        inside = stars["x"].between(BORDER, shape[1] - 1 - BORDER) & stars["y"].between(
            BORDER, shape[0] - 1 - BORDER
        )
        kept = stars[inside & (stars["flux"] > LEAST_FLUX)]
        return np.column_stack([kept["x"], kept["y"], 2.5 * np.log10(kept["flux"])])

    found, true = scored(catalogue[catalogue["probability"] > 0.5]), scored(truth)
    near = csr_array(np.abs(found[:, None] - true).max(axis=2) <= 0.5)
    matched = int((maximum_bipartite_matching(near) >= 0).sum())
    return Counts(matched, len(found), matched, len(true))
