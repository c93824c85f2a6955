"""The trace's contents as plain arrays."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import mppkit as mpp
from mppkit.runs.store import CHECKPOINT, TRACE
from mppkit.scene import yaml_text

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Source = mpp.Run | str | Path
"""A run, or the folder that it was saved in."""

ROUNDING = 1e-8  # as a share of a variable's largest value
DRAWS = "chain", "draw"


def as_run(source: Source) -> mpp.Run:
    return source if isinstance(source, mpp.Run) else mpp.load(source)


def run_folders(path: Path) -> list[Path]:
    """The run at a path, or else those in its subfolders, unfinished ones included."""
    if path.is_file() and path.name == TRACE:
        return [path.parent]
    if path.is_file():
        raise mpp.InputError(f"{path} is a file; give the folder of a run")
    if (path / TRACE).exists():
        return [path]
    image_folder = "[!.]*"
    frame_folder = "[!.]*/[0-9][0-9][0-9][0-9]*"  # within a movie's
    folders = set()
    for pattern in image_folder, frame_folder:
        for name in TRACE, CHECKPOINT:
            folders |= {file.parent for file in path.glob(f"{pattern}/{name}")}
    return sorted(folders) or [path]


def cools(run: mpp.Run) -> bool:
    """Whether the run searched for the lowest energy, rather than sampled."""
    return run.trace.attrs["mode"] == "cools"


def axes(run: mpp.Run) -> str:
    """The names of the window's axes: `x`, `xy` or `xyz`."""
    return "xyz"[: len(run.trace.attrs["bounds"]) // 2]


def image_shape(run: mpp.Run) -> tuple[int, ...]:
    """The sizes along [z, [y,]] x, or nothing for a run without an image."""
    return tuple(map(int, np.ravel(run.trace.attrs.get("image_shape", ()))))


def model_entry(run: mpp.Run, key: str, default: object = None) -> Any:
    """One key of the stored model, as plain values. Loading the whole model would run its plugins."""
    entry = re.search(rf"^{key}:.*(\n .*)*", run.trace.attrs["model"], re.MULTILINE)
    if entry is None:
        return default
    return yaml_text.parse(entry[0])[0][key] or default


def group(run: mpp.Run, name: str) -> dict[str, np.ndarray]:
    """The values of a group's variables. It is empty if the trace lacks that group."""
    return {key: variable.values for key, variable in variables(run, name).items()}


def variables(run: mpp.Run, name: str = "posterior") -> dict[str, "xr.Variable"]:
    """A group's variables with their attributes. It is empty if the trace lacks that group."""
    if name not in run.trace.children:
        return {}
    dataset = run.trace.children[name].to_dataset()
    # The statistics of observed objects are stored as coordinates.
    return {
        str(key): variable
        for key, variable in dataset.variables.items()
        if key in dataset.data_vars or variable.dims[:2] == DRAWS
    }


def numbered_objects(run: mpp.Run) -> "pd.DataFrame":
    """The reported objects with numbers in place of labels, as the stored draws have them."""
    objects = run.objects
    for name, variable in variables(run, "configurations").items():
        if "labels" in variable.attrs:
            mark = mpp.Categorical(json.loads(variable.attrs["labels"]))
            objects = objects.assign(**{name: mark.numbers(objects[name])})
    return objects


def scalars(run: mpp.Run) -> dict[str, np.ndarray]:
    """The (chain, draw) values of the count, the energy, the parameters, derived quantities and terms."""
    totals = {}
    for name, variable in variables(run).items():
        if variable.ndim == 2 and "prior" not in variable.attrs and "derived" not in variable.attrs:
            totals[name] = _without_rounding_errors(variable.values)
    first = {name: totals.pop(name) for name in ("n_objects", "energy")}
    # A quantity may have no value at some draws, as the mean of no objects has none. That is no fault.
    quantities = {name: values for name, values in derived(run).items() if np.isfinite(values).all()}
    return first | parameters(run) | quantities | totals


def _without_rounding_errors(values: np.ndarray) -> np.ndarray:
    """Running sums gather rounding errors, which ranks would magnify into a random walk in a constant."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=1.0)
    decimals = -int(np.log10(ROUNDING * largest))
    return values.round(decimals) + 0.0  # the sum turns -0.0 into 0.0, and integers into floats


def parameters(run: mpp.Run, within: str = "posterior") -> dict[str, np.ndarray]:
    """The (chain, draw) values of each sampled parameter, and of each member of one that is an array."""
    held = _members(run, "calibrated", within)
    return {name: values for name, values in _members(run, "prior", within).items() if name not in held}


def derived(run: mpp.Run, within: str = "posterior") -> dict[str, np.ndarray]:
    """The (chain, draw) values of each derived quantity, and of each member of one that is an array."""
    return _members(run, "derived", within)


def _members(run: mpp.Run, attribute: str, within: str) -> dict[str, np.ndarray]:
    """The variables that have this attribute, with an array's members under names such as `rates[1]`."""
    wanted = [name for name, variable in variables(run).items() if attribute in variable.attrs]
    members = {}
    for name, values in group(run, within).items():
        if name not in wanted:
            continue
        for index in np.ndindex(values.shape[2:]):
            label = f"{name}{list(index)}" if index else name
            members[label] = values[:, :, *index]
    return members


def probes(run: mpp.Run) -> dict[str, np.ndarray]:
    """The distance from each probe point to the nearest object, or else the signal's value there."""
    stored = group(run, "probes")
    if not stored:
        return {}
    values = next(iter(stored.values()))
    return {f"probe[{k}]": values[..., k] for k in range(values.shape[2])}


def history(run: mpp.Run, name: str, within: str = "posterior") -> np.ndarray:
    """A variable through the warm-up and then the draws. A shorter warm-up ends in NaN."""
    is_member = name.endswith("]")
    parts = []
    for stage in f"warmup_{within}", within:
        stored = parameters(run, stage) | derived(run, stage) if is_member else group(run, stage)
        if name in stored:
            parts.append(stored[name])
    return np.concatenate(parts, axis=1)


def warmup_length(run: mpp.Run) -> int:
    """The number of stored steps of warm-up or cooling."""
    return run.trace["warmup_posterior"].sizes["draw"] if "warmup_posterior" in run.trace.children else 0
