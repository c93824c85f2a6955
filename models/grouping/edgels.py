"""Edgels: short straight pieces of edge, with the grey level on either side."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.grouping.photograph import EdgelImage
from mppkit.models.grouping.sides import SQUARE, darker_first, lengths
from mppkit.models.pixels import photograph_scale
from mppkit.models.specimen import Extent, specimen_of
from mppkit.models.suitability import standing_out

DETECTORS = "outlines", "boundaries", "canny", "contours"
# The source `outlines` keeps a strong boundary, or a likely piece of a figure's outline.
STRONG = 0.75
LIKELY = 0.34


class Edgel(mpp.Segment):
    """A short piece of edge, which is found in the image first and then grouped by `IclustSolver`.

    Besides a segment's marks it has `darker` and `lighter`, the mean grey level on each side.

    Attributes:
        source: Where the edgels come from. `outlines` takes a photograph's strong boundaries, and the faint
            ones that close a figure. `boundaries` takes all of them, `canny` takes Canny's edges, and
            `contours` takes that model's segments. It may also be a file: a model to run, a table of
            segments, or an image of boundary probabilities.
        threshold: For an image of probabilities and for `canny`, an edge starts above this value and goes
            on down to half of it. Canny's gradient is measured as a share of its 99th percentile.
        sigma: For `canny`, the standard deviation of the blur in pixels.
        square: The side in pixels, at a scale of 1, of the square in which the grey levels are measured.
        scale: For `outlines` and `boundaries`, the factor by which the image is reduced. `auto` chooses it
            from the image's size. Without one, the image is halved until it has at most 400,000 pixels.
        specimen: `auto` leaves out frames, padding and scale bars, and `all` takes the whole picture.

    Example:
        ```python
        model = mpp.Model(Edgel(source="canny"), energy=Colour() * Proximity(), solver=IclustSolver())
        ```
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

    def marks(self) -> dict[str, mpp.Distribution | mpp.Periodic | mpp.Categorical]:
        return super().marks() | {"darker": mpp.Uniform(0, 1), "lighter": mpp.Uniform(0, 1)}

    def check(self, scene: mpp.SceneView) -> None:
        if isinstance(self.source, Path) and not self.source.is_file():
            raise mpp.InputError(f"the source {self.source} is no file, nor one of {', '.join(DETECTORS)}")

    def files(self) -> list[Path]:
        """List the source if it is a file and, if that is a model, the files on which it depends."""
        own = super().files()
        if not any(_is_model_file(path) and path.is_file() for path in own):
            return own
        inner = mpp.load_model(self.source)
        if isinstance(inner.object, Edgel):  # `find` refuses it, and it might name itself
            return list(inner.sources())
        return [*inner.sources(), *inner.files()]

    def find(self, scene: mpp.SceneView) -> dict[str, np.ndarray]:
        """Find the edgels whose middle is in the window, and give them as columns."""
        ends = self._ends(scene)
        x, y = (ends[:, :2] + ends[:, 2:]).T / 2
        is_kept = (lengths(ends) > 0) & mpp.inside(scene, {"x": x, "y": y})
        ends = ends[is_kept]
        x0, y0, x1, y1 = ends.T
        view = EdgelImage.of(scene)
        means = view.side_means(view.image.grey[..., None], ends, self.square)
        darker, lighter = darker_first(means)[..., 0].T
        return {
            "x": x[is_kept],
            "y": y[is_kept],
            "length": lengths(ends),
            "angle": np.arctan2(y1 - y0, x1 - x0) % np.pi,
            "darker": darker,
            "lighter": lighter,
        }

    def _ends(self, scene: mpp.SceneView) -> np.ndarray:
        """Give the source's edgels as rows of x0, y0, x1, y1."""
        from mppkit.models.grouping import detectors

        image = scene.require_image()
        view = EdgelImage.of(scene)
        if self.source == "boundaries":
            return view.on_specimen(view.outlines().ends)
        if self.source == "outlines":
            found = view.outlines()
            return view.on_specimen(found.ends[(found.boundary > STRONG) | (found.outline > LIKELY)])
        if self.source == "canny":
            ends = detectors.from_canny(view.image, self.sigma, self.threshold)
            return view.on_specimen(ends + view.corner)
        path = Path(self.source)
        if self.source == "contours" or _is_model_file(path):
            return detectors.from_model(self.source, image, scene.model.seed)
        if path.suffix.lower() in (".csv", ".tsv", ".txt"):
            return detectors.from_table(path, image)
        return detectors.from_probability(path, image, self.threshold)


def _is_model_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")
