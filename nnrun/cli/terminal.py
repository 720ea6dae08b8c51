"""Results go to standard output and messages to standard error. Users' text is always shown as plain text."""

import logging
import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from nnrun.files import json_text
from nnrun.text import printable

if TYPE_CHECKING:
    from rich.console import Console

UNLIMITED_WIDTH = 10_000


def silence(stream: TextIO) -> None:
    """Send what is still buffered, and all that follows, nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(*lines: str) -> None:
    """A message that cannot be shown is no reason to lose a run."""
    try:
        sys.stderr.write(_joined(lines))
        sys.stderr.flush()
    except OSError:
        silence(sys.stderr)


def show(*lines: str) -> None:
    _write_result(_joined(lines))


def show_json(value: Any) -> None:
    _write_result(json_text(value))


def _joined(lines: Iterable[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)


def _write_result(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has all that it wants
        silence(sys.stdout)


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else UNLIMITED_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def figure(value: Any) -> str:
    """A number to four significant digits, with no exponent at everyday sizes."""
    if not isinstance(value, int | float):
        return "" if value is None else str(value)
    return f"{value:,.0f}" if isinstance(value, int) or 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Columns that hold numbers are set to the right."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for at, title in enumerate(header):
        numeric = any(isinstance(row[at], int | float) for row in rows)
        table.add_column(Text(printable(title)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(figure(cell))) for cell in row))
    printer = console()
    with printer.capture() as captured:
        printer.print(table)
    _write_result("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
