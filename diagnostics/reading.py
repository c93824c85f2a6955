"""The trace's contents as plain arrays."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

import mppkit as mpp
from mppkit.runs.store import CHECKPOINT, TRACE
from mppkit.scene import yaml_text

Source = mpp.Run | str | Path
"""A run, or the folder that it was saved in."""

ROUNDING = 1e-8
DRAWS = "chain", "draw"


def as_run(source: Source) -> mpp.Run:
    return source if isinstance(source, mpp.Run) else mpp.load(source)


def run_folders(path: Path) -> list[Path]:
    """The run at a path, or else those in its subfolders, unfinished ones included."""
    if path.is_file() and path.name == TRACE:
        return [path.parent]
    if path.is_file():
        raise mpp.InputError(f"{path} is a file; give the folder of a run")
    places = "[!.]*", "[!.]*/[0-9][0-9][0-9][0-9]*"  # an image's folder, and a frame's within a movie's
    patterns = [f"{place}/{name}" for place in places for name in (TRACE, CHECKPOINT)]
    inside = {file.parent for pattern in patterns for file in path.glob(pattern)}
    return sorted(inside) if inside and not (path / TRACE).exists() else [path]


def cools(run: mpp.Run) -> bool:
    return run.trace.attrs["mode"] == "cools"


def axes(run: mpp.Run) -> str:
    return "xyz"[: len(run.trace.attrs["bounds"]) // 2]


def image_shape(run: mpp.Run) -> tuple[int, ...]:
    """The sizes along [z, [y,]] x, or nothing for a run without an image."""
    return tuple(map(int, np.ravel(run.trace.attrs.get("image_shape", ()))))


def model_entry(run: mpp.Run, key: str) -> Any:
    """One key of the stored model, as plain values. Loading the whole model would run its plugins."""
    entry = re.search(rf"^{key}:.*(\n .*)*", run.trace.attrs["model"], re.MULTILINE)
    return yaml_text.parse(entry[0])[0][key] if entry else None


def group(run: mpp.Run, name: str) -> dict[str, np.ndarray]:
    """A group's variables, or nothing if the trace lacks it."""
    return {key: variable.values for key, variable in variables(run, name).items()}


def variables(run: mpp.Run, name: str = "posterior") -> dict[str, Any]:
    """The same with their attributes. The statistics of observed objects are among the coordinates."""
    if name not in run.trace.children:
        return {}
    node = run.trace[name]
    everything = node.to_dataset().variables.items()
    return {str(key): own for key, own in everything if key in node.data_vars or own.dims[:2] == DRAWS}


def numbered(run: mpp.Run, objects: Any) -> Any:
    """A table of objects with numbers in place of labels, as the stored draws have them."""
    for name, variable in run.trace["configurations"].data_vars.items():
        if "labels" in variable.attrs:
            mark = mpp.Categorical(json.loads(variable.attrs["labels"]))
            objects = objects.assign(**{str(name): mark.numbers(objects[name])})
    return objects


def scalars(run: mpp.Run) -> dict[str, np.ndarray]:
    """The posterior's (chain, draw) variables, rid of the rounding that running sums gather.

    Ranks would magnify that rounding into a random walk in what is really a constant.
    """
    found = {}
    for name, variable in variables(run).items():
        if variable.ndim == 2 and not variable.attrs.keys() & {"prior", "derived"}:
            values = variable.values
            largest = np.abs(values[np.isfinite(values)]).max(initial=1.0)
            found[name] = values.round(-int(np.log10(ROUNDING * largest))) + 0.0
    # One may have no value at some draws, as the mean of no objects has none. That is no fault of the run.
    quantities = {name: values for name, values in derived(run).items() if np.isfinite(values).all()}
    return {name: found.pop(name) for name in ("n_objects", "energy")} | parameters(run) | quantities | found


def parameters(run: mpp.Run, within: str = "posterior") -> dict[str, np.ndarray]:
    """The (chain, draw) values of each sampled parameter, and of each member of one that is an array."""
    held = _members(run, "calibrated", within)
    return {name: values for name, values in _members(run, "prior", within).items() if name not in held}


def derived(run: mpp.Run, within: str = "posterior") -> dict[str, np.ndarray]:
    """The same of the derived quantities."""
    return _members(run, "derived", within)


def _members(run: mpp.Run, attribute: str, within: str) -> dict[str, np.ndarray]:
    names = [name for name, variable in variables(run).items() if attribute in variable.attrs]
    return {
        f"{name}{list(index) or ''}": values[:, :, *index]
        for name, values in group(run, within).items()
        for index in (np.ndindex(values.shape[2:]) if name in names else ())
    }


def probes(run: mpp.Run) -> dict[str, np.ndarray]:
    """The distance from each probe point to the nearest object, or else the signal's value there."""
    distances = next(iter(group(run, "probes").values()), np.zeros((0, 0, 0)))
    return {f"probe[{k}]": distances[..., k] for k in range(distances.shape[2])}


def history(run: mpp.Run, name: str, within: str = "posterior") -> np.ndarray:
    """A variable through the warm-up and then the draws. A shorter warm-up ends in NaN."""
    groups = "warmup_" + within, within
    if name.endswith("]"):
        parts = [(parameters(run, own) | derived(run, own)).get(name) for own in groups]
    else:
        parts = [group(run, own).get(name) for own in groups]
    return np.concatenate([part for part in parts if part is not None], axis=1)


def warmup_length(run: mpp.Run) -> int:
    return run.trace["warmup_posterior"].sizes["draw"] if "warmup_posterior" in run.trace.children else 0
