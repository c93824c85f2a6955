"""Reading and writing model files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from mppkit.common.atomic import replacing, writing
from mppkit.common.limits import MOST_MODEL_BYTES
from mppkit.errors import InputError
from mppkit.parts import registry
from mppkit.parts.wording import one_line, plain_name, suggestion
from mppkit.scene import settings, yaml_text
from mppkit.scene.model import Model
from mppkit.scene.yaml_text import Place

FORMAT = 1


class ModelText(NamedTuple):
    """A model as YAML, with the large arrays that the text names as files beside it."""

    text: str
    arrays: Mapping[str, np.ndarray]

    def write(self, path: Path) -> None:
        for name, array in self.arrays.items():
            with writing(path), replacing(path.with_name(name)) as file:
                np.save(file, array)
        with writing(path), replacing(path) as file:
            file.write(self.text.encode())


def model_path(source: str | Path) -> Path:
    """The file that a path or a built-in model's name means."""
    if Path(source).is_file():
        return Path(source)
    built_in = registry.models()
    if plain_name(source) in built_in:
        return built_in[plain_name(source)]
    if Path(source).suffix or Path(source).exists():
        raise InputError(f"{source}: no such model file")
    raise InputError(f"{source}: no such file or built-in model; {suggestion(plain_name(source), built_in)}")


def load_model(source: Model | str | Path, overrides: Mapping[str, object] | None = None) -> Model:
    """Load a model from a YAML file or by name, and apply any overrides.

    A file's `plugins` are run as Python, so load only files that you trust.

    Args:
        source: the path of a model file, the name of an installed model (see `mppkit list`), or a `Model`.
        overrides: new values, by dotted paths such as `solver.draws` or `energy.intensity.beta`. A part in a
            list goes by its name, its type or its position from 0. One of the file's `settings` goes by its
            name alone.

    Returns:
        The validated `Model`.

    Raises:
        InputError: if the file is at fault. The message names the line and the key.

    Example:
        ```python
        model = mpp.load_model("model.yaml", {"solver.draws": 200, "energy.intensity.beta": 50})
        ```
    """
    if isinstance(source, Model):
        return _overridden(source, overrides) if overrides else source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"the model should be a Model, a file or a built-in name, not {type(source).__name__}"
        )
    path, text = _read_text(source)
    package = registry.package_holding(path)
    model = parse_model(ModelText(text, {}), str(source), path.parent, overrides, package)
    model._sources.append(path)
    return model


def _read_text(source: str | Path) -> tuple[Path, str]:
    """Return the path of a model's file, and its text."""
    try:
        path = model_path(source)
        with path.open("rb") as file:
            content = file.read(MOST_MODEL_BYTES + 1)
        if len(content) > MOST_MODEL_BYTES:
            raise InputError(f"{source}: a model file may have at most {MOST_MODEL_BYTES:,} bytes")
        return path, content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{source}: a model file must be UTF-8 text, and comes before the images") from None


def _overridden(model: Model, overrides: Mapping[str, object]) -> Model:
    context: dict[str, Any] = {"arrays": {}, "classes": {}, "sources": model.sources()}
    return _validate(_listified(model.model_dump(context=context)), {}, "the model", context, overrides)


def _listified(value: Any) -> Any:
    """Turn nested tuples into lists, as a model file has them, so that overrides can change them."""
    if isinstance(value, dict):
        return {key: _listified(item) for key, item in value.items()}
    return [_listified(item) for item in value] if isinstance(value, (list, tuple)) else value


def parse_model(
    model: ModelText,
    label: str,
    folder: Path,
    overrides: Mapping[str, object] | None = None,
    package: str = "",
) -> Model:
    """Make a model from its text.

    Errors begin with `label`, relative paths start at `folder`, and names are first looked up in `package`.
    """
    context = {"folder": folder, "arrays": model.arrays, "package": package, "sources": []}
    try:
        values, lines = _values(model.text, label)
        return _validate(values, lines, label, context, overrides or {})
    except InputError as error:
        line = yaml_text.line_with_no_break_space(model.text)
        if line is None:
            raise
        raise InputError(
            f"{error}; replace its no-break spaces, as on line {line}, with plain ones"
        ) from None


def _values(text: str, label: str) -> tuple[dict, dict[Place, int]]:
    """Return a model file's values without its `format`, which must be ours, and the line of each."""
    try:
        values, lines = yaml_text.parse(text)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{label}: a model file needs keys such as 'object' and 'energy'")
    format_key = next((key for key in values if plain_name(key) == "format"), "format")
    version = values.pop(format_key, FORMAT)
    if version != FORMAT:
        raise InputError(f"{label}: format: this release reads format {FORMAT}, not {version!r:.20}")
    return values, lines


def _validate(values: dict, lines: dict[Place, int], label: str, context: dict, overrides: Mapping) -> Model:
    for path, value in overrides.items():
        try:
            place = settings.override(values, path, value)
        except InputError as error:
            raise InputError(f"{label}: cannot set {path}: {error}") from None
        # What was overridden is no longer on any line of the file.
        lines = {key: line for key, line in lines.items() if key[: len(place)] != place}
        lines[place] = 0
    try:
        values, origins = settings.substitute(values)
        return Model.model_validate(values, context=context)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except ValidationError as error:
        raise InputError(f"{label}: {one_line(error, lines, origins)}") from None


def model_text(model: Model) -> ModelText:
    """Return a model as the text of a model file."""
    context: dict[str, Any] = {"arrays": {}, "plugins": list(model.plugins)}
    values = model.model_dump(context=context)
    values["plugins"] = [str(path) for path in context["plugins"]] or None
    values["window"] = {key: value for key, value in values["window"].items() if value} or None
    shown = {key: value for key, value in values.items() if value is not None}
    return ModelText(yaml_text.write({"format": FORMAT, **shown}), context["arrays"])


def save_model(model: Model, path: str | Path) -> None:
    """Write a model as a YAML file, which `load_model` and the command line read.

    Large arrays are saved as .npy files beside it. The files that define your own parts are listed under
    `plugins`. A part that was defined in a script or a notebook cannot be found again by another process.

    Args:
        model: the model to save.
        path: the file to write. An existing file is replaced.

    Example:
        ```python
        mpp.save_model(model, "model.yaml")
        assert mpp.load_model("model.yaml") == model
        ```
    """
    model_text(model).write(Path(path))
