"""Changes to a model file's values before they are validated: overrides, and `$name` settings."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mppkit.errors import InputError
from mppkit.parts.expression_text import parsed
from mppkit.parts.unknowns import NAME, Constant
from mppkit.parts.wording import plain_name, suggestion
from mppkit.scene.model import Model
from mppkit.scene.yaml_text import Place


def _key(container: Any, name: str) -> Any:
    """The key or position that `name` means. A part in a list also answers to its name or type."""
    if isinstance(container, dict):
        return next((key for key in container if plain_name(key) == name), name)
    if not isinstance(container, list):
        raise InputError(f"{container!r} has no '{name}'")
    if name.isdecimal() and int(name) < len(container):
        return int(name)
    parts = [item if isinstance(item, dict) else {"type": item} for item in container]
    names = [plain_name(part.get(_key(part, "name")) or part.get(_key(part, "type"))) for part in parts]
    if names.count(name) != 1:
        advice = "give its position, from 0" if name in names else suggestion(name, names)
        raise InputError(f"the list has {names.count(name)} entries called '{name}'; {advice}")
    return names.index(name)


def look_up(values: Any, path: str) -> Any:
    """What a dotted path leads to, or None."""
    try:
        for name in path.split("."):
            values = values[_key(values, plain_name(name))]
    except (InputError, KeyError):
        return None
    return values


def override(values: dict, path: str, value: Any) -> Place:
    """Set a dotted path such as `solver.draws` or `energy.strauss.r`, or a setting by its name alone."""
    names = [plain_name(name) for name in path.split(".")]
    settings = values.get(_key(values, "settings"))
    known = [plain_name(name) for name in settings] if isinstance(settings, dict) else []
    if names[0] in known:
        names.insert(0, "settings")
    if names[0] not in (keys := [*Model.model_fields, "settings"]):
        raise InputError(f"unknown key '{names[0]}'; {suggestion(names[0], known + keys)}")
    if names[0] == "settings" and len(names) > 1 and names[1] not in known:
        raise InputError(f"unknown setting '{names[1]}'; {suggestion(names[1], known)}")
    container: Any = values
    place = []
    for name in names[:-1]:
        key = _key(container, name)
        inner = container.get(key) if isinstance(container, dict) else container[key]
        if inner is None or isinstance(inner, str):
            inner = {"type": inner or "mcmc"} if inner or names[0] == "solver" else {}
        # A copy, because YAML aliases share their values.
        container[key] = container = inner.copy() if isinstance(inner, (dict, list)) else inner
        place.append(plain_name(key))
    key = _key(container, names[-1])
    container[key] = value
    return (*place, plain_name(key))


def substitute(values: dict) -> tuple[dict, dict[Place, str]]:
    """The values with `settings` worked in, and the expression that stood in each changed place."""
    key, parameters = _key(values, "settings"), values.get(_key(values, "parameters"))
    if key not in values and not parameters:
        return values, {}
    if not isinstance(values.get(key, {}), dict):
        raise InputError("settings: should be a mapping of names to values")
    settings = {plain_name(name): value for name, value in values.get(key, {}).items()}
    unknown = [*map(str, parameters)] if isinstance(parameters, dict) else []
    for name in settings.keys() & set(map(plain_name, unknown)):
        raise InputError(f"'{name}' is both a setting and a parameter")
    origins: dict[Place, str] = {}

    def visit(value: Any, place: Place) -> Any:
        if isinstance(value, dict):
            return {name: visit(item, (*place, plain_name(name))) for name, item in value.items()}
        if isinstance(value, list):
            return [visit(item, (*place, str(index))) for index, item in enumerate(value)]
        if isinstance(value, str) and NAME.search(value):
            origins[place] = value
            try:
                return _evaluate(value, settings, unknown)
            except ValueError as error:
                raise InputError(f"{'.'.join(place)}: {error}") from None
        return value

    return visit({name: value for name, value in values.items() if name != key}, ()), origins


def _evaluate(expression: str, settings: Mapping[str, Any], parameters: list[str]) -> Any:
    """Its value or, if it names parameters, its text with only those left."""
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
    if len(numbers) < len(set(names)):
        texts = {name: f"({number.tolist()})" for name, number in numbers.items()}
        return NAME.sub(lambda name: texts.get(name[1], name[0]), expression)
    formula = parsed(expression, {name: Constant(number) for name, number in numbers.items()}, _no_file)
    try:
        with np.errstate(all="raise", under="ignore"):
            return formula.evaluate({}).tolist()
    except ArithmeticError:
        raise failure from None


def _no_file(path: str) -> None:
    raise ValueError(f"array('{path}') needs a parameter in its expression; otherwise give the path alone")
