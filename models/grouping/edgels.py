"""Edgels: short straight pieces of edge, with the grey level on either side."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.grouping.photograph import Photograph
from mppkit.models.grouping.sides import SQUARE, darker_first, lengths
from mppkit.models.pixels import photograph_scale
from mppkit.models.specimen import Extent, specimen_of
from mppkit.models.suitability import standing_out

DETECTORS = "outlines", "boundaries", "canny", "contours"
STRONG, LIKELY = 0.75, 0.34  # `outlines` keeps a strong boundary, or a likely piece of a figure's outline


class Edgel(mpp.Segment):
    """A segment that is found before it is grouped, marked with its `darker` and `lighter` side's mean.

    `source` is `outlines` (a photograph's strong boundaries, and the faint ones that close a figure),
    `boundaries` (all of them), `canny`, `contours` (that model's segments), or a file: a model to run, a
    CSV of segments, or an image of boundary probabilities. In that image, or in Canny's gradient at
    scale `sigma` (as a share of its 99th percentile), edges start above `threshold` and go on down to half.
    Outlines and boundaries are found in the `specimen`, reduced by `scale`.
    """

    source: Annotated[
        Literal["outlines", "boundaries", "canny", "contours"] | mpp.FilePath,
        Field(union_mode="left_to_right"),
    ] = "outlines"
    threshold: float = Field(0.5, gt=0, lt=1)
    sigma: float = Field(2.0, gt=0, le=100)
    square: int = Field(SQUARE, ge=2, le=64)
    scale: Annotated[float, Field(ge=0.25, le=1000)] | Literal["auto"] | None = None
    specimen: Extent = "all"

    def for_image(self, image: mpp.Image | None) -> Self:
        if image is None or self.scale != "auto":
            return self
        return self.replace(scale=photograph_scale(specimen_of(image, self.specimen).image.shape))

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        if scene.model.start is None and self.scale and self.source in ("outlines", "boundaries"):
            yield mpp.Remark("scale", f"{self.scale:g}")
            yield from specimen_of(scene.require_image(), self.specimen).remarks()
            yield standing_out(len(result.objects), "try edgels=boundaries or edgels=canny")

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
        photograph = Photograph.of(scene)
        means = photograph.side_means(photograph.image.grey[..., None], ends, self.square)
        darker, lighter = darker_first(means)[..., 0].T
        angle = np.arctan2(ends[:, 3] - ends[:, 1], ends[:, 2] - ends[:, 0]) % np.pi
        marks = {"length": lengths(ends), "angle": angle, "darker": darker, "lighter": lighter}
        return {"x": x[keep], "y": y[keep], **marks}

    def _ends(self, image: mpp.Image, scene: mpp.SceneView) -> np.ndarray:
        from mppkit.models.grouping import detectors

        photograph = Photograph.of(scene)
        if self.source in ("outlines", "boundaries"):
            found = photograph.outlines()
            clear = (found.boundary > STRONG) | (found.outline > LIKELY)
            return photograph.on_specimen(found.ends[clear | (self.source == "boundaries")])
        if self.source == "canny":
            ends = detectors.from_canny(photograph.image, self.sigma, self.threshold)
            return photograph.on_specimen(ends + photograph.corner)
        suffix = Path(self.source).suffix.lower()
        if self.source == "contours" or suffix in (".yaml", ".yml"):
            return detectors.from_model(self.source, image, scene.model.seed)
        if suffix in (".csv", ".tsv", ".txt"):
            return detectors.from_table(Path(self.source), image)
        return detectors.from_probability(Path(self.source), image, self.threshold)
