"""The numbers of a model that tuning varies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mppkit.errors import InputError
from mppkit.parts.wording import plain_name
from mppkit.scene import Model, load_model, settings, yaml_text
from mppkit.scene.modelfile import model_path

Source = Model | str | Path
Limits = tuple[float, float] | None
SPREAD = 4.0  # without limits, a number may grow or shrink by this factor
MOST_VARIED = 50


@dataclass(frozen=True)
class Hyperparameter:
    """A number to vary. The optimiser sees it from -1 at `low`, through 0 at `start`, to 1 at `high`."""

    path: str
    start: float
    low: float
    high: float
    whole: bool

    def at(self, position: float) -> float:
        """The value at the optimiser's position. The scale is logarithmic unless it would pass 0."""
        end = self.high if position > 0 else self.low
        share = min(abs(position), 1)
        if share < 1e-9:
            return self.start
        if end * self.start > 0:
            value = self.start * (end / self.start) ** share
        else:
            value = self.start + share * (end - self.start)
        return round(value) if self.whole else float(f"{value:.4g}")


def find_hyperparameters(
    source: Source, overrides: Mapping[str, object], vary: Sequence[str] | Mapping[str, Limits]
) -> list[Hyperparameter]:
    """The hyperparameters that `vary` names; without any, the numeric settings and the terms' weights."""
    model = load_model(source, overrides)
    resolved = model.model_dump(mode="json", context={"arrays": {}, "classes": {}})
    written = {} if isinstance(source, Model) else written_values(source, overrides)
    written_settings = settings.look_up(written, "settings") or {}
    own = {plain_name(name): value for name, value in written_settings.items()}
    if isinstance(vary, str):
        vary = [vary]
    elif not vary:
        vary = _usual_paths(model, own, written)
    wanted = dict(vary) if isinstance(vary, Mapping) else dict.fromkeys(vary)
    if not 0 < len(wanted) <= MOST_VARIED:
        raise InputError(f"tuning varies from 1 to {MOST_VARIED} numbers, not {len(wanted)}")
    hyperparameters = []
    for path, limits in wanted.items():
        name = plain_name(path).removeprefix("settings.")
        start = own[name] if name in own else settings.look_up(resolved, path)
        if not _is_number(start):
            if start is None:
                load_model(source, {**overrides, path: 1})  # for the best message about a misspelt key
            raise InputError(f"cannot vary {path}: it is {start!r:.40}; set it to a number to start from")
        whole = isinstance(start, int) and name not in own
        hyperparameters.append(Hyperparameter(path, start, *_limits(path, start, limits), whole))
    return hyperparameters


def written_values(source: str | Path, overrides: Mapping[str, object]) -> dict:
    """A model file's values with overrides, before its settings are worked in."""
    values = yaml_text.parse(model_path(source).read_text("utf-8-sig"))[0]
    for path, value in overrides.items():
        settings.override(values, path, value)
    return values


def _usual_paths(model: Model, own: Mapping[str, object], written: dict) -> list[str]:
    """The model's `own` settings that are numbers, and the weights that do not follow a setting."""
    paths = [name for name, value in own.items() if _is_number(value) and value]
    names = [term.name or term.type_name for term in model.energy]
    for index, (term, name) in enumerate(zip(model.energy, names, strict=True)):
        path = f"energy.{name if names.count(name) == 1 else index}.weight"
        follows_a_setting = isinstance(settings.look_up(written, path), str)
        if _is_number(term.weight) and term.weight and term.tempered and not follows_a_setting:
            paths.append(path)
    return paths


def _limits(path: str, start: float, limits: Limits) -> tuple[float, float]:
    if limits is None and start == 0:
        raise InputError(f"cannot vary {path} from 0 without limits, such as {path}=-1:1")
    low, high = sorted((start / SPREAD, start * SPREAD)) if limits is None else limits
    if not (-math.inf < low <= start <= high < math.inf and low < high):
        raise InputError(
            f"the limits of {path}, {low:g} and {high:g}, must be finite and enclose its {start:g}"
        )
    return low, high


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
