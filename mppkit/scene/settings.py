"""Changes to a model file's values before they are validated: overrides, and `$name` settings."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from mppkit.errors import InputError
from mppkit.parts.expression_text import parsed
from mppkit.parts.unknowns import NAME, Constant
from mppkit.parts.wording import plain_name, suggestion
from mppkit.scene.model import Model
from mppkit.scene.yaml_text import Place


def _key(container: object, name: str) -> Any:
    """Return the key or position that `name` means. A part in a list also answers to its name or type."""
    if isinstance(container, dict):
        return next((key for key in container if plain_name(key) == name), name)
    if not isinstance(container, list):
        raise InputError(f"{container!r} has no '{name}'")
    if name.isdecimal() and int(name) < len(container):
        return int(name)
    names = [_part_name(item) for item in container]
    if names.count(name) != 1:
        advice = "give its position, from 0" if name in names else suggestion(name, names)
        raise InputError(f"the list has {names.count(name)} entries called '{name}'; {advice}")
    return names.index(name)


def _part_name(part: object) -> str:
    if isinstance(part, dict):
        return plain_name(part.get(_key(part, "name")) or part.get(_key(part, "type")))
    return plain_name(part)


def look_up(values: Any, path: str) -> Any:
    """Return the value that a dotted path leads to, or None."""
    try:
        for name in path.split("."):
            values = values[_key(values, plain_name(name))]
    except (InputError, KeyError):
        return None
    return values


def override(values: dict, path: str, value: object) -> Place:
    """Set a dotted path such as `solver.draws`, or a setting by its name alone. Return the place it set."""
    names = _full_path(values, path)
    container: Any = values
    place = []
    for name in names[:-1]:
        key = _key(container, name)
        inner = container.get(key) if isinstance(container, dict) else container[key]
        container[key] = _editable(inner, is_solver=names[0] == "solver")
        container = container[key]
        place.append(plain_name(key))
    key = _key(container, names[-1])
    container[key] = value
    return (*place, plain_name(key))


def _full_path(values: dict, path: str) -> list[str]:
    """Split a dotted path into its names, with `settings` before the name of a setting."""
    names = [plain_name(name) for name in path.split(".")]
    settings = values.get(_key(values, "settings"))
    setting_names = [plain_name(name) for name in settings] if isinstance(settings, dict) else []
    if names[0] in setting_names:
        names.insert(0, "settings")
    keys = [*Model.model_fields, "settings"]
    if names[0] not in keys:
        raise InputError(f"unknown key '{names[0]}'; {suggestion(names[0], setting_names + keys)}")
    if names[0] == "settings" and len(names) > 1 and names[1] not in setting_names:
        raise InputError(f"unknown setting '{names[1]}'; {suggestion(names[1], setting_names)}")
    return names


def _editable(value: object, is_solver: bool) -> object:
    """Return a value in a form whose members can be set: a part's bare name becomes a mapping."""
    if isinstance(value, (dict, list)):
        return value.copy()  # YAML aliases share their values
    if value is None or (isinstance(value, str) and not value):
        return {"type": "mcmc"} if is_solver else {}
    if isinstance(value, str):
        return {"type": value}
    return value


def substitute(values: dict) -> tuple[dict, dict[Place, str]]:
    """Return the values with `settings` worked in, and the expression that stood in each changed place."""
    key = _key(values, "settings")
    parameters = values.get(_key(values, "parameters"))
    if key not in values and not parameters:
        return values, {}
    if not isinstance(values.get(key, {}), dict):
        raise InputError("settings: should be a mapping of names to values")
    settings = {plain_name(name): value for name, value in values.get(key, {}).items()}
    parameter_names = list(map(str, parameters)) if isinstance(parameters, dict) else []
    for name in map(plain_name, parameter_names):
        if name in settings:
            raise InputError(f"'{name}' is both a setting and a parameter")
    origins: dict[Place, str] = {}

    def visit(value: object, place: Place) -> Any:
        if isinstance(value, dict):
            return {name: visit(item, (*place, plain_name(name))) for name, item in value.items()}
        if isinstance(value, list):
            return [visit(item, (*place, str(index))) for index, item in enumerate(value)]
        if isinstance(value, str) and NAME.search(value):
            origins[place] = value
            try:
                return _evaluate(value, settings, parameter_names)
            except ValueError as error:
                raise InputError(f"{'.'.join(place)}: {error}") from None
        return value

    return visit({name: value for name, value in values.items() if name != key}, ()), origins


def _evaluate(expression: str, settings: Mapping[str, object], parameters: list[str]) -> object:
    """Return an expression's value or, if it names parameters, its text with the settings filled in."""
    names = NAME.findall(expression)
    for name in names:
        if name not in parameters and plain_name(name) not in settings:
            what = "setting or parameter" if parameters else "setting"
            raise ValueError(f"unknown {what} '{name}'; {suggestion(name, [*settings, *parameters])}")
    used = {name: settings[plain_name(name)] for name in names if name not in parameters}
    if NAME.fullmatch(expression.strip(" ()")):
        return next(iter(used.values()), expression)
    shown = ", ".join(f"{name} = {value!r}" for name, value in used.items())
    failure = ValueError(f"cannot work out '{expression[:60]}' with {shown[:100]}")
    try:
        numbers = {name: np.asarray(value, float) for name, value in used.items()}
    except (TypeError, ValueError, OverflowError):
        raise failure from None
    if None in used.values():  # which NumPy takes for NaN
        raise failure
    has_parameters = len(numbers) < len(set(names))
    if has_parameters:
        texts = {name: f"({number.tolist()})" for name, number in numbers.items()}
        return NAME.sub(lambda match: texts.get(match[1], match[0]), expression)
    formula = parsed(expression, {name: Constant(number) for name, number in numbers.items()}, _no_file)
    try:
        with np.errstate(all="raise", under="ignore"):
            return formula.evaluate({}).tolist()
    except ArithmeticError:
        raise failure from None


def _no_file(path: str) -> NoReturn:
    raise ValueError(f"array('{path}') needs a parameter in its expression; otherwise give the path alone")
