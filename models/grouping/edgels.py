"""Edgels: short straight pieces of edge, with the grey level on either side."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.grouping.sides import SQUARE, darker_first, lengths, side_means

DETECTORS = "outlines", "boundaries", "canny", "contours"
STRONG, LIKELY = 0.75, 0.34  # `outlines` keeps a strong boundary, or a likely piece of a figure's outline


class Edgel(mpp.Segment):
    """A segment that is found before it is grouped, marked with its `darker` and `lighter` side's mean.

    `source` is `outlines` (a photograph's strong boundaries, and the faint ones that close a figure),
    `boundaries` (all of them), `canny`, `contours` (that model's segments), or a file: a model to run, a
    CSV of segments, or an image of boundary probabilities. In that image, or in Canny's gradient at
    scale `sigma` (as a share of its 99th percentile), edges start above `threshold` and go on down to half.
    """

    source: Annotated[
        Literal["outlines", "boundaries", "canny", "contours"] | mpp.FilePath,
        Field(union_mode="left_to_right"),
    ] = "outlines"
    threshold: float = Field(0.5, gt=0, lt=1)
    sigma: float = Field(2.0, gt=0, le=100)
    square: int = Field(SQUARE, ge=2, le=64)

    def marks(self) -> dict[str, Any]:
        return super().marks() | {"darker": mpp.Uniform(0, 1), "lighter": mpp.Uniform(0, 1)}

    def check(self, scene: mpp.SceneView) -> None:
        if isinstance(self.source, Path) and not self.source.is_file():
            raise mpp.InputError(f"the source {self.source} is no file, nor one of {', '.join(DETECTORS)}")

    def files(self) -> list[Path]:
        if not any(path.suffix.lower() in (".yaml", ".yml") and path.is_file() for path in super().files()):
            return super().files()
        inner = mpp.load_model(self.source)
        return [*inner.sources(), *(() if isinstance(inner.object, Edgel) else inner.files())]

    def find(self, scene: mpp.SceneView) -> dict[str, np.ndarray]:
        """The edgels whose middle is in the window, as columns."""
        image = scene.require_image()
        ends = self._ends(image, scene)
        x, y = (ends[:, :2] + ends[:, 2:]).T / 2
        keep = (lengths(ends) > 0) & mpp.inside(scene, {"x": x, "y": y})
        ends = ends[keep]
        darker, lighter = darker_first(side_means(image.grey[..., None], ends, self.square))[..., 0].T
        angle = np.arctan2(ends[:, 3] - ends[:, 1], ends[:, 2] - ends[:, 0]) % np.pi
        marks = {"length": lengths(ends), "angle": angle, "darker": darker, "lighter": lighter}
        return {"x": x[keep], "y": y[keep], **marks}

    def _ends(self, image: mpp.Image, scene: mpp.SceneView) -> np.ndarray:
        from mppkit.models.grouping import detectors

        if self.source in ("outlines", "boundaries"):
            from mppkit.models.grouping.figures import find_outlines

            found = image.derived(find_outlines)
            clear = (found.boundary > STRONG) | (found.outline > LIKELY)
            return found.ends[clear | (self.source == "boundaries")]
        if self.source == "canny":
            return detectors.from_canny(image, self.sigma, self.threshold)
        suffix = Path(self.source).suffix.lower()
        if self.source == "contours" or suffix in (".yaml", ".yml"):
            return detectors.from_model(self.source, image, scene.model.seed)
        if suffix in (".csv", ".tsv", ".txt"):
            return detectors.from_table(Path(self.source), image)
        return detectors.from_probability(Path(self.source), image, self.threshold)
