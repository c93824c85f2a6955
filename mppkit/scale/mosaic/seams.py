"""An object near a seam is seen by the tiles on both sides, which may each place it in their own core."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from mppkit.scale.mosaic.layout import Box

TILE = "_tile"  # the column that says which tile a row is from
DEPTH = "_depth"  # and how far inside that tile it lies


def near(rows: pd.DataFrame, owned: Box, seam: float) -> pd.DataFrame:
    """The rows of one tile that lie in its box or within `seam` of it, with how far inside they are."""
    places = rows[[*"xyz"[: len(owned.start)]]].to_numpy(float)
    depths = np.minimum(places - owned.bounds[::2], owned.bounds[1::2] - places).min(axis=1)
    return rows.assign(**{TILE: str(owned.start), DEPTH: depths})[depths > -seam]


def once_each(rows: pd.DataFrame, axes: Sequence[str], seam: float) -> pd.DataFrame:
    """Keep each object's row from the tile that it lies deepest in. A lone row must lie in its own tile."""
    depths = rows[DEPTH].to_numpy()
    keeps = depths >= 0
    for twins in _twins(rows, axes, seam):
        keeps[twins] = False
        keeps[max(twins, key=depths.__getitem__)] = True
    return rows[keeps].drop(columns=[TILE, DEPTH]).reset_index(drop=True)


def _twins(rows: pd.DataFrame, axes: Sequence[str], seam: float) -> list[list[int]]:
    """Groups with at most one row from each tile. The rows that are most alike are joined first."""
    places = rows[[*axes]].to_numpy(float)
    tiles = rows[TILE].to_numpy()
    pairs = KDTree(places).query_pairs(seam, output_type="ndarray")
    pairs = pairs[tiles[pairs[:, 0]] != tiles[pairs[:, 1]]]
    costs = np.linalg.norm(places[pairs[:, 0]] - places[pairs[:, 1]], axis=1) / seam
    if "probability" in rows:
        costs += np.ptp(rows["probability"].to_numpy()[pairs], axis=1)
    groups: dict[int, list[int]] = {}
    for one, other in pairs[np.argsort(costs, kind="stable")].tolist():
        joined = groups.get(one, [one]) + groups.get(other, [other])
        if len(set(tiles[joined])) == len(joined):
            groups |= dict.fromkeys(joined, joined)
    return [group for row, group in groups.items() if row == group[0]]
