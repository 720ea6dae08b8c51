"""`nnrun init`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from nnrun.cli.terminal import say, show
from nnrun.errors import DataError, OutputError, listing
from nnrun.text import printable


def init(
    data: Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV or ARFF file.")],
    target: Annotated[list[str] | None, Option(metavar="COLUMN", help="A name, position or range to predict.")] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A name, position or range to leave out.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The config to write; it must be new.")] = Path("config.yaml"),
) -> None:
    """Write a good first config for a data file."""
    from nnrun.data.readers import read_table
    from nnrun.data.table import Hints
    from nnrun.files import write_file
    from nnrun.starter.draft import draft_config
    from nnrun.starter.survey import guess_target, pick_columns

    if out.exists():
        raise OutputError(f"{out}: already exists, and would be lost. Remove it, or choose another file with --out.")
    names = tuple(word for word in (*(target or ()), *(ignore or ())) if not word.isdecimal())
    table = read_table(data, Hints(names=names))
    if not table.rows:
        raise DataError(f"{data}: has no rows. Give a file with data.")
    targets, ignored = (
        pick_columns(table, target or (), "--target"),
        pick_columns(table, ignore or (), "--ignore"),
    )
    if not targets:
        targets = [guess_target(table, ignored)]
        guess = table.names[targets[0]]
        if sys.stdin.isatty():
            say(f"Columns: {listing(table.names, 40)}")
            answer = typer.prompt("Which column should be predicted?", default=printable(guess), err=True)
            targets = targets if answer == printable(guess) else pick_columns(table, [answer], "target")
        else:
            say(f"No --target was given, so the guess is '{guess}'.")
    text, notes = draft_config(table, data, out, targets, ignored)
    write_file(out, text)
    say(*notes)
    show(f"Wrote {out}. Next: nnrun train {out}")
