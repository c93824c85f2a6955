"""Points of light, seen through a point spread function by a noisy camera, on a smooth background."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.auto import Auto
from mppkit.models.laws import LogLogistic
from mppkit.models.spots import shapes
from mppkit.models.spots.fields import NumberOrMap, Psf, survey_of

FAINTEST = 0.2  # of the noise: where a spot adds less, it adds nothing
FARTHEST = 12.0  # times the width that a chain starts with
DARKEST, MOST_PIECES = 1.6, 1.15
LEAST_PERSISTENCE = 0.25  # a spot with a sigma of 0.6 planes has this
LEEWAY = 2.0  # the factor by which a width may differ from its first estimate
LEVELS_APART, CLOSE = 20, 4  # widths
ORDERS = {2: 2.9, 3: 1.5}  # the noise looks back at 12 pixels, or 9 voxels
SHAPE = {
    "tilt": mpp.Uniform(-0.9, 0.9, initial=0, calibrated=True),
    "wings": mpp.LogUniform(0.003, 0.6, initial=0.005, calibrated=True),
    "halo": mpp.LogUniform(0.001, 0.15, initial=0.002, calibrated=True),
}
LOOSE = {"width_spread": 0.15, "shape_spread": 0.15, "shape_error": 0.07, "wings": 0.1, "halo": 0.03}


class Detector(mpp.CameraNoise):
    """A camera whose background includes its offset, so that the one does not shift with the other."""

    def pedestal(self) -> float:
        return 0.0


class Light(mpp.Carrier, mpp.Signal):
    """The likelihood of an image of spots. Whatever is not given is inferred.

    Attributes:
        background: in the file's values. 0 stands for a smooth one.
        psf: a Gaussian's sigma in pixels, for all axes or for each; or a measured spot, centred in its array.
        tilt: the correlation of x and y within that Gaussian.
        wings, halo: the light in Gaussians twice and four times as wide, over that in the core.
        oversampling: the samples of a measured spot to a pixel.
        gain, offset: photons = gain x (value - offset). Each is a number or a map.
        variance: a map of each pixel's own, with or without that of the background's photons.
        spacing: that of the background's knots, in pixels.
        least_snr: that of the `correlated` noise which is the default.
        faintest: the value below which a spot's light is left out.
    """

    works_in = 2, 3
    separable = False
    same_everywhere = True
    pixel_maps = *mpp.Signal.pixel_maps, "gain", "offset", "variance"
    revision = 3
    least_sweep = 1000
    sweep_per_object = 12
    statistic = staticmethod(shapes.gaussian)

    psf: Psf = None
    tilt: float | None = Field(None, gt=-1, lt=1)
    wings: mpp.NonNegative | None = None
    halo: mpp.NonNegative | None = None
    oversampling: int = Field(1, ge=1, le=100)
    gain: NumberOrMap = None
    offset: NumberOrMap = None
    variance: NumberOrMap = None
    spacing: Annotated[float | None, Auto] = Field(None, ge=2, le=1e9)
    least_snr: mpp.NonNegative = 8.0
    noise: mpp.NoiseLaw | None = None  # type: ignore[assignment]
    faintest: mpp.Positive | None = None

    @property
    def is_measured(self) -> bool:
        return isinstance(self.psf, np.ndarray)

    def statistic_for(self, scene: mpp.SceneView) -> Callable:
        return shapes.measured if self.is_measured else shapes.gaussian

    def own_reach_for(self, scene: mpp.SceneView) -> Callable:
        return shapes.measured_reach if self.is_measured else shapes.gaussian_reach

    def reach(self, scene: mpp.SceneView) -> float:
        if self.is_measured:
            return max(self.psf.shape) / 2 / self.oversampling
        return FARTHEST * math.sqrt(max(scene.model.signal.psf) ** 2 + shapes.PIXEL)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        return scene.derived(_table) if self.is_measured else self._gaussian()

    def _gaussian(self) -> dict[str, Any]:
        return shapes.of_gaussian(self.psf, self.tilt or 0.0, self.wings or 0.0, self.halo or 0.0)

    def carried(self) -> list[str]:
        """The Gaussian's own, which are those that neither the noise nor the background brings."""
        return [] if self.is_measured else [*self.replace(noise=None, background=0.0).parameter_priors()]

    def carry(self, objects: np.ndarray, moved: Self) -> float:
        return shapes.keep_cores(objects, self._gaussian(), moved._gaussian())

    def measures(self, objects: np.ndarray) -> dict[str, np.ndarray]:
        return {} if self.is_measured else shapes.sigmas(objects, self.psf)

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        """More than the peaks where those are close, and so hide blends, and some to search empty ground."""
        from scipy.spatial import KDTree

        survey = survey_of(scene.data)
        places = np.column_stack([survey.peaks[axis] for axis in scene.model.object.axes]) / survey.widths
        gaps = KDTree(places).query(places, [2])[0]
        seen = np.isfinite(scene.data.values).mean()
        return len(places) + 2 * np.count_nonzero(gaps < CLOSE) + seen * scene.area / 500

    def birth_map(self, scene: mpp.SceneView) -> np.ndarray:
        return survey_of(scene.data).appeal

    def first_background(self, scene: mpp.SceneView) -> np.ndarray:
        """One that had first been fitted to the spots would keep some of them from being born."""
        return survey_of(scene.data).beneath

    def first_objects(self, scene: mpp.SceneView) -> dict[str, np.ndarray]:
        peaks = survey_of(scene.data).peaks
        laws = scene.model.object.marks().items()
        return {name: np.full(len(peaks["x"]), law.quantiles(0.5)) for name, law in laws} | peaks

    def loose_values(self, scene: mpp.SceneView) -> dict[str, float]:
        return {name: value for name, value in LOOSE.items() if name in scene.priors}

    def read(self, source: Any, window: mpp.Window, dimensions: int | None) -> mpp.Data:
        """Faulty pixels are missing, and each has the error of the background beneath it."""
        from mppkit.models.spots.camera import flat_fielded, variances
        from mppkit.models.spots.survey import faulty, persistence

        data = super().read(source, window, dimensions)
        if data is source or data.image is None or data.values.ndim == 1:
            return data
        if not np.isfinite(data.values).any():
            raise mpp.InputError("the image holds no data")
        image, response = flat_fielded(data.image, self.gain, self.offset)
        if dimensions is None and data.values.ndim == 3 and persistence(image) < LEAST_PERSISTENCE:
            raise mpp.InputError(
                "the planes of this stack share no spots: for a movie give `--set dimensions=2`, "
                "and for a volume `--set dimensions=3`"
            )
        is_missing = faulty(image) | np.isnan(data.values)
        data = replace(data, image=image, values=np.where(is_missing, np.nan, image.raw))
        if data.errors is not None or not isinstance(self.noise, mpp.CorrelatedNoise | None):
            return data
        errors = np.sqrt(variances(self._camera(data), survey_of(data).beneath, self.variance, response))
        is_known = np.isfinite(errors)
        return replace(
            data, values=np.where(is_known, data.values, np.nan), errors=np.where(is_known, errors, 1)
        )

    def _camera(self, data: mpp.Data) -> Any:
        gain, offset = (None if own is None else float(np.nanmedian(own)) for own in (self.gain, self.offset))
        return survey_of(data).camera_given(gain or (data.image and data.image.gain), offset)

    def for_data(self, data: mpp.Data) -> Self:
        """Each field that is open is filled in, whatever else is given."""
        seen, chosen = survey_of(data), dict[str, Any]()
        if self.psf is None:
            chosen["psf"] = [
                mpp.parameter(
                    f"width_{axis}", LogLogistic(w, 0.2, max(w / LEEWAY, 0.3), w * LEEWAY, initial=w)
                )
                for axis, w in zip("xyz", seen.widths.tolist(), strict=False)
            ]
        elif (axes := self.psf.ndim if self.is_measured else len(self.psf)) == 1:
            chosen["psf"] = self.psf * len(seen.widths)
        elif axes != len(seen.widths):
            raise mpp.InputError(f"psf: has {axes} axes, but the image {len(seen.widths)}")
        if not self.is_measured:
            chosen |= {
                name: mpp.parameter(name, law) for name, law in SHAPE.items() if getattr(self, name) is None
            }
        if self.noise is None:
            chosen["noise"] = mpp.CorrelatedNoise(
                order=ORDERS[len(seen.widths)],
                spacing=max(LEVELS_APART * seen.widths[0], 24),
                gain=self._camera(data).gain,
                nu=mpp.parameter("nu", LogLogistic(30, 0.7, 3, 500, initial=100, calibrated=True)),
                relative=mpp.parameter(
                    "shape_error", LogLogistic(0.02, 0.8, 0.001, 0.1, initial=0.01, calibrated=True)
                ),
                least_snr=self.least_snr,
            )
        if not (np.ndim(self.gain) or np.ndim(self.offset)):  # a map has been taken out of the data
            camera = self._camera(data)._asdict()
            chosen |= {name: value for name, value in camera.items() if getattr(self, name) is None}
        if self.saturation is None:
            chosen["saturation"] = seen.saturation
        if self.faintest is None:
            chosen["faintest"] = FAINTEST * seen.noise
        if np.array_equal(self.background, 0.0):
            chosen["background"] = seen.background(self.spacing)
        return self.replace(**chosen)

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        if (data := scene.data) is None:
            return
        camera, darkness = self._camera(data), survey_of(data).darkness
        left_out = np.sum(np.isnan(data.values) & np.isfinite(data.image.raw))
        saturated = np.sum(data.values >= self.saturation)
        measured = f"gain {camera.gain:.3g}, offset {camera.offset:.4g}"
        yield mpp.Remark("camera", f"{measured}; {left_out} pixels left out, {saturated} saturated")
        if (rows := result.tables.get("catalogue")) is not None and not self.is_measured:
            count, sources = len(result.objects), rows["probability"].sum()
            yield mpp.Remark(
                "shape", f"{count} spots of a draw make {sources:.0f} sources", "model"
            ).doubting(
                count > MOST_PIECES * sources + 1,
                "bright sources do not have the model's shape, so the chains fit them in pieces",
                "the catalogue sums those; for chains that agree, give a measured spot with `--set psf=FILE`",
            )
        measured = f"pits are {darkness:.2g} times as deep as peaks are high"
        yield mpp.Remark("polarity", measured, "model").doubting(
            darkness > DARKEST, "the spots are darker than the ground", "invert the image", fails=True
        )


def _table(scene: mpp.SceneView) -> dict[str, Any]:
    return shapes.of_measured(scene.model.signal.psf, scene.model.signal.oversampling)
