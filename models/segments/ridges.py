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
from mppkit.models.segments.oriented_term import OrientedEvidence
from mppkit.models.segments.survey import survey
from mppkit.models.suitability import polarity_remark, standing_out

NATURAL_WIDTH = 1.85  # times `across`: of the lines that the filter is made for
LEAST_CELLS, WIDEST = 80, 2.8  # a small image keeps so many cells, if its lines are then at most that wide
THINNEST = 1.5  # cells: an image with coarse grain is reduced until its lines are this narrow
CLOSE = 0.78  # a polarity that is this nearly as plain is tried too
NEAR_ENOUGH = 1.9  # lines up to this many times as wide are read as they are


class Ridges(OrientedEvidence):
    """Rewards segments that follow a thin line, by evidence from 0 to 1.

    The filter compares a core of Gaussian scale `across` with flanks of scale `flank`, averaging over
    `along`, all in pixels. The evidence reaches 1 where the response is `full` times the local noise,
    `relative` times that of the strongest lines around, and `crest` times the line's own peak. The last
    keeps a bold line as narrow as a faint one. With `calm`, the noise is at most that many times what the
    calmest place nearby shows, which keeps lines that cover much of the image.

    At a `scale` above 1 the image is first reduced that much.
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
        return max(self.scale, 1.0)

    def for_image(self, image: mpp.Image | None) -> Self:
        if image is None or self.polarity != "auto":
            return self
        own = self.specimen_in(image).image
        found = own.derived(survey)
        likeliest = max(lines.plainness for lines in found.values())
        rivals = [self.replace(polarity=name) for name in found if found[name].plainness >= CLOSE * likeliest]
        return rivals[0] if len(rivals) == 1 else max(rivals, key=lambda term: term._gain(own))

    def _gain(self, image: mpp.Image) -> float:
        """How much evidence lies on lines."""
        best = best_direction(self._evidence(image))
        return float(((best - self.threshold) * promise(best, self.threshold) ** 4).sum())

    def natural_scale(self, image: mpp.Image) -> float:
        own = self.specimen_in(image).image
        found = own.derived(survey)
        lines = found.get(self.polarity) or max(found.values(), key=lambda lines: lines.plainness)
        scale = max(lines.width / (NATURAL_WIDTH * self.across), coarseness(own, lines.width / THINNEST))
        if not lines.stands_out or scale < NEAR_ENOUGH:
            return 1.0
        # Whole pixels to a cell, which undo an enlargement exactly.
        return float(round(np.clip(min(own.shape) / LEAST_CELLS, max(scale / WIDEST, 1), scale)))

    def cells(self, image: mpp.Image) -> np.ndarray:
        """The image on the evidence's grid, with its lines bright."""
        cells = resampled(signed(image, self.polarity), self.cell, cubic=True)
        # Reducing blurs, which would close the gaps in clutter: an unsharp mask takes that back.
        return cells if self.cell == 1 else 2 * cells - gaussian(cells, 0.7)

    def strength(self, image: mpp.Image, levels: dict[str, float]) -> np.ndarray:
        from mppkit.models.segments.ridge_filter import Settings, ridge_strength

        lengths = (length / self.cell for length in (self.across, self.along, self.flank))
        valid = None if image.valid is None else resampled(image.valid.astype(np.float32), self.cell) > 0.5
        settings = Settings(*lengths, self.full, self.relative, self.crest, self.calm)  # type: ignore[call-arg]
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
        found = self.specimen_in(scene.require_image()).image.derived(survey)
        lines, other = found[self.polarity], found["dark" if self.polarity == "bright" else "bright"]
        yield mpp.Remark("polarity", self.polarity)
        yield from super().remarks(scene, result)
        yield standing_out(len(result.objects))
        if lines.stands_out:
            yield polarity_remark(self.polarity, (lines.plainness / max(other.plainness, 1e-30)) ** 2)
            yield self._size(lines.width, lines.second_width)

    def _size(self, width: float, second: float | None) -> mpp.Remark:
        unit = NATURAL_WIDTH * self.across / self.scale
        remark = mpp.Remark("size", f"the plainest lines are about {width:.2g} pixels wide", "model")
        return remark.doubting(
            not 1 / 4 < width / (unit * self.scale) < 1.4 * WIDEST,
            f"its lines are about {width:.2g} pixels wide, beyond the range of this scale",
            f"set scale={max(width / unit, 1):.2g}",
            fails=True,
        ).doubting(
            second and not 1 / 4 < second / (unit * self.scale) < WIDEST,
            f"lines about {second or 0:.2g} pixels wide explain as much",
            f"for those, set scale={max((second or 0) / unit, 1):.2g}",
        )


def ridges_of(scene: mpp.SceneView) -> Ridges:
    for term in scene.model.energy:
        if isinstance(term, Ridges):
            return term
    raise mpp.InputError("it needs a 'ridges' term")


def _strength(image: mpp.Image, term: Ridges) -> np.ndarray:
    # The tiles of a huge image share its levels, or an empty tile would make lines of its faintest marks.
    values = term.strength(image, {} if image.typical is None else dict(image.constant(_levels, term)))
    return values if image.constant(survey)[term.polarity].stands_out else np.zeros_like(values)


def _levels(image: mpp.Image, term: Ridges) -> dict[str, float]:
    levels: dict[str, float] = {}
    term.strength(image, levels)
    return levels
