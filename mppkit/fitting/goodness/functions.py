"""The summary functions and the envelope test, for a table of points."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.engine.window import inside
from mppkit.errors import InputError
from mppkit.fitting.goodness.envelope import SIMULATIONS, curves, tested
from mppkit.fitting.goodness.frame import Frame, PairCorrection
from mppkit.fitting.goodness.simulation import Case
from mppkit.fitting.goodness.summaries import (
    LFunction,
    MarkCorrelation,
    NearestNeighbour,
    PairCorrelation,
    Summary,
    distances,
)
from mppkit.fitting.pattern import forbidden, labels_in, read_patterns
from mppkit.fitting.region import finite_range
from mppkit.fitting.table import axes_in, counted, read_points
from mppkit.fitting.windows import as_window, box_round, described, is_empty
from mppkit.scene import Model, Scene, load_model
from mppkit.space import Categorical
from mppkit.terms import Intensity

if TYPE_CHECKING:
    import xarray as xr


def l_function(
    points: Any,
    window: Any = None,
    *,
    r: Any = None,
    between: Sequence[Any] | None = None,
    intensity: Any = None,
    sigma: float | None = None,
    correction: PairCorrection = "translation",
    columns: Mapping[str, str] = {},
) -> "xr.DataArray":
    """Besag's L: the radius within which independent points have as many neighbours as these within r.

    Args:
        points: a CSV file, a table or an array, as for `fit`.
        window: a `Window` or its fields. By default, the box round the points.
        r: rising distances. By default 101, up to a quarter of the shortest side or to 1,000 neighbours.
        between: two labels of the column `type`, to count from the first to the second.
        intensity: for an uneven one, its value at each point, or "smooth" for a kernel estimate.
        sigma: that Gaussian kernel's. By default an eighth of the shortest side.
        correction: "isotropic" is only for a rectangle in the plane.
        columns: the table's names for `x`, `type` and so on.

    >>> points = [[0.25, 0.5], [0.75, 0.5]]
    >>> l_function(points, {"x": [0, 1], "y": [0, 1]}, r=[0.4, 0.5]).values.round(3).tolist()
    [0.0, 0.798]
    """
    options = {"between": between, "intensity": intensity, "sigma": sigma, "correction": correction}
    return _summarised(LFunction, points, window, r, columns, options)


def pair_correlation(
    points: Any,
    window: Any = None,
    *,
    r: Any = None,
    between: Sequence[Any] | None = None,
    bandwidth: float | None = None,
    intensity: Any = None,
    correction: PairCorrection = "translation",
    columns: Mapping[str, str] = {},
) -> "xr.DataArray":
    """How much more often than by chance two points lie r apart. Arguments are as for `l_function`.

    `bandwidth` is the standard deviation of Epanechnikov's kernel, whose default half width is 0.15 spacings:
    between types, those of the second.
    """
    options = {"between": between, "intensity": intensity, "bandwidth": bandwidth, "correction": correction}
    return _summarised(PairCorrelation, points, window, r, columns, options)


def nearest_neighbour(
    points: Any,
    window: Any = None,
    *,
    r: Any = None,
    between: Sequence[Any] | None = None,
    columns: Mapping[str, str] = {},
) -> "xr.DataArray":
    """G: the share of points with a neighbour within r. Arguments are as for `l_function`."""
    return _summarised(NearestNeighbour, points, window, r, columns, {"between": between})


def mark_correlation(
    points: Any,
    window: Any = None,
    *,
    mark: str = "type",
    r: Any = None,
    bandwidth: float | None = None,
    correction: PairCorrection = "translation",
    columns: Mapping[str, str] = {},
) -> "xr.DataArray":
    """The mean product of the marks of two points r apart, over that of any two.

    For `type`, it is how often they are equal. Other arguments are as for `pair_correlation`.
    """
    options = {"mark": mark, "bandwidth": bandwidth, "correction": correction}
    return _summarised(MarkCorrelation, points, window, r, columns, options)


def _summarised(
    kind: type[Summary], points: Any, window: Any, r: Any, columns: Mapping[str, str], options: dict[str, Any]
) -> "xr.DataArray":
    import xarray as xr

    window, mark = as_window({} if window is None else window), options.get("mark", "type")
    axes = axes_in(points, columns) if is_empty(window) else "xyz"[: len(window.bounds()) // 2]
    marks = dict.fromkeys([mark] if "mark" in options or options["between"] is not None else [], Any)
    table, _ = read_points(
        points, axes, list(marks), (), ["type"], columns if marks else _without_type(columns)
    )
    if (gaps := table.isna().any(axis=1)).any():
        raise InputError(f"{counted(np.flatnonzero(gaps) + 1)} with a value missing")
    if (window := box_round(table, axes, window) if is_empty(window) else window) is None or not len(table):
        raise InputError("the table has too few points")
    scene = Scene(Model(window=window, energy=Intensity(beta=1e-30)))
    objects = {name: table[name].to_numpy() for name in table}
    if (outside := ~inside(scene, objects)).any():
        raise InputError(f"{counted(np.flatnonzero(outside) + 1)} outside the window ({described(scene)})")
    if "type" in marks:
        marks["type"] = types = Categorical(labels_in(table["type"]))  # type: ignore[assignment]
        objects["type"] = types.numbers(table["type"])
    frame = Frame(scene)
    r = distances(r, [frame], len(table), kind.neighbours)
    summary = kind(frame=frame, r=r, observed=objects, marks=marks, **options)
    coordinates = {"r": r, "independent": ("r", summary.independent(objects))}
    return xr.DataArray(summary(objects), coordinates, "r", summary.title)


def _without_type(columns: Mapping[str, str]) -> dict[str, str]:
    """So that one mapping serves the functions with and without types."""
    return {column: name for column, name in columns.items() if column != "type"}


def envelope_test(
    model: Model | str | Path,
    points: Any,
    function: str | Callable = "l_function",
    *,
    image: Any = None,
    simulations: int = SIMULATIONS,
    seed: int | None = 0,
    border: float | None = None,
    columns: Mapping[str, str] = {},
    **options: Any,
) -> "xr.Dataset":
    """Test whether a pattern could come from a model as it is given. A `Fit` has a method of this name.

    The result has the `p_value`, the `observed` function, the simulations' `mean`, its value for
    `independent` points, and the 95% global envelope from `low` to `high`. Simulations keep the observed
    points within `border` of the edge, by default the interaction's range. `options` are the `function`'s.
    """
    model = load_model(model)
    observed = read_patterns(points, model, image, columns)
    (pattern,) = observed.patterns
    scene = Scene(observed.placed(model, pattern), observed.image)
    if len(rows := pattern.rows[forbidden(scene, pattern.objects)]):
        raise InputError(f"the model forbids {counted(rows)}, so the pattern cannot come from it")
    case = Case(scene, pattern.objects, finite_range(scene) if border is None else border)
    return tested(curves([case], [(function, options)], simulations, seed)[0])
