"""The data term for thin lines that are brighter or darker than their surroundings."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.filters import gaussian
from mppkit.models.grain import coarseness
from mppkit.models.pixels import Polarity, resampled, signed
from mppkit.models.segments.evidence import best_direction, promise
from mppkit.models.segments.line_statistics import Lines, measure_lines
from mppkit.models.segments.oriented_term import OrientedEvidence
from mppkit.models.suitability import polarity_remark, standing_out

NATURAL_WIDTH = 1.85  # times `across`: of the lines that the filter is made for
LEAST_CELLS = 80  # a small image keeps so many cells along its shorter side, as far as WIDEST allows
WIDEST = 2.8  # times the natural width: the widest lines that the filter still follows
THINNEST = 1.5  # cells: an image with coarse noise is reduced until its lines are this narrow
CLOSE = 0.78  # a polarity that is this nearly as clear is tried too
NEAR_ENOUGH = 1.9  # lines up to this many times as wide are read as they are


class Ridges(OrientedEvidence):
    """Rewards segments that follow a thin bright or dark line.

    A filter in 8 directions compares a line's core with its flanks, and ignores step edges and smooth
    shading. Its response is turned into evidence from 0 to 1, which reaches 1 where the response passes all
    of the three levels `full`, `relative` and `crest`. So the image's gain and offset do not matter.

    Attributes:
        polarity: `bright`, `dark`, or `auto` to choose from the image.
        across: The Gaussian scale of the line's core, in pixels.
        along: The Gaussian scale over which the filter averages along the line, in pixels.
        flank: The Gaussian scale of the flanks, in pixels.
        full: The response that gives full evidence, in units of the local noise.
        relative: The response that gives full evidence, as a share of that of the strongest lines nearby.
            Lower it to keep faint lines among bold ones.
        crest: The response that gives full evidence, as a share of the line's own peak. This keeps a bold
            line as narrow as a faint one.
        calm: If given, the noise is taken to be at most this many times that of the calmest place nearby.
            This keeps lines that cover much of the image.
        threshold: The evidence at which a segment neither gains nor loses.
        scale: Above 1, the image is first reduced by this factor.

    Example:
        ```python
        energy = mpp.intensity(20) + Ridges(polarity="dark") + FreeEnds() + Joints() + NoDoubling()
        ```
    """

    polarity: Polarity = "bright"
    across: float = Field(0.7, ge=0.1, le=1e4)
    along: float = Field(1.5, ge=0.1, le=1e4)
    flank: float = Field(2.5, ge=0.3, le=1e4)
    full: mpp.Positive = 5.0
    relative: mpp.NonNegative = 0.0
    crest: mpp.NonNegative = 1.0
    calm: mpp.Positive | None = None
    threshold: mpp.Finite = 0.45
    scale: float = Field(1.0, ge=0.25, le=1000)

    length_powers = {"weight": -1, "across": 1, "along": 1, "flank": 1, "scale": 1}

    def check(self, scene: mpp.SceneView) -> None:
        super().check(scene)
        if max(self.across * 5, self.along * 5 / 3, self.flank) > 500 * self.cell:
            raise mpp.InputError("its filter is hundreds of cells wide; raise its `scale`")

    @property
    def cell(self) -> float:
        """The side of the evidence's cells, in pixels."""
        return max(self.scale, 1.0)

    def _lines_in(self, image: mpp.Image) -> dict[str, Lines]:
        return self.specimen_in(image).image.derived(measure_lines)

    def for_image(self, image: mpp.Image | None) -> Self:
        if image is None or self.polarity != "auto":
            return self
        found = self._lines_in(image)
        clearest = max(lines.clarity for lines in found.values())
        rivals = [self.replace(polarity=name) for name in found if found[name].clarity >= CLOSE * clearest]
        if len(rivals) == 1:
            return rivals[0]
        specimen = self.specimen_in(image).image
        return max(rivals, key=lambda term: term._evidence_on_lines(specimen))

    def _evidence_on_lines(self, image: mpp.Image) -> float:
        best = best_direction(self._evidence(image))
        return float(((best - self.threshold) * promise(best, self.threshold) ** 4).sum())

    def natural_scale(self, image: mpp.Image) -> float:
        """Choose the model's `scale`, when that is `auto`, so that the image's lines suit the filter."""
        specimen = self.specimen_in(image).image
        found = self._lines_in(image)
        lines = found.get(self.polarity) or max(found.values(), key=lambda lines: lines.clarity)
        for_width = lines.width / (NATURAL_WIDTH * self.across)
        scale = max(for_width, coarseness(specimen, lines.width / THINNEST))
        if not lines.stands_out or scale < NEAR_ENOUGH:
            return 1.0
        for_size = min(specimen.shape) / LEAST_CELLS
        # A whole number of pixels to a cell undoes an enlargement exactly.
        return float(round(np.clip(for_size, max(scale / WIDEST, 1), scale)))

    def cells(self, image: mpp.Image) -> np.ndarray:
        """Give the image on the evidence's grid, with its lines bright."""
        cells = resampled(signed(image, self.polarity), self.cell, cubic=True)
        if self.cell == 1:
            return cells
        # Reducing blurs, which would close the gaps in clutter. An unsharp mask takes that back.
        return 2 * cells - gaussian(cells, 0.7)

    def strength(self, image: mpp.Image, levels: dict[str, float]) -> np.ndarray:
        """Run the filter. The levels of the whole image are taken from `levels`, or else put there."""
        from mppkit.models.segments.ridge_filter import Settings, ridge_strength

        settings = Settings(
            across=self.across / self.cell,
            along=self.along / self.cell,
            flank=self.flank / self.cell,
            full=self.full,
            relative=self.relative,
            crest=self.crest,
            calm=self.calm,
        )
        valid = None if image.valid is None else resampled(image.valid.astype(np.float32), self.cell) > 0.5
        return ridge_strength(self.cells(image), valid, settings, levels)

    def _evidence(self, image: mpp.Image) -> np.ndarray:
        return image.derived(_strength, self)

    def measure(self, scene: mpp.SceneView) -> np.ndarray:
        return self._evidence(self.specimen_in(scene.require_image()).image)

    def cell_size(self, scene: mpp.SceneView) -> float:
        return self.cell

    def spacing(self, scene: mpp.SceneView) -> float:
        return max(min(self.along, 3 * self.across) / self.cell, 1.0)

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        found = self._lines_in(scene.require_image())
        lines = found[self.polarity]
        opposite = found["dark" if self.polarity == "bright" else "bright"]
        yield mpp.Remark("polarity", self.polarity)
        yield from super().remarks(scene, result)
        yield standing_out(len(result.objects))
        if lines.stands_out:
            yield polarity_remark(self.polarity, (lines.clarity / max(opposite.clarity, 1e-30)) ** 2)
            yield self._size_remark(lines)

    def _size_remark(self, lines: Lines) -> mpp.Remark:
        """Say whether the lines' width suits the scale."""
        natural = NATURAL_WIDTH * self.across
        at_unit_scale = natural / self.scale
        remark = mpp.Remark("size", f"the plainest lines are about {lines.width:.2g} pixels wide", "model")
        remark = remark.doubting(
            not 1 / 4 < lines.width / natural < 1.4 * WIDEST,
            f"its lines are about {lines.width:.2g} pixels wide, beyond the range of this scale",
            f"set scale={max(lines.width / at_unit_scale, 1):.2g}",
            fails=True,
        )
        if lines.second_width is None:
            return remark
        return remark.doubting(
            not 1 / 4 < lines.second_width / natural < WIDEST,
            f"lines about {lines.second_width:.2g} pixels wide explain as much",
            f"for those, set scale={max(lines.second_width / at_unit_scale, 1):.2g}",
        )


def ridges_of(scene: mpp.SceneView) -> Ridges:
    """Find the model's first `Ridges` term, and refuse a model without one."""
    for term in scene.model.energy:
        if isinstance(term, Ridges):
            return term
    raise mpp.InputError("it needs a 'ridges' term")


def _strength(image: mpp.Image, term: Ridges) -> np.ndarray:
    # The tiles of a huge image share its levels, or an empty tile would make lines of its faintest marks.
    levels = {} if image.typical is None else dict(image.constant(_levels, term))
    values = term.strength(image, levels)
    lines = image.constant(measure_lines)[term.polarity]
    return values if lines.stands_out else np.zeros_like(values)


def _levels(image: mpp.Image, term: Ridges) -> dict[str, float]:
    levels: dict[str, float] = {}
    term.strength(image, levels)
    return levels
