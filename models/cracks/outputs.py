"""A network's polylines and junctions, and its label image."""

import dataclasses

import numpy as np

import mppkit as mpp
from mppkit.models.cracks.junctions import find_junctions
from mppkit.models.segments.connected import epsilon_for
from mppkit.models.segments.link import Link, with_chains
from mppkit.models.segments.linking import link

CAP_VERTICES = 7


class Network(Link):
    """As `link`, with junctions.csv: where polylines branch (3 `arms`) or cross (4), and which they are."""

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        import pandas as pd

        epsilon = epsilon_for(self, scene)
        chains = link(result.outlines, epsilon)
        # The hard core stops a shallow branch a little short of its trunk.
        rows = [(j.x, j.y, j.arms, " ".join(map(str, j.chains))) for j in find_junctions(chains, 2 * epsilon)]
        table = pd.DataFrame(rows, columns=["x", "y", "arms", "contours"])
        points = [
            mpp.Feature("point", np.array([row[:2]]), {"arms": row[2], "contours": row[3]}) for row in rows
        ]
        result = with_chains(result, chains)
        return dataclasses.replace(
            result, features=[*result.features, *points], tables={**result.tables, "junctions": table}
        )


class Strokes(mpp.Output):
    """labels.tif: each segment drawn at its width, with round ends that close the joints."""

    reads_image = True

    def check(self, scene: mpp.SceneView) -> None:
        if not getattr(scene.model.object, "width", None):
            raise mpp.InputError("it needs segments with a 'width' range")

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        angle, width = (result.objects[name].to_numpy()[:, None] for name in ("angle", "width"))
        turns = angle + np.linspace(-np.pi / 2, np.pi / 2, CAP_VERTICES)
        cap = np.stack([np.cos(turns), np.sin(turns)], axis=2) * np.maximum(width, 1)[..., None] / 2
        outlines = np.concatenate([result.outlines[:, 1:] + cap, result.outlines[:, :1] - cap], axis=1)
        strokes = mpp.Result(result.objects, "polygon", outlines)
        return dataclasses.replace(result, labels=mpp.label_image(strokes, scene.require_image().shape))
