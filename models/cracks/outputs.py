"""A network's polylines and junctions, and its label image."""

import dataclasses
from itertools import takewhile

import numpy as np

import mppkit as mpp
from mppkit.models.cracks.junctions import find_junctions
from mppkit.models.pixels import signed
from mppkit.models.segments.connected import epsilon_for, width_range
from mppkit.models.segments.link import Link, with_chains
from mppkit.models.segments.ridges import ridges_of

CAP_VERTICES = 7
PROFILES = 5  # along a segment


class Network(Link):
    """Links segments into polylines as `Link` does, and lists where they meet in junctions.csv.

    A junction has `x`, `y`, its number of `arms` (3 at a branch and 4 at a crossing) and the `contours` that
    meet there, separated by spaces. The fields are those of `Link`.
    """

    table_stems = "contours", "junctions"

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        import pandas as pd

        chains = self.chains(result, scene)
        # Twice epsilon, since the hard core stops a shallow branch a little short of its trunk.
        junctions = find_junctions(chains, 2 * epsilon_for(self, scene))
        rows = []
        points = []
        for x, y, arms, meeting in junctions:
            contours = " ".join(map(str, meeting))
            rows.append((x, y, arms, contours))
            points.append(mpp.Feature("point", np.array([[x, y]]), {"arms": arms, "contours": contours}))
        table = pd.DataFrame(rows, columns=["x", "y", "arms", "contours"])
        result = with_chains(result, chains)
        return dataclasses.replace(
            result, features=[*result.features, *points], tables={**result.tables, "junctions": table}
        )


class Widths(mpp.Output):
    """Measures the line under each segment, and adds the column `width`.

    That is the line's full width at half its contrast, in pixels. The model needs a `Ridges` term.

    Attributes:
        widest: The greatest width that is measured. The least is a tenth of this.
    """

    widest: mpp.Positive = 10.0

    reads_image = True
    length_powers = {"widest": 1}

    def check(self, scene: mpp.SceneView) -> None:
        ridges_of(scene)

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        from mppkit.models.cracks.width_map import widths_at

        ridges = ridges_of(scene)
        specimen = ridges.specimen_in(scene.require_image())
        starts, stops = result.outlines[:, :1], result.outlines[:, 1:]
        shares = (np.arange(PROFILES) + 0.5) / PROFILES
        places = starts + (stops - starts) * shares[:, None]
        x, y = (places.reshape(-1, 2) - specimen.corner).T
        angle = np.repeat(result.objects["angle"].to_numpy(), PROFILES)
        widths = widths_at(signed(specimen.image, ridges.polarity), x, y, angle, self.widest)
        width = np.median(widths.reshape(-1, PROFILES), axis=1).clip(self.widest / 10, self.widest)
        return dataclasses.replace(result, objects=result.objects.assign(width=width))


class Strokes(mpp.Output):
    """Draws each segment at its width in labels.tif, with round ends that close the joints.

    The segment in row i of the objects, from 0, has the label i + 1. The segments need a `width`, either as a
    mark or from the output `Widths` before this one.
    """

    reads_image = True

    def check(self, scene: mpp.SceneView) -> None:
        earlier = takewhile(lambda output: not isinstance(output, Strokes), scene.model.outputs)
        is_measured = any(isinstance(output, Widths) for output in earlier)
        if not is_measured and not width_range(scene):
            raise mpp.InputError("it needs segments with a 'width' range, or the output 'widths' before it")

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        angle = result.objects["angle"].to_numpy()
        width = np.maximum(result.objects["width"].to_numpy(), 1)
        turns = angle[:, None] + np.linspace(-np.pi / 2, np.pi / 2, CAP_VERTICES)
        cap = np.stack([np.cos(turns), np.sin(turns)], axis=2) * width[:, None, None] / 2
        outlines = np.concatenate([result.outlines[:, 1:] + cap, result.outlines[:, :1] - cap], axis=1)
        strokes = mpp.Result(result.objects, "polygon", outlines)
        return dataclasses.replace(result, labels=mpp.label_image(strokes, scene.require_image().shape))
