"""The note in an image's folder that says what its results were made from."""

import json
from pathlib import Path
from typing import Any

from mppkit.common.atomic import replacing
from mppkit.runs import folder as folders

FORMAT = 1
NAME = ".batch.json"


def read(folder: Path) -> dict[str, Any]:
    """Empty where there is none to trust."""
    try:
        note = json.loads((folder / NAME).read_bytes())
    except (OSError, ValueError):
        return {}
    return note if isinstance(note, dict) and note.pop("format", None) == FORMAT else {}


def begin(folder: Path, facts: dict[str, Any]) -> None:
    with folders.writing(folder), replacing(folder / NAME) as file:
        file.write(_text(facts))


def end(folder: Path, facts: dict[str, Any], row: dict[str, Any]) -> None:
    """From now on the note belongs to the results, and goes when they are replaced."""
    folders.add_to_run(folder, NAME, _text(facts | {"row": row}))


def _text(facts: dict[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **facts}, default=lambda number: number.item()).encode()
