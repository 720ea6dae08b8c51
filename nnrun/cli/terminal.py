"""Results go to standard output and messages to standard error. Users' text is always shown as plain text."""

import errno
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from nnrun.files import json_text
from nnrun.text import number_text, printable

if TYPE_CHECKING:
    from rich.console import Console

LINE_WIDTH = 80  # text is laid out for a terminal this narrow
UNLIMITED_WIDTH = 10_000  # for a pipe or a file, in which a table should never wrap


def redirect_to_null(stream: TextIO) -> None:
    """Send what is still buffered, and all that follows, nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because its reader has gone. Windows calls that an invalid argument."""
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)


def say(*lines: str) -> None:
    """Write messages to standard error. One that cannot be shown is no reason to lose a run."""
    if sys.stderr is None:  # closed, or under pythonw on Windows
        return
    try:
        sys.stderr.write(_joined(lines))
        sys.stderr.flush()
    except OSError:
        redirect_to_null(sys.stderr)


def show(*lines: str) -> None:
    """Write lines of results to standard output."""
    _write_result(_joined(lines))


def show_json(value: Any) -> None:
    _write_result(json_text(value))


def _joined(lines: Iterable[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)


def _write_result(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        if not is_closed_pipe(error):
            raise
        redirect_to_null(sys.stdout)  # the reader has all that it wants


class MessageHandler(logging.Handler):
    """Shows the library's log records as messages."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else UNLIMITED_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Columns that hold numbers are set to the right."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for column, title in enumerate(header):
        numeric = any(isinstance(row[column], int | float) for row in rows)
        table.add_column(Text(printable(title)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(number_text(cell))) for cell in row))
    printer = console()
    if printer.legacy_windows:  # its console would show the codes for bold as text
        table.header_style = ""
    with printer.capture() as captured:
        printer.print(table)
    _write_result("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
