"""Opening and reading what a model is run on, in the way that the model asks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mppkit.engine.cells import window_cells
from mppkit.engine.window import inside
from mppkit.errors import InputError, ModelError
from mppkit.image import Image, Raster, open_raster, read_image
from mppkit.observations import Data, Datasets, Events, Observation, name_of
from mppkit.observations.coverage import CELLS
from mppkit.observations.data import Placement
from mppkit.parts import Bounds, Remark, SceneView
from mppkit.parts.view import ranges_of
from mppkit.parts.wording import suggestion
from mppkit.scene.model import Model
from mppkit.space import Window

MOST_LISTED = 8
Opened = Raster | Image | Data | Datasets | None


def _by_name(model: Model, source: Any) -> dict[str, Any]:
    """Each observation's source. One that is not named by theirs is given to all that read anything."""
    names = [*map(name_of, model.observations)]
    if isinstance(source, Mapping) and source and not any(map(_is_column, source.values())):
        for name in source.keys() - set(names):
            raise InputError(f"the model has no observation called '{name}'; {suggestion(name, names)}")
    if isinstance(source, Mapping) and source and source.keys() <= set(names):
        return {name: source.get(name) for name in names}
    return dict.fromkeys(names, source)


def _is_column(value: Any) -> bool:
    return np.isscalar(value) and not isinstance(value, str) or np.ndim(value) == 1


def _read(term: Observation, model: Model, source: Any) -> Data:
    dimensions = model.dimensions if model.object.position is None else None
    try:
        data = term.read(source, model.window, dimensions)
        if data.is_absent and len(model.observations) == 1 and not isinstance(source, Data | None):
            raise InputError("the model reads no data: each argument of its likelihood has a value already")
        return data
    except InputError as error:
        if source is not None and len(model.observations) == 1:
            raise
        raise ModelError(f"term '{name_of(term)}': {error}") from None


def opened(model: Model, source: Any, page: int | None = None, channel: int | None = None) -> Opened:
    """A single image is not yet read. Tables are, and so are the data of several observations."""
    if source is None or isinstance(source, Image | Data | Datasets):
        return source
    if not model.observations:
        if isinstance(source, Mapping):
            raise InputError("the model has no observation, so it takes neither a table nor data by name")
        return open_raster(source, page, channel, model.dimensions)
    found = {}
    for term, own in zip(model.observations, _by_name(model, source).values(), strict=True):
        is_image = not (own is None or isinstance(own, Image | Data) or term.takes_table(own))
        own = open_raster(own, page, channel, term.dimensions or model.dimensions) if is_image else own
        if len(model.observations) == 1:
            return own if is_image else _read(term, model, own)
        found[name_of(term)] = _read(term, model, own)
    datasets = Datasets(found)
    datasets.page, datasets.channel = page, channel
    return datasets


def read(model: Model, source: Any) -> tuple[Datasets, Image | None]:
    """The observations' data, and the image whose pixels are the objects' coordinates, if there is one."""
    if not model.observations:
        return Datasets(), None if source is None else read_image(source, dimensions=model.dimensions)
    sources = _by_name(model, source)
    datasets = Datasets(
        {name_of(term): _read(term, model, sources[name_of(term)]) for term in model.observations}
    )
    if len(datasets) > 1:
        _refuse_twins(datasets)
    unplaced = (data.image for data in placed(model, datasets) if data.placement == Placement())
    return datasets, next(filter(None, unplaced), None)


def _refuse_twins(datasets: Datasets) -> None:
    seen: dict[str, str] = {}
    for name, data in datasets.items():
        if data.values.size and (other := seen.setdefault(data.digest, name)) != name:
            raise ModelError(
                f"'{other}' and '{name}' would count the same data twice; give each its own, "
                "by --data NAME=FILE or a mapping from their names"
            )


def placed(model: Model, datasets: Datasets) -> list[Data]:
    """The data among which the objects lie."""
    pairs = zip(model.observations, datasets.values(), strict=True)
    return [data for term, data in pairs if term.has_objects_among(data, model.object)]


def box_round(datasets: list[Data]) -> Bounds:
    if len({data.axes for data in datasets}) > 1:
        raise ModelError("the objects cannot lie among data that have different numbers of axes")
    ends = np.array([data.bounds for data in datasets])
    return tuple(np.column_stack([ends[:, ::2].min(axis=0), ends[:, 1::2].max(axis=0)]).ravel().tolist())


def with_ranges(window: Window, datasets: list[Data]) -> Window:
    """A box with the range of the data along each of their axes for which it has none."""
    return window.replace(
        **{k: ends for k, ends in ranges_of(box_round(datasets)).items() if not getattr(window, k)}
    )


def within_window(term: Observation, data: Data, scene: SceneView) -> Data:
    """With the values beyond the model's window left out, if it has one."""
    window, is_among_data = scene.model.window, scene.model.object.position is None
    if not term.shares_space(data) or (window.is_box and not (window.x or window.y or window.z)):
        return data
    bounds = scene.bounds if is_among_data else window.bounds()
    if len(data.bounds) != len(bounds):
        raise ModelError(f"the window has {len(bounds) // 2} axes, but the data {len(data.axes)}")
    if bounds == data.bounds and window.is_box:
        return data
    places = data.places()
    if is_among_data:
        seen = inside(scene, dict(zip("xyz", places.T, strict=False)))
    else:
        seen = np.logical_and.reduce((places >= bounds[::2]) & (places <= bounds[1::2]), axis=1)
    if isinstance(getattr(term, "noise", None), Events):
        if len(places) and not seen.any():
            raise ModelError(f"all the {len(places):,} events lie outside the window")
        coverage = None if window.is_box else window_cells(scene, CELLS[scene.dimensions - 1])
        if coverage is not None and not coverage.any():
            raise ModelError("the window covers too little of its box")
        return replace(data.without(~seen, "lie outside the window"), bounds=bounds, coverage=coverage)
    return replace(data, values=np.where(seen.reshape(data.values.shape), data.values, np.nan), bounds=bounds)


def with_columns(model: Model, headings: Mapping[str, str]) -> Model:
    """The model with headings for its columns: by `NAME` for all observations, or by `OBSERVATION.NAME`."""
    if not headings:
        return model
    names = [*map(name_of, model.observations)]
    if not names:
        raise InputError("the model has no observation, so it reads no columns")
    own: dict[str, dict[str, str]] = {name: {} for name in names}
    for key, heading in headings.items():
        owner, _, column = key.rpartition(".")
        if owner and owner not in names:
            raise InputError(f"the model has no observation called '{owner}'; {suggestion(owner, names)}")
        readers = [term for term in model.observations if owner in ("", name_of(term))]
        known = {name_of(term): term.column_names() for term in readers}
        if not any(column in columns for columns in known.values()):
            choices = dict.fromkeys(name for columns in known.values() for name in columns)
            raise InputError(f"the model reads no column called '{column}'; {suggestion(column, choices)}")
        for name in known:
            if column in known[name]:
                own[name][column] = heading
    energy = [
        term.replace(columns=(term.columns or {}) | own[name_of(term)])
        if isinstance(term, Observation) and own[name_of(term)]
        else term
        for term in model.energy
    ]
    return model.replace(energy=energy)


def column_remarks(scene: SceneView) -> Iterator[Remark]:
    """Which columns of each table were read, and which columns and events were left."""
    for name, data in scene.datasets.items():
        read = []
        for column, heading in data.headings.items():
            labels = data.labels.get(column, ())
            shown = f" ({_listed([f'{k} for {label}' for k, label in enumerate(labels)])})" if labels else ""
            read.append((column if heading == column else f"{column} from '{heading}'") + shown)
        if read:
            left = f", leaving {_listed([repr(heading) for heading in data.unread])}" if data.unread else ""
            yield Remark(
                f"{name}'s columns" if len(scene.datasets) > 1 else "columns", ", ".join(read) + left
            )
        for reason, count in data.left_out.items():
            yield Remark(
                f"{name}'s events" if len(scene.datasets) > 1 else "events", f"less {count:,} that {reason}"
            )


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - MOST_LISTED} more" if len(items) > MOST_LISTED else ""
    return ", ".join(items[:MOST_LISTED]) + more
