"""The summary functions and the envelope test, for a table of points."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mppkit.engine.window import inside
from mppkit.errors import InputError
from mppkit.fitting.goodness.envelope import SIMULATIONS, curves, tested
from mppkit.fitting.goodness.geometry import PairCorrection, WindowGeometry
from mppkit.fitting.goodness.simulation import Case
from mppkit.fitting.goodness.summaries import (
    LFunction,
    MarkCorrelation,
    NearestNeighbour,
    PairCorrelation,
    Summary,
    distances,
)
from mppkit.fitting.pattern import TINY_RATE, ImageSource, forbidden, labels_in, read_patterns
from mppkit.fitting.table import Points, axes_in, counted, read_points
from mppkit.fitting.windows import WindowSource, as_window, box_round, described, is_empty
from mppkit.inference.border import interaction_range
from mppkit.scene import Model, Scene, load_model
from mppkit.space import Categorical
from mppkit.terms import Intensity

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def l_function(
    points: Points,
    window: WindowSource | None = None,
    *,
    r: ArrayLike | None = None,
    between: Sequence[str | int] | None = None,
    intensity: ArrayLike | str | None = None,
    sigma: float | None = None,
    correction: PairCorrection = "translation",
    columns: Mapping[str, str] = {},
) -> "xr.DataArray":
    """Besag's L function, a rescaled Ripley's K. It is above r for clusters, and below r for regularity.

    L(r) is the radius within which independent points have as many neighbours as these have within r.

    Args:
        points: a CSV file, a table or an array, as for `fit`.
        window: a `Window` or its fields. By default, the box round the points.
        r: rising distances. By default 101, up to a quarter of the shortest side or to 1,000 neighbours.
        between: two labels of the column `type`, to count from the first to the second.
        intensity: for an uneven intensity, its value at each point, or "smooth" for a kernel estimate.
        sigma: the standard deviation of that Gaussian kernel. By default an eighth of the shortest side.
        correction: the edge correction. "isotropic" is only for a rectangle in the plane.
        columns: the table's names for `x`, `type` and so on.

    Returns:
        L at each `r`. The coordinate `independent` is its value for independent points.

    Example:
        ```python
        curve = mpp.l_function("trees.csv", {"x": [0, 100], "y": [0, 100]})
        (curve - curve["r"]).plot()
        ```
    """
    options = {"between": between, "intensity": intensity, "sigma": sigma, "correction": correction}
    return _summarised(LFunction, points, window, r, columns, options)


def pair_correlation(
    points: Points,
    window: WindowSource | None = None,
    *,
    r: ArrayLike | None = None,
    between: Sequence[str | int] | None = None,
    bandwidth: float | None = None,
    intensity: ArrayLike | str | None = None,
    correction: PairCorrection = "translation",
    columns: Mapping[str, str] = {},
) -> "xr.DataArray":
    """The pair correlation function: how much more often than by chance two points lie r apart.

    Args:
        points: a CSV file, a table or an array, as for `fit`.
        window: a `Window` or its fields. By default, the box round the points.
        r: rising distances, with the default of `l_function`.
        between: two labels of the column `type`, to count from the first to the second.
        bandwidth: the standard deviation of Epanechnikov's kernel. By default its half width is 0.15 times
            the mean spacing of the points or, with `between`, of those of the second type.
        intensity: for an uneven intensity, its value at each point, or "smooth" for a kernel estimate.
        correction: the edge correction. "isotropic" is only for a rectangle in the plane.
        columns: the table's names for `x`, `type` and so on.

    Returns:
        The function at each `r`. It is 1 for independent points.

    Example:
        ```python
        mpp.pair_correlation("trees.csv", between=("oak", "pine")).plot()
        ```
    """
    options = {"between": between, "intensity": intensity, "bandwidth": bandwidth, "correction": correction}
    return _summarised(PairCorrelation, points, window, r, columns, options)


def nearest_neighbour(
    points: Points,
    window: WindowSource | None = None,
    *,
    r: ArrayLike | None = None,
    between: Sequence[str | int] | None = None,
    columns: Mapping[str, str] = {},
) -> "xr.DataArray":
    """The nearest-neighbour distance distribution G: the share of points that have a neighbour within r.

    Args:
        points: a CSV file, a table or an array, as for `fit`.
        window: a `Window` or its fields. By default, the box round the points.
        r: rising distances. By default 101, up to a quarter of the shortest side or to 7 neighbours.
        between: two labels of the column `type`, to measure from the first to the second.
        columns: the table's names for `x`, `type` and so on.

    Returns:
        Kaplan and Meier's estimate at each `r`. The coordinate `independent` is G for independent points.

    Example:
        ```python
        share = mpp.nearest_neighbour("trees.csv", r=[1, 2, 5]).sel(r=2).item()
        ```
    """
    return _summarised(NearestNeighbour, points, window, r, columns, {"between": between})


def mark_correlation(
    points: Points,
    window: WindowSource | None = None,
    *,
    mark: str = "type",
    r: ArrayLike | None = None,
    bandwidth: float | None = None,
    correction: PairCorrection = "translation",
    columns: Mapping[str, str] = {},
) -> "xr.DataArray":
    """The mark correlation function: the mean product of the marks of points r apart, over that of any two.

    For the mark `type`, it is how often the two types are equal, over how often any two are.

    Args:
        points: a CSV file, a table or an array, as for `fit`.
        window: a `Window` or its fields. By default, the box round the points.
        mark: the name of the mark's column.
        r: rising distances, with the default of `l_function`.
        bandwidth: the standard deviation of Epanechnikov's kernel, with the default of `pair_correlation`.
        correction: the edge correction. "isotropic" is only for a rectangle in the plane.
        columns: the table's names for `x`, `type` and so on.

    Returns:
        The function at each `r`. It is 1 if the marks are independent.

    Example:
        ```python
        mpp.mark_correlation("trees.csv", mark="dbh").plot()
        ```
    """
    options = {"mark": mark, "bandwidth": bandwidth, "correction": correction}
    return _summarised(MarkCorrelation, points, window, r, columns, options)


def _summarised(
    summary_class: type[Summary],
    points: Points,
    window: WindowSource | None,
    r: ArrayLike | None,
    columns: Mapping[str, str],
    options: Mapping[str, Any],
) -> "xr.DataArray":
    import xarray as xr

    mark_names = []
    if "mark" in options:
        mark_names = [options["mark"]]
    elif options["between"] is not None:
        mark_names = ["type"]
    table, scene = _read_pattern(points, window, mark_names, columns)
    objects = {name: table[name].to_numpy() for name in table}
    outside = np.flatnonzero(~inside(scene, objects))
    if len(outside):
        raise InputError(f"{counted(outside + 1)} outside the window ({described(scene)})")
    marks: dict[str, Categorical | None] = dict.fromkeys(mark_names)  # a number needs no distribution here
    if "type" in marks:
        types = Categorical(labels_in(table["type"]))
        marks["type"] = types
        objects["type"] = types.numbers(table["type"])

    geometry = WindowGeometry(scene)
    radii = distances(r, [geometry], len(table), summary_class.neighbours)
    summary = summary_class(geometry=geometry, r=radii, observed=objects, marks=marks, **options)
    coordinates = {"r": radii, "independent": ("r", summary.independent(objects))}
    return xr.DataArray(summary(objects), coordinates, dims="r", name=summary.title)


def _read_pattern(
    points: Points, window: WindowSource | None, marks: Sequence[str], columns: Mapping[str, str]
) -> tuple["pd.DataFrame", Scene]:
    """A table without gaps, and a scene that has its window."""
    given = as_window({} if window is None else window)
    axes = axes_in(points, columns) if is_empty(given) else "xyz"[: len(given.bounds()) // 2]
    if not marks:  # so that one mapping serves the functions with and without types
        columns = {column: name for column, name in columns.items() if column != "type"}
    table, _ = read_points(points, axes, marks, labels=["type"], names=columns)
    incomplete = np.flatnonzero(table.isna().any(axis=1))
    if len(incomplete):
        raise InputError(f"{counted(incomplete + 1)} with a value missing")
    settled = box_round(table, axes, given) if is_empty(given) else given
    if settled is None or not len(table):
        raise InputError("the table has too few points")
    return table, Scene(Model(window=settled, energy=Intensity(beta=TINY_RATE)))


def envelope_test(
    model: Model | str | Path,
    points: Points,
    function: str | Callable = "l_function",
    *,
    image: ImageSource | None = None,
    simulations: int = SIMULATIONS,
    seed: int | None = 0,
    border: float | None = None,
    columns: Mapping[str, str] = {},
    **options: object,
) -> "xr.Dataset":
    """Test whether a pattern could come from a model as it is given, by a global envelope test.

    For a model that was fitted to the pattern, use `Fit.envelope_test`.

    Args:
        model: a model, a model file or a built-in name.
        points: a CSV file, a table or an array, as for `fit`.
        function: a summary function, such as `mpp.pair_correlation`, or its name.
        image: the image, if the model needs one.
        simulations: the number of simulated patterns.
        seed: the seed of the simulations.
        border: simulations keep the observed points within this distance of the window's edge. By default it
            is the range of the interaction.
        columns: the table's names for coordinates and marks.
        **options: the function's own options, such as `r` or `between`.

    Returns:
        The `p_value` and, at each `r`, the `observed` function, the simulations' `mean`, the value for
        `independent` points, and the 95% global envelope from `low` to `high`.

    Example:
        ```python
        test = mpp.envelope_test("strauss", "trees.csv", mpp.pair_correlation)
        print(float(test["p_value"]))
        ```
    """
    model = load_model(model)
    observed = read_patterns(points, model, image, columns)
    [pattern] = observed.patterns
    scene = Scene(observed.placed(model, pattern), observed.image)
    forbidden_rows = pattern.rows[forbidden(scene, pattern.objects)]
    if len(forbidden_rows):
        raise InputError(f"the model forbids {counted(forbidden_rows)}, so the pattern cannot come from it")
    case = Case(scene, pattern.objects, interaction_range(scene) if border is None else border)
    [found] = curves([case], [(function, options)], simulations, seed)
    return tested(found)
