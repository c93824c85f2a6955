"""Points of light, seen through a point spread function by a noisy camera, on a smooth background."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.auto import Auto
from mppkit.models.laws import LogLogistic
from mppkit.models.spots import shapes
from mppkit.models.spots.fields import NumberOrMap, Psf, estimates_of

if TYPE_CHECKING:
    from mppkit.models.spots.camera import Camera

FAINTEST = 0.2  # of the noise: where a spot adds less, it adds nothing
FARTHEST = 12.0  # times the width that a chain starts with
DARKEST = 1.6  # the depth of pits over the height of peaks, from which the image seems inverted
MOST_PIECES = 1.15  # spots in a draw for each source, from which the shape seems wrong
LEAST_PERSISTENCE = 0.25  # a spot with a sigma of 0.6 planes has this
LEEWAY = 2.0  # the factor by which a width may differ from its first estimate
LEVELS_APART = 20  # widths between the places at which the noise's level is estimated
CLOSE = 4  # widths between peaks that may hide a blend
ORDERS = {2: 2.9, 3: 1.5}  # the noise looks back at 12 pixels, or 9 voxels
SHAPE = {
    "tilt": mpp.Uniform(-0.9, 0.9, initial=0, calibrated=True),
    "wings": mpp.LogUniform(0.003, 0.6, initial=0.005, calibrated=True),
    "halo": mpp.LogUniform(0.001, 0.15, initial=0.002, calibrated=True),
}
LOOSE = {"width_spread": 0.15, "shape_spread": 0.15, "shape_error": 0.07, "wings": 0.1, "halo": 0.03}


class Detector(mpp.CameraNoise):
    """The noise of a camera whose background includes its offset, so that neither shifts with the other.

    It has the fields of `CameraNoise`. Give it as the `noise` of `Light` to treat each pixel as independent
    photon counts, in place of the default correlated noise.
    """

    def pedestal(self) -> float:
        return 0.0


class Light(mpp.Carrier, mpp.Signal):
    """The likelihood of an image of spots. Whatever is not given is estimated or inferred.

    Attributes:
        background: The background, in the file's values. The default of 0 stands for a smooth one.
        psf: The point spread function. It is a Gaussian's sigma in pixels, for all axes or for each, or else
            a measured spot that is centred in its array.
        tilt: The correlation of x and y within that Gaussian.
        wings: The light in a Gaussian twice as wide, over that in the core.
        halo: The light in a Gaussian four times as wide, over that in the core.
        oversampling: The samples of a measured spot per pixel.
        gain: A number or a map, such that photons = gain x (value - offset).
        offset: A number or a map, in the file's values.
        variance: A map of each pixel's variance, with or without that of the background's photons.
        spacing: The distance between the background's knots, in pixels.
        least_snr: How far a spot must stand out from a texture, under the default correlated noise.
        noise: The noise. By default it is correlated, and measured on the image.
        faintest: The value below which a spot's light is left out.

    Example:
        ```python
        model = mpp.Model(Spot(), energy=[mpp.Intensity(beta=0.005), Light(psf=1.3, gain=0.5, offset=100)])
        ```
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
        """Whether the point spread function is a measured spot, and not a Gaussian."""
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
        """The parameters of the Gaussian's shape: all but those of the noise and the background."""
        if self.is_measured:
            return []
        return list(self.replace(noise=None, background=0.0).parameter_priors())

    def carry(self, objects: np.ndarray, moved: Self) -> float:
        return shapes.keep_cores(objects, self._gaussian(), moved._gaussian())

    def measures(self, objects: np.ndarray) -> dict[str, np.ndarray]:
        return {} if self.is_measured else shapes.sigmas(objects, self.psf)

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        """The peaks, more where those are close and so hide blends, and some to search the empty parts."""
        from scipy.spatial import KDTree

        estimates = estimates_of(scene.data)
        places = np.column_stack([estimates.peaks[axis] for axis in scene.model.object.axes])
        places = places / estimates.widths
        gaps, _ = KDTree(places).query(places, [2])
        depth = estimates.widths[2:].prod()  # a spot covers several planes of a volume
        searched = np.isfinite(scene.data.values).mean() * scene.area / depth
        return len(places) + 2 * np.count_nonzero(gaps < CLOSE) + searched / 500

    def birth_map(self, scene: mpp.SceneView) -> np.ndarray:
        return estimates_of(scene.data).birth_map

    def first_background(self, scene: mpp.SceneView) -> np.ndarray:
        """A rough map beneath the spots. One fitted to the data would keep some spots from being born."""
        return estimates_of(scene.data).background_map

    def first_objects(self, scene: mpp.SceneView) -> dict[str, np.ndarray]:
        peaks = estimates_of(scene.data).peaks
        count = len(peaks["x"])
        marks = scene.model.object.marks()
        medians = {name: np.full(count, prior.quantiles(0.5)) for name, prior in marks.items()}
        return medians | peaks

    def loose_values(self, scene: mpp.SceneView) -> dict[str, float]:
        return {name: value for name, value in LOOSE.items() if name in scene.priors}

    def read(self, source: object, window: mpp.Window, dimensions: int | None) -> mpp.Data:
        """Read the image. Faulty pixels become missing, and each gets the error of its background."""
        from mppkit.models.spots.camera import flat_fielded, variances
        from mppkit.models.spots.estimates import faulty, persistence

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
        background = estimates_of(data).background_map
        errors = np.sqrt(variances(self._camera(data), background, self.variance, response))
        is_known = np.isfinite(errors)
        return replace(
            data, values=np.where(is_known, data.values, np.nan), errors=np.where(is_known, errors, 1)
        )

    def _camera(self, data: mpp.Data) -> "Camera":
        """The camera by the given gain and offset, or else by the file's header, or else by the image."""
        gain = None if self.gain is None else float(np.nanmedian(self.gain))
        offset = None if self.offset is None else float(np.nanmedian(self.offset))
        if not gain and data.image is not None:
            gain = data.image.gain
        return estimates_of(data).camera_given(gain, offset)

    def for_data(self, data: mpp.Data) -> Self:
        """Fill in each field that is left open, whatever else is given."""
        estimates = estimates_of(data)
        chosen = self._shape_for(estimates.widths)
        if self.noise is None:
            chosen["noise"] = self._default_noise(estimates.widths, self._camera(data).gain)
        if not (np.ndim(self.gain) or np.ndim(self.offset)):  # a map has been taken out of the data
            camera = self._camera(data)
            if self.gain is None:
                chosen["gain"] = camera.gain
            if self.offset is None:
                chosen["offset"] = camera.offset
        if self.saturation is None:
            chosen["saturation"] = estimates.saturation
        if self.faintest is None:
            chosen["faintest"] = FAINTEST * estimates.noise
        if np.array_equal(self.background, 0.0):
            chosen["background"] = estimates.smooth_background(self.spacing)
        return self.replace(**chosen)

    def _shape_for(self, widths: np.ndarray) -> dict[str, Any]:
        """The fields of the point spread function that need filling in, given its estimated widths."""
        chosen: dict[str, Any] = {}
        if self.psf is None:
            along_axes = zip("xyz", widths.tolist(), strict=False)
            chosen["psf"] = [mpp.parameter(f"width_{axis}", _width_prior(own)) for axis, own in along_axes]
        else:
            axes = self.psf.ndim if self.is_measured else len(self.psf)
            if axes == 1:
                chosen["psf"] = self.psf * len(widths)
            elif axes != len(widths):
                raise mpp.InputError(f"psf: has {axes} axes, but the image {len(widths)}")
        if not self.is_measured:
            for name, prior in SHAPE.items():
                if getattr(self, name) is None:
                    chosen[name] = mpp.parameter(name, prior)
        return chosen

    def _default_noise(self, widths: np.ndarray, gain: float) -> mpp.CorrelatedNoise:
        tails = LogLogistic(30, 0.7, 3, 500, initial=100, calibrated=True)
        shape_error = LogLogistic(0.02, 0.8, 0.001, 0.1, initial=0.01, calibrated=True)
        return mpp.CorrelatedNoise(
            order=ORDERS[len(widths)],
            spacing=max(LEVELS_APART * widths[0], 24),
            gain=gain,
            nu=mpp.parameter("nu", tails),
            relative=mpp.parameter("shape_error", shape_error),
            least_snr=self.least_snr,
        )

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        """Say how the camera was read, and check the spots' shape and polarity."""
        data = scene.data
        if data is None:
            return
        camera = self._camera(data)
        left_out = np.sum(np.isnan(data.values) & np.isfinite(data.image.raw))
        saturated = np.sum(data.values >= self.saturation)
        measured = f"gain {camera.gain:.3g}, offset {camera.offset:.4g}"
        yield mpp.Remark("camera", f"{measured}; {left_out} pixels left out, {saturated} saturated")
        rows = result.tables.get("catalogue")
        if rows is not None and not self.is_measured:
            yield _shape_remark(len(result.objects), rows["probability"].sum())
        darkness = estimates_of(data).darkness
        measured = f"pits are {darkness:.2g} times as deep as peaks are high"
        yield mpp.Remark("polarity", measured, "model").doubting(
            darkness > DARKEST, "the spots are darker than the background", "invert the image", fails=True
        )


def _width_prior(estimate: float) -> LogLogistic:
    return LogLogistic(estimate, 0.2, max(estimate / LEEWAY, 0.3), estimate * LEEWAY, initial=estimate)


def _shape_remark(count: int, sources: float) -> mpp.Remark:
    remark = mpp.Remark("shape", f"{count} spots of a draw make {sources:.0f} sources", "model")
    return remark.doubting(
        count > MOST_PIECES * sources + 1,
        "bright sources do not have the model's shape, so the chains fit them in pieces",
        "the catalogue sums those; for chains that agree, give a measured spot with `--set psf=FILE`",
    )


def _table(scene: mpp.SceneView) -> dict[str, Any]:
    return shapes.of_measured(scene.model.signal.psf, scene.model.signal.oversampling)
