"""A network's polylines and junctions, and its label image."""

import dataclasses

import numpy as np

import mppkit as mpp
from mppkit.models.cracks.junctions import find_junctions
from mppkit.models.pixels import signed
from mppkit.models.segments.connected import epsilon_for
from mppkit.models.segments.link import Link, with_chains
from mppkit.models.segments.ridges import ridges_of

CAP_VERTICES = 7
PROFILES = 5  # along a segment


class Network(Link):
    """As `link`, with junctions.csv: where polylines branch (3 `arms`) or cross (4), and which they are."""

    table_stems = "contours", "junctions"

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        import pandas as pd

        epsilon = epsilon_for(self, scene)
        chains = self.chains(result, scene)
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


class Widths(mpp.Output):
    """Adds each segment's `width`: that of the line under it at half its contrast, up to `widest` pixels."""

    widest: mpp.Positive = 10.0

    reads_image = True
    length_powers = {"widest": 1}

    def check(self, scene: mpp.SceneView) -> None:
        ridges_of(scene)

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        from mppkit.models.cracks.width_map import widths_at

        ridges, ends = ridges_of(scene), result.outlines
        specimen = ridges.specimen_in(scene.require_image())
        places = ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * ((np.arange(PROFILES) + 0.5) / PROFILES)[:, None]
        x, y = (places.reshape(-1, 2) - specimen.corner).T
        angle = np.repeat(result.objects["angle"].to_numpy(), PROFILES)
        widths = widths_at(signed(specimen.image, ridges.polarity), x, y, angle, self.widest)
        width = np.median(widths.reshape(-1, PROFILES), axis=1).clip(self.widest / 10, self.widest)
        return dataclasses.replace(result, objects=result.objects.assign(width=width))


class Strokes(mpp.Output):
    """labels.tif: each segment drawn at its width, with round ends that close the joints."""

    reads_image = True

    def check(self, scene: mpp.SceneView) -> None:
        measured = any(isinstance(output, Widths) for output in scene.model.outputs)
        if not measured and not getattr(scene.model.object, "width", None):
            raise mpp.InputError("it needs segments with a 'width' range, or the output 'widths' before it")

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        angle, width = (result.objects[name].to_numpy()[:, None] for name in ("angle", "width"))
        turns = angle + np.linspace(-np.pi / 2, np.pi / 2, CAP_VERTICES)
        cap = np.stack([np.cos(turns), np.sin(turns)], axis=2) * np.maximum(width, 1)[..., None] / 2
        outlines = np.concatenate([result.outlines[:, 1:] + cap, result.outlines[:, :1] - cap], axis=1)
        strokes = mpp.Result(result.objects, "polygon", outlines)
        return dataclasses.replace(result, labels=mpp.label_image(strokes, scene.require_image().shape))
