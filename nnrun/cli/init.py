"""`nnrun init`: writes a first config for a data file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from nnrun.cli.options import Sheet
from nnrun.cli.terminal import say, show
from nnrun.errors import ConfigError, DataError, OutputError, listing
from nnrun.text import printable

if TYPE_CHECKING:
    from nnrun.data.table import Table


def init(
    data: Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV, Excel, Parquet or ARFF file.")],
    target: Annotated[list[str] | None, Option(metavar="COLUMN", help="A name, position or range to predict.")] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A name, position or range to leave out.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The config to write; it must be new.")] = Path("config.yaml"),
    sheet: Sheet = None,
    no_lags: Annotated[bool, Option("--no-lags", help="Do not take the rows for a series in time.")] = False,
) -> None:
    """Write a good first config for a data file."""
    from nnrun.data.cells import names_among, pick_columns
    from nnrun.data.reading import read_table
    from nnrun.data.table import ReadHints
    from nnrun.files import write_file
    from nnrun.scaffold.column_choice import choose_columns
    from nnrun.scaffold.config_writer import draft_config

    if out.exists():
        raise OutputError(f"{out}: already exists, and would be lost. Remove it, or choose another file with --out.")
    table = read_table(data, ReadHints(names=names_among([*(target or ()), *(ignore or ())]), sheet=sheet))
    if not table.rows:
        raise DataError(f"{data}: has no rows. Give a file with data.")
    ignored = pick_columns(table, ignore or (), "--ignore")
    targets = pick_columns(table, target or (), "--target") or _choose_targets(table, ignored)
    choice = choose_columns(table, targets, ignored, seeks_lags=not no_lags)
    write_file(out, draft_config(choice, data, out, sheet))
    say(*table.notes, *choice.notes())
    show(f"Wrote {out}. Next: nnrun train {out}")


def _choose_targets(table: "Table", ignored: list[int]) -> list[int]:
    """Ask at a terminal, with a guess as the default; elsewhere take the guess."""
    from nnrun.data.cells import pick_columns
    from nnrun.scaffold.column_guesses import guess_target

    guess = guess_target(table, ignored)
    name = printable(table.names[guess])
    if not sys.stdin.isatty():
        say(f"No --target was given, so the guess is '{name}'.")
        return [guess]
    say(f"Columns: {listing(table.names, 40)}")
    while True:
        answer = typer.prompt("Which column should be predicted?", default=name, err=True)
        try:
            return [guess] if answer == name else pick_columns(table, [answer], "Error") or [guess]
        except ConfigError as error:
            say(str(error))
