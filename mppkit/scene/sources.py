"""Opening and reading what a model is run on, in the way that the model asks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mppkit.engine.cells import window_cells
from mppkit.engine.window import inside
from mppkit.errors import InputError, ModelError
from mppkit.image import Image, Raster, open_raster, read_image
from mppkit.observations import Data, Datasets, Events, Observation, name_of
from mppkit.observations.base import has_objects_among
from mppkit.observations.coverage import CELLS
from mppkit.observations.data import Placement
from mppkit.observations.queries import column_names
from mppkit.parts import Bounds, Remark, SceneView
from mppkit.parts.view import box_between, ranges_of
from mppkit.parts.wording import suggestion
from mppkit.scene.model import Model
from mppkit.space import Window

MOST_LISTED = 8

Source = ArrayLike | PathLike | Raster | Image | Data | Mapping[str, Any] | None
"""What a model is run on: a path, an array, a table, or a mapping from observations' names to those."""

Opened = Raster | Image | Data | Datasets | None


def _by_name(model: Model, source: object) -> dict[str, Any]:
    """Return each observation's source. Unless the source is a mapping by their names, all get the same."""
    names = [name_of(term) for term in model.observations]
    if not isinstance(source, Mapping) or not source:
        return dict.fromkeys(names, source)
    strangers = [name for name in source if name not in names]
    if not strangers:
        return {name: source.get(name) for name in names}
    if any(map(_is_column, source.values())):  # the mapping is one table
        return dict.fromkeys(names, source)
    raise InputError(
        f"the model has no observation called '{strangers[0]}'; {suggestion(strangers[0], names)}"
    )


def _is_column(value: ArrayLike) -> bool:
    is_number = np.isscalar(value) and not isinstance(value, str)
    return is_number or np.ndim(value) == 1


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
    """Open a model's source. A single image is not read yet, but tables and several sets of data are."""
    if source is None or isinstance(source, Image | Data | Datasets):
        return source
    if not model.observations:
        if isinstance(source, Mapping):
            raise InputError("the model has no observation, so it takes neither a table nor data by name")
        return open_raster(source, page, channel, model.dimensions)
    found = {}
    for term, own in zip(model.observations, _by_name(model, source).values(), strict=True):
        is_image = not (own is None or isinstance(own, Image | Data) or term.takes_table(own))
        if is_image:
            own = open_raster(own, page, channel, term.dimensions or model.dimensions)
        if len(model.observations) == 1:
            return own if is_image else _read(term, model, own)
        found[name_of(term)] = _read(term, model, own)
    datasets = Datasets(found)
    datasets.page = page
    datasets.channel = channel
    return datasets


def read(model: Model, source: Any) -> tuple[Datasets, Image | None]:
    """Read the observations' data, and the image whose pixels are the objects' coordinates, if any."""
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
        if not data.values.size:
            continue
        other = seen.setdefault(data.digest, name)
        if other != name:
            raise ModelError(
                f"'{other}' and '{name}' would count the same data twice; give each its own, "
                "by --data NAME=FILE or a mapping from their names"
            )


def placed(model: Model, datasets: Datasets) -> list[Data]:
    """Return the sets of data among which the objects lie."""
    pairs = zip(model.observations, datasets.values(), strict=True)
    return [data for term, data in pairs if has_objects_among(term, data, model.object)]


def box_round(datasets: list[Data]) -> Bounds:
    """Return the smallest box that holds all these data."""
    if len({data.axes for data in datasets}) > 1:
        raise ModelError("the objects cannot lie among data that have different numbers of axes")
    ends = np.array([data.bounds for data in datasets])
    return box_between(ends[:, ::2].min(axis=0), ends[:, 1::2].max(axis=0))


def with_ranges(window: Window, datasets: list[Data]) -> Window:
    """Return the window with the data's range along each axis for which it has none."""
    ranges = ranges_of(box_round(datasets))
    return window.replace(**{axis: ends for axis, ends in ranges.items() if not getattr(window, axis)})


def within_window(term: Observation, data: Data, scene: SceneView) -> Data:
    """Return the data without the data points that lie beyond the model's window, if it has one."""
    window = scene.model.window
    is_unset = window.is_box and not (window.x or window.y or window.z)
    if not term.shares_space(data) or is_unset:
        return data
    is_among_data = scene.model.object.position is None
    bounds = scene.bounds if is_among_data else window.bounds()
    if len(data.bounds) != len(bounds):
        raise ModelError(f"the window has {len(bounds) // 2} axes, but the data {len(data.axes)}")
    if bounds == data.bounds and window.is_box:
        return data
    places = data.places()
    if is_among_data:
        is_inside = inside(scene, dict(zip("xyz", places.T, strict=False)))
    else:
        is_inside = np.logical_and.reduce((places >= bounds[::2]) & (places <= bounds[1::2]), axis=1)
    if isinstance(getattr(term, "noise", None), Events):
        return _events_within(data, is_inside, bounds, scene)
    values = np.where(is_inside.reshape(data.values.shape), data.values, np.nan)
    return replace(data, values=values, bounds=bounds)


def _events_within(data: Data, is_inside: np.ndarray, bounds: Bounds, scene: SceneView) -> Data:
    if len(is_inside) and not is_inside.any():
        raise ModelError(f"all the {len(is_inside):,} events lie outside the window")
    coverage = None
    if not scene.model.window.is_box:
        coverage = window_cells(scene, CELLS[scene.dimensions - 1])
        if not coverage.any():
            raise ModelError("the window covers too little of its box")
    return replace(data.without(~is_inside, "lie outside the window"), bounds=bounds, coverage=coverage)


def with_columns(model: Model, headings: Mapping[str, str]) -> Model:
    """Return the model with the table's headings for its columns.

    A key is `NAME` for every observation that reads such a column, or `OBSERVATION.NAME` for one.
    """
    if not headings:
        return model
    if not model.observations:
        raise InputError("the model has no observation, so it reads no columns")
    by_observation: dict[str, dict[str, str]] = {}
    for key, heading in headings.items():
        owner, _, column = key.rpartition(".")
        for reader in _readers(model, owner, column):
            by_observation.setdefault(name_of(reader), {})[column] = heading
    energy = []
    for term in model.energy:
        if isinstance(term, Observation) and name_of(term) in by_observation:
            columns = (term.columns or {}) | by_observation[name_of(term)]
            term = term.replace(columns=columns)
        energy.append(term)
    return model.replace(energy=energy)


def _readers(model: Model, owner: str, column: str) -> list[Observation]:
    """Return the observations that read a column: all of them, or only the one that is called `owner`."""
    names = [name_of(term) for term in model.observations]
    if owner and owner not in names:
        raise InputError(f"the model has no observation called '{owner}'; {suggestion(owner, names)}")
    eligible = [term for term in model.observations if owner in ("", name_of(term))]
    readers = [term for term in eligible if column in column_names(term)]
    if not readers:
        choices = {name for term in eligible for name in column_names(term)}
        raise InputError(f"the model reads no column called '{column}'; {suggestion(column, choices)}")
    return readers


def column_remarks(scene: SceneView) -> Iterator[Remark]:
    """Report which columns of each table were read, and which columns and events were left out."""
    for name, data in scene.datasets.items():
        owner = f"{name}'s " if len(scene.datasets) > 1 else ""
        if data.headings:
            text = ", ".join(_column_text(data, column) for column in data.headings)
            if data.unread:
                text += f", leaving {_listed([repr(heading) for heading in data.unread])}"
            yield Remark(f"{owner}columns", text)
        for reason, count in data.left_out.items():
            yield Remark(f"{owner}events", f"less {count:,} that {reason}")


def _column_text(data: Data, column: str) -> str:
    """Describe a column that was read, as in "band from 'Filter' (0 for g, 1 for r)"."""
    heading = data.headings[column]
    text = column if heading == column else f"{column} from '{heading}'"
    numbered = [f"{k} for {label}" for k, label in enumerate(data.labels.get(column, ()))]
    return f"{text} ({_listed(numbered)})" if numbered else text


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - MOST_LISTED} more" if len(items) > MOST_LISTED else ""
    return ", ".join(items[:MOST_LISTED]) + more
