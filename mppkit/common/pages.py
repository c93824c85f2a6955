"""How results are shown to the user: as an HTML report that needs no other file, or on pyplot's axes."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TEMPLATE = Path(__file__).with_name("report.html")


@dataclass(frozen=True)
class Picture:
    """The content of a PNG file, with its caption. A `large` picture has a row to itself."""

    kind: ClassVar[str] = "picture"

    caption: str
    png: bytes
    large: bool = False


@dataclass(frozen=True)
class Table:
    """A table of text.

    Attributes:
        header: the columns' headings.
        rows: the cells of each row.
        numeric: whether all columns but the first hold numbers, which are aligned to the right.
        statuses: `ok`, `note` or `FAIL` for each row, which chooses its colour. It may be empty.
    """

    kind: ClassVar[str] = "table"

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: bool = True
    statuses: Sequence[str] = ()

    def __str__(self) -> str:
        """The table in aligned columns, for a terminal."""
        rows = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        align = str.rjust if self.numeric else str.ljust
        lines = []
        for first, *others in rows:
            cells = [first.ljust(widths[0]), *map(align, others, widths[1:])]
            lines.append("  ".join(cells).rstrip())
        return "\n".join(lines)


@dataclass(frozen=True)
class Listing:
    """Text that keeps its spacing, such as a model file."""

    kind: ClassVar[str] = "listing"

    text: str


Block = str | Picture | Table | Listing
"""A part of a report's section. A string is a paragraph."""


def html_report(
    title: str,
    conclusion: Sequence[str],
    passed: bool,
    sections: dict[str, Sequence[Block]],
    answer: str = "",
) -> str:
    """Build a report. All text is escaped, and the pictures are embedded.

    Args:
        title: the page's heading.
        conclusion: the paragraphs of the box at the top. The first is in bold.
        passed: whether that box is green rather than red.
        sections: the blocks under each heading, in order. An empty section is left out.
        answer: a sentence that comes before the conclusion.
    """
    import jinja2

    template = jinja2.Template(TEMPLATE.read_text("utf-8"), autoescape=True, trim_blocks=True)
    return template.render(
        title=title, answer=answer, conclusion=conclusion, passed=passed, sections=sections, embedded=embedded
    )


def embedded(png: bytes) -> str:
    """The `src` of a picture in a page that needs no other file."""
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def new_axes(ax: Axes | None, layout: str | None = "constrained") -> Axes:
    """The axes that the user gave, or else those of a new pyplot figure, which a notebook will show."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout=layout)[1]
