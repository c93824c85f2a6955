"""The output that turns connected segments into polylines."""

import dataclasses
from typing import ClassVar

import numpy as np

import mppkit as mpp
from mppkit.models.segments.connected import epsilon_for
from mppkit.models.segments.crossings import straightened
from mppkit.models.segments.linking import Polyline, chain_ids, link


class Link(mpp.Output):
    """Links connected segments into chains, and lists the chains in contours.csv.

    The objects gain the column `contour`, which numbers the chains, longest first. The table has each
    chain's number of `segments`, whether it is `closed`, its `length`, its mean `score` and, if segments have
    one, its mean `width`. Each chain is also a polyline in objects.geojson.

    Attributes:
        epsilon: Two ends are connected if they are closer than this. By default it is the terms' value.
        contact: If given, lines that come within so many pixels of each other are paired anew, so that they
            run straight through shallow crossings.
    """

    epsilon: mpp.Positive | None = None
    contact: mpp.Positive | None = None

    length_powers = {"epsilon": 1, "contact": 1}
    table_stems: ClassVar[tuple[str, ...]] = ("contours",)

    def check(self, scene: mpp.SceneView) -> None:
        epsilon_for(self, scene)

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        return with_chains(result, self.chains(result, scene))

    def chains(self, result: mpp.Result, scene: mpp.SceneView) -> list[Polyline]:
        """Link a result's segments into polylines, longest first."""
        chains = link(result.outlines, epsilon_for(self, scene))
        return straightened(chains, self.contact) if self.contact else chains


def with_chains(result: mpp.Result, chains: list[Polyline]) -> mpp.Result:
    """Add the chains to a result: as a column of the objects, as a table and as polylines."""
    import pandas as pd

    objects = result.objects
    ids = chain_ids(chains)
    table = pd.DataFrame(
        {
            "contour": np.arange(len(chains)),
            "segments": np.bincount(ids),
            "closed": [chain.closed for chain in chains],
            "length": [chain.length for chain in chains],
        }
    )
    summed_length = np.bincount(ids, objects["length"])
    for name in objects.columns.intersection(["width", "score"]):
        table[name] = np.bincount(ids, objects[name] * objects["length"]) / summed_length
    rows = table.to_dict("records")
    lines = [mpp.Feature("line", chain.points, row) for chain, row in zip(chains, rows, strict=True)]
    return dataclasses.replace(
        result,
        objects=objects.assign(contour=ids),
        features=[*result.features, *lines],
        tables={**result.tables, "contours": table},
        colour_by="contour",
    )
