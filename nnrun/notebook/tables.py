"""A short table, as plain text or as HTML that takes the notebook's own style."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from nnrun.report.formatting import display_text
from nnrun.text import number_text

LONGEST_CELL = 60  # characters
NOT_MATHS = "tex2jax_ignore mathjax_ignore"  # classes that stop a notebook from typesetting names between two $ signs


@dataclass(frozen=True)
class ShownTable:
    """Each row starts with its name."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    most_rows: int = 10

    def _cells(self) -> list[list[str]]:
        shown = [self.header, *self.rows[: self.most_rows]]
        return [[display_text(number_text(cell), LONGEST_CELL) for cell in row] for row in shown]

    def _rest(self) -> list[str]:
        hidden = len(self.rows) - self.most_rows
        return [f"... and {hidden:,} more"] if hidden > 0 else []

    def text(self) -> str:
        cells = self._cells()
        name_width, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = ["  ".join([name.ljust(name_width), *map(str.rjust, values, widths)]) for name, *values in cells]
        return "\n".join([*map(str.rstrip, lines), *self._rest()])

    def html(self) -> str:
        header, *rows = self._cells()
        body = "".join(_html_row(row, "td") for row in rows)
        body += "".join(
            f'<tr><td colspan="{len(header)}" style="text-align:left">{rest}</td></tr>' for rest in self._rest()
        )
        table = f"<table><thead>{_html_row(header, 'th')}</thead><tbody>{body}</tbody></table>"
        return f'<div class="{NOT_MATHS}" style="overflow-x:auto">{table}</div>'


def _html_row(cells: Sequence[str], tag: str) -> str:
    name, *values = map(escape, cells)
    rest = "".join(f'<{tag} style="text-align:right">{value}</{tag}>' for value in values)
    return f'<tr><th style="text-align:left">{name}</th>{rest}</tr>'
