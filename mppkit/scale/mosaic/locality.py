"""Whether a model means the same in a tile as in the whole image."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mppkit.compiler.sources import fingerprint
from mppkit.errors import ModelError
from mppkit.observations.signal_traits import given_maps
from mppkit.parts import Part
from mppkit.scene import Model, Scene
from mppkit.solvers import Anneal, Mcmc
from mppkit.space import Window
from mppkit.terms import Intensity

TOLERANCE = 1e-3  # of a map's range
LEAST_SAMPLED_SIDE = 32


class Untileable(ModelError):
    """The model has to see the whole image at once."""

    def __str__(self) -> str:
        return f"this model cannot be solved in tiles: {self.args[0]}"


def check_tileable(model: Model) -> None:
    """Raise `Untileable` for whatever rules tiles out before the image is even looked at."""
    if model.observations:
        _check_sampled(model)
    else:
        _check_annealed(model)


def _check_annealed(model: Model) -> None:
    if not isinstance(model.solver, Anneal):
        raise Untileable("only the solver 'anneal' can")
    if model.derived:
        raise Untileable("its derived quantities need all the objects at every step")
    if any(output.reads_image and output.table_stems for output in model.outputs or ()):
        raise Untileable("an output both reads the image and adds a table")
    if model.count_bounds:
        raise Untileable("it has a prior on the count")
    if model.n is not None or model.start is not None or model.window.periodic:
        raise Untileable("it has an 'n', a 'start' or a periodic window")


def why_not_stationary(model: Model) -> str | None:
    """What, besides its signal's own function, ties a sampled model to the whole of one image."""
    others = [term for term in model.energy if term is not model.signal]
    is_poisson = all(isinstance(term, Intensity) and term.expected is None for term in others)
    if not (model.signal and is_poisson and isinstance(model.solver, Mcmc)):
        return "its energy is not just a signal and an intensity for each pixel"
    if model.signal.pixels is not None:
        return "its signal has pixels of its own"
    if any(given is not None for given in (model.n, model.start, model.fixed, model.observed)):
        return "it has an 'n', or objects that are given"
    if model.window != Window() or not all(output.suits_sampled_tiles for output in model.outputs or ()):
        return "it has a window or outputs"
    return None


def _check_sampled(model: Model) -> None:
    if reason := why_not_stationary(model):
        raise Untileable(reason)
    if not (model.signal and model.signal.same_everywhere) or given_maps(model.signal):
        raise Untileable("its signal has maps, or is not `same_everywhere`")
    if getattr(model.solver, "predictions", None):
        raise Untileable("predictions are of the whole image")
    if 0 < (model.tile_size or 0) < LEAST_SAMPLED_SIDE:
        raise ModelError(f"tile_size: should be at least {LEAST_SAMPLED_SIDE}")


def _prepared(scene: Scene) -> Iterator[tuple[str, Any]]:
    """What the parts that know nothing of tiles hand to the chain."""
    parts: list[Part] = [scene.model.object, *scene.model.energy, *(scene.model.kernels or ())]
    for part in parts:
        if part.knows_crops:
            continue
        for name, value in scene.prepared(part).items():
            yield f"'{name}' of {part.kind} '{part.type_name}'", value


def constants(scene: Scene) -> list[tuple[str, str]]:
    """The name and fingerprint of everything that has to be the same in every tile."""
    assert scene.crop is not None
    reaches = [scene.reach_of(term) for term in scene.model.energy]
    found = [("a term's weight or reach", fingerprint((scene.weights, reaches)))]
    for name, value in _prepared(scene):
        is_pixel_map = scene.crop.pixel_axis(value) is not None
        found.append((name, fingerprint(None if is_pixel_map else value)))
    return found


def require_constants(scene: Scene, expected: list[tuple[str, str]]) -> None:
    """Raise `Untileable` unless this tile has the same `constants` as the typical one."""
    for (name, found), (_, known) in zip(constants(scene), expected, strict=False):
        if found != known:
            raise Untileable(f"{name} differs from tile to tile; take such figures from `image.constant`")


def require_same_maps(scene: Scene, other: Scene, shared: tuple[slice, ...]) -> None:
    """Maps that were prepared from two crops must agree on the `shared` pixels, far from either's cuts."""
    assert scene.crop is not None and other.crop is not None
    for (name, ours), (_, theirs) in zip(_prepared(scene), _prepared(other), strict=True):
        axis = scene.crop.pixel_axis(ours)
        if axis is None:
            continue
        index = (slice(None),) * axis + shared
        first = np.nan_to_num(scene.placed(ours)[index].astype(np.float32))
        second = np.nan_to_num(other.placed(theirs)[index].astype(np.float32))
        if np.abs(first - second).max() > TOLERANCE * np.ptp(first) + 1e-6 * np.abs(first).max():
            raise Untileable(f"{name} depends on more of the image than the pixels close by")
