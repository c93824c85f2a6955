"""Points of light, seen through a point spread function by a noisy camera, on a smooth background."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.auto import Auto
from mppkit.models.spots import shapes
from mppkit.models.spots.fields import Psf, survey_of
from mppkit.parts import DUMPER, parser

FAINTEST = 0.1  # of the noise: where a spot adds less, it adds nothing
FARTHEST = 6.0  # times the width that a chain starts with
DARKEST = 1.6
LEEWAY = 1.4  # the factor by which a width may differ from its first estimate


class Detector(mpp.CameraNoise):
    """A camera whose background includes its offset, so that the one does not shift with the other."""

    def pedestal(self) -> float:
        return 0.0


class Light(mpp.Signal):
    """The likelihood of an image of spots. Whatever is not given is inferred.

    Attributes:
        background: in the file's values. 0 stands for a smooth one.
        psf: a Gaussian's sigma in pixels, for all axes or for each; or a measured spot, centred in its array.
        tilt: the correlation of x and y within that Gaussian. Inferred, if `psf` is and the image shows one.
        oversampling: the samples of that array to a pixel.
        gain, offset: photons = gain x (value - offset).
        spacing: that of the background's knots, in pixels.
        faintest: the value below which a spot's light is left out.
    """

    works_in = 2, 3
    statistic = staticmethod(shapes.gaussian)

    psf: Psf = None
    tilt: float | None = Field(None, gt=-1, lt=1)
    oversampling: int = Field(1, ge=1, le=100)
    gain: Annotated[mpp.Positive | None, Auto] = None
    offset: Annotated[mpp.Finite | None, Auto] = None
    spacing: Annotated[float | None, Auto] = Field(None, ge=2, le=1e9)
    noise: Annotated[mpp.Noise, parser("noise"), DUMPER] = Detector()
    faintest: mpp.Positive | None = None

    @property
    def is_measured(self) -> bool:
        return isinstance(self.psf, np.ndarray)

    def own_reach_for(self, scene: mpp.SceneView) -> Callable:
        return shapes.measured_reach if self.is_measured else shapes.gaussian_reach

    @property
    def separable(self) -> bool:  # type: ignore[override]
        return not self.is_measured and self.tilt is None

    @property
    def same_everywhere(self) -> bool:  # type: ignore[override]
        return not isinstance(self.background, np.ndarray)

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        """More than the peaks, since they hide blends, and some for the search of empty ground."""
        return 3 * len(survey_of(scene.data).peaks["x"]) + scene.area / 200

    def first_background(self, scene: mpp.SceneView) -> np.ndarray:
        """One that had first been fitted to the spots would keep some of them from being born."""
        return survey_of(scene.data).beneath

    def first_objects(self, scene: mpp.SceneView) -> dict[str, np.ndarray] | None:
        return survey_of(scene.data).peaks if [*scene.model.object.marks()] == ["flux"] else None

    def statistic_for(self, scene: mpp.SceneView) -> Callable:
        return shapes.measured if self.is_measured else shapes.gaussian if self.separable else shapes.tilted

    def reach(self, scene: mpp.SceneView) -> float:
        if self.is_measured:
            return max(self.psf.shape) / 2 / self.oversampling
        return FARTHEST * math.sqrt(max(scene.model.signal.psf) ** 2 + shapes.PIXEL)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        return scene.derived(_table) if self.is_measured else shapes.of_gaussian(self.psf)

    def read(self, source: Any, window: mpp.Window, dimensions: int | None) -> mpp.Data:
        """Hot and dead pixels are missing."""
        from mppkit.models.spots.survey import faulty

        data = super().read(source, window, dimensions)
        if data.image is None or data.values.ndim == 1:
            return data
        if not np.isfinite(data.values).any():
            raise mpp.InputError("the image holds no data")
        return replace(data, values=np.where(data.image.derived(faulty), np.nan, data.values))

    def for_data(self, data: mpp.Data) -> Self:
        """Each field that is open is filled in, whatever else is given."""
        seen, chosen = survey_of(data), dict[str, Any]()
        if self.psf is None:
            # The spectrum shows the widths of cuts through a spot, which a tilt makes narrower.
            widths = seen.widths / np.sqrt(1 - np.array([seen.tilt, seen.tilt, 0])[: len(seen.widths)] ** 2)
            chosen["psf"] = [
                mpp.parameter(f"width_{axis}", mpp.Uniform(w / LEEWAY, w * LEEWAY, initial=w))
                for axis, w in zip("xyz", widths.tolist(), strict=False)
            ]
            if seen.tilt and self.tilt is None:
                chosen["tilt"] = mpp.parameter("tilt", mpp.Uniform(-0.9, 0.9, initial=seen.tilt))
        elif (axes := self.psf.ndim if self.is_measured else len(self.psf)) == 1:
            chosen["psf"] = self.psf * len(seen.widths)
        elif axes != len(seen.widths):
            raise mpp.InputError(f"psf: has {axes} axes, but the image {len(seen.widths)}")
        if self.noise == Detector():
            chosen["noise"] = Detector(**seen.camera_given(self.gain, self.offset)._asdict())
        if self.saturation is None:
            chosen["saturation"] = seen.saturation
        if self.faintest is None:
            chosen["faintest"] = FAINTEST * seen.noise
        if np.array_equal(self.background, 0.0):
            chosen["background"] = seen.background(self.spacing)
        return self.replace(**chosen)

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        if scene.data is not None and isinstance(self.noise, Detector):
            left_out = (
                np.count_nonzero(np.isnan(scene.data.values)),
                (scene.data.values >= self.saturation).sum(),
            )
            measured = f"gain {self.noise.gain:.3g}, offset {self.noise.offset:.4g}"
            yield mpp.Remark("camera", measured + "; {} pixels left out, {} saturated".format(*left_out))
            darkness = survey_of(scene.data).darkness
            measured = f"pits are {darkness:.2g} times as deep as peaks are high"
            yield mpp.Remark("polarity", measured, "model").doubting(
                darkness > DARKEST, "the spots are darker than the ground", "invert the image", fails=True
            )


def _table(scene: mpp.SceneView) -> dict[str, Any]:
    return shapes.of_measured(scene.model.signal.psf, scene.model.signal.oversampling)
