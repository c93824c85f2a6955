"""How a grouping is shown."""

from dataclasses import replace

import numpy as np

import mppkit as mpp
from mppkit.models.segments.linking import link


class Clusters(mpp.Output):
    """Colours the objects by cluster, and links each cluster's segments into polylines.

    Segments gain the column `contour`, which numbers those polylines.

    Attributes:
        epsilon: Two ends are connected if they are closer than this.
    """

    epsilon: mpp.Positive = 2.5

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        if result.geometry != "line":
            return replace(result, colour_by="cluster")
        clusters = result.objects["cluster"].to_numpy()
        contour = np.zeros(len(clusters), int)
        lines: list[mpp.Feature] = []
        for cluster in np.unique(clusters).tolist():
            members = np.flatnonzero(clusters == cluster)
            for chain in link(result.outlines[members], self.epsilon):
                contour[members[chain.segments]] = len(lines)
                lines.append(mpp.Feature("line", chain.points, {"contour": len(lines), "cluster": cluster}))
        objects = result.objects.assign(contour=contour)
        return replace(result, objects=objects, features=[*result.features, *lines], colour_by="cluster")
