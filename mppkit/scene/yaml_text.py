"""YAML text to plain values with their line numbers, and back."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from mppkit.common.limits import MOST_MODEL_VALUES, MOST_NESTING
from mppkit.errors import InputError
from mppkit.parts.wording import plain_name

Place = tuple[str, ...]
"""The keys and list positions that lead to a value, as `plain_name` gives them."""


def parse(text: str) -> tuple[Any, dict[Place, int]]:
    """Return the values in `text`, and the line of each. Nothing in the text can run code."""
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MOST_NESTING + 1
    try:
        root = yaml.compose(text)
        lines = dict(_lines(root, (), iter(range(MOST_MODEL_VALUES))))
        values = None if root is None else yaml.constructor.construct_document(root)
        return values, lines
    except InputError:
        raise
    except MaxDepthExceededError:
        raise InputError(f"it is nested more than {MOST_NESTING} deep") from None
    except YAMLError as error:
        raise InputError(_syntax_message(error)) from None
    except (ValueError, TypeError, LookupError, AssertionError) as error:  # such as an impossible date
        raise InputError(f"not valid YAML: {str(error)[:100]}") from None


def line_with_no_break_space(text: str) -> int | None:
    """Return the first line that has a no-break space outside a comment.

    Text that is pasted from a web page has them. YAML takes them for letters, so they cause all sorts of
    errors, and not only of syntax.
    """
    for number, line in enumerate(text.split("\n"), 1):
        if "\N{NO-BREAK SPACE}" in line.partition("#")[0]:
            return number
    return None


def _syntax_message(error: YAMLError) -> str:
    problem = getattr(error, "problem", None) or str(error).splitlines()[0]
    message = f"not valid YAML: {problem}"
    if "but got '['" in problem:
        message += '; within brackets, quote an expression that has its own, as in "$p[0]"'
    elif "'\\t'" in problem:
        message += "; indent with spaces, not tabs"
    mark = getattr(error, "problem_mark", None)
    return f"line {mark.line + 1}: {message}" if mark else message


def _lines(node: Node | None, place: Place, allowance: Iterator[int]) -> Iterator[tuple[Place, int]]:
    """Yield the place and the line of each value within a node.

    It walks through aliases too, and takes one item of `allowance` for each value. So a file that would
    expand without bound is refused before it does.
    """
    if len(place) > MOST_NESTING:
        raise InputError(f"it is nested more than {MOST_NESTING} deep")
    if next(allowance, None) is None:
        raise InputError(f"it holds more than {MOST_MODEL_VALUES:,} values; put long lists in a .npy file")
    if isinstance(node, SequenceNode):
        for index, item in enumerate(node.value):
            yield (*place, str(index)), item.start_mark.line + 1
            yield from _lines(item, (*place, str(index)), allowance)
    elif isinstance(node, MappingNode):
        seen: dict[str, int] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key.value, str):
                raise InputError(f"line {line}: a key must be a name")
            name = plain_name(key.value)
            if name in seen:
                raise InputError(
                    f"line {line}: '{key.value}' is repeated; keep this or the one on line {seen[name]}"
                )
            seen[name] = line
            yield (*place, name), line
            yield from _lines(value, (*place, name), allowance)


def write(values: Mapping[str, object]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = None
    yaml.width = 120
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.representer.ignore_aliases = lambda value: True
    yaml.indent(sequence=4, offset=2)
    text = io.StringIO()
    yaml.dump(values, text)
    return text.getvalue()
