"""`nnrun predict`."""

import contextlib
import io
import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from typer import Argument, Option

from nnrun.cli.options import ModelPath
from nnrun.cli.terminal import say, show
from nnrun.errors import ConfigError, DataError, listing

if TYPE_CHECKING:
    from nnrun.data.table import Table
    from nnrun.model import Model


def predict(
    model_path: ModelPath,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="A data file. Default: a pipe, or the prompt.")
    ] = None,
    rows: Annotated[list[str] | None, Option("--input", metavar="1,2,3", help="One row of inputs.")] = None,
    keep: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Columns to copy to the output.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: standard output.")] = None,
) -> None:
    """Predict, as CSV with one row per input row."""
    from nnrun.data.readers import stream_tables
    from nnrun.storage import model_file
    from nnrun.storage.outputs import output_file

    if data and rows:
        raise ConfigError("Give a DATA file or --input, not both.")
    model = model_file.load(model_path)
    kept = [name.strip() for names in keep or () for name in names.split(",") if name.strip()]
    file = None if data == Path("-") else data
    if rows:
        tables: Iterator[Table] = (_typed_row(model, _split(model, row), "--input") for row in rows)
    elif file is None and sys.stdin.isatty():
        tables = _prompted(model)
    else:
        tables = stream_tables(file or sys.stdin.buffer, model.encoder.hints(kept))
    inputs = [model_file.model_path(model_path), file or 0]
    try:
        with output_file(out, inputs) if out else contextlib.nullcontext(sys.stdout.buffer) as stream:
            _write(model, tables, kept, stream)
    except BrokenPipeError:  # the reader has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _write(model: "Model", tables: "Iterator[Table]", keep: list[str], stream: BinaryIO) -> None:
    from nnrun.analysis.predictions import predict_table
    from nnrun.data.inputs import describe_surprises
    from nnrun.data.writer import csv_bytes

    surprises: Counter[tuple[str, str]] = Counter()
    for index, table in enumerate(tables):
        text = csv_bytes(predict_table(model, table, keep, surprises), header=index == 0)
        if stream.isatty():
            show(*text.decode().removesuffix("\n").split("\n"))
        else:
            stream.write(text)
            stream.flush()
    say(*describe_surprises(surprises))


def _split(model: "Model", row: str) -> dict[str, str]:
    import csv

    layouts = {len(names): names for names in model.hints.headerless}
    values = next(csv.reader([row.replace("\n", " ").replace("\r", " ")], skipinitialspace=True), None) or [""]
    values = (
        values
        if len(values) in layouts
        else next((own for own in (row.split(";"), row.split()) if len(own) in layouts), values)
    )
    if len(values) not in layouts:
        raise DataError(
            f"--input {row[:60]}: this is {len(values):,} values, and the model takes {len(model.inputs):,}: "
            f"{listing(model.inputs)}. Separate them with commas."
        )
    return dict(zip(layouts[len(values)], values, strict=True))


def _typed_row(model: "Model", values: dict[str, str], source: str) -> "Table":
    """Typed values are read as a file's would be."""
    import csv

    from nnrun.data.readers import stream_tables

    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([values, [value.strip() or "NA" for value in values.values()]])
    return next(stream_tables(io.BytesIO(text.getvalue().encode(errors="replace")), model.hints, source))


def _prompted(model: "Model") -> "Iterator[Table]":
    from nnrun.data.cells import category_text
    from nnrun.text import printable

    say("Type each input; leave one empty if it is missing. Ctrl-D ends.")
    categories = model.encoder.inputs.categories
    while True:
        values = {}
        for at, name in enumerate(model.inputs):
            choices = f" ({listing(map(category_text, categories[at]))})" if at in categories else ""
            sys.stderr.write(printable(f"{name}{choices}: "))
            sys.stderr.flush()
            if not (line := sys.stdin.readline()):
                return say("")
            values[name] = line
        try:
            yield _typed_row(model, values, "what you typed")
        except DataError as error:
            say(f"Error: {error}")
