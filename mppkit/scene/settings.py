"""Changes to a model file's values before they are validated: overrides, and `$name` settings."""

import ast
import operator
import re
from collections.abc import Mapping
from typing import Any

from mppkit.errors import InputError
from mppkit.parts.wording import plain_name, suggestion
from mppkit.scene.model import Model
from mppkit.scene.yaml_text import Place

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}
_NAME = re.compile(r"\$([A-Za-z_]\w*)")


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
    key = _key(values, "settings")
    if key not in values:
        return values, {}
    if not isinstance(values[key], dict):
        raise InputError("settings: should be a mapping of names to values")
    settings = {plain_name(name): value for name, value in values[key].items()}
    origins: dict[Place, str] = {}

    def visit(value: Any, place: Place) -> Any:
        if isinstance(value, dict):
            return {name: visit(item, (*place, plain_name(name))) for name, item in value.items()}
        if isinstance(value, list):
            return [visit(item, (*place, str(index))) for index, item in enumerate(value)]
        if isinstance(value, str) and _NAME.search(value):
            origins[place] = value
            return _evaluate(value, settings, ".".join(place))
        return value

    return visit({name: value for name, value in values.items() if name != key}, ()), origins


def _evaluate(expression: str, settings: Mapping[str, Any], where: str) -> Any:
    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            if plain_name(node.id) not in settings:
                raise InputError(f"{where}: unknown setting '{node.id}'; {suggestion(node.id, settings)}")
            return settings[plain_name(node.id)]
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.UnaryOp):
            return _OPERATORS[type(node.op)](float(value(node.operand)))
        if isinstance(node, ast.BinOp):
            return float(_OPERATORS[type(node.op)](float(value(node.left)), float(value(node.right))))
        raise SyntaxError

    try:
        return value(ast.parse(_NAME.sub(r"\1", expression).strip(), mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, KeyError, RecursionError, MemoryError):
        raise InputError(
            f"{where}: '{expression[:60]}' may use only numbers, $settings and + - * / **"
        ) from None
    except (TypeError, ValueError, ArithmeticError):
        used = ", ".join(f"{name} = {settings.get(plain_name(name))!r}" for name in _NAME.findall(expression))
        raise InputError(f"{where}: cannot work out '{expression[:60]}' with {used[:100]}") from None
