"""`nnrun predict`: writes predictions as CSV, for rows from a file, a pipe, `--input` or a prompt."""

import contextlib
import csv
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from typer import Argument, Option

from nnrun.cli.options import ModelPath, Sheet, Threshold
from nnrun.cli.terminal import redirect_to_null, say, show
from nnrun.errors import ConfigError, DataError, counted, listing
from nnrun.text import printable

if TYPE_CHECKING:
    from nnrun.data.surprises import Surprises
    from nnrun.data.table import Table
    from nnrun.model import Model
    from nnrun.neuron_values import NeuronReader

STDIN_DESCRIPTOR = 0
LONGEST_ROW = 60  # characters of an `--input` that a message quotes


def predict(
    model_path: ModelPath,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="A data file. Default: a pipe, or the prompt.")
    ] = None,
    rows: Annotated[list[str] | None, Option("--input", metavar="1,2,3", help="One row of inputs.")] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns to copy to the output: names, positions or ranges.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: standard output.")] = None,
    sheet: Sheet = None,
    threshold: Threshold = None,
    interval: Annotated[
        float | None, Option(metavar="P", help="Add bounds that hold the true number in this fraction of rows, as 0.9.")
    ] = None,
    steps: Annotated[
        int, Option(metavar="N", min=0, help="With lags: also forecast so many rows past the end of each series.")
    ] = 0,
    neurons: Annotated[
        list[str] | None, Option(metavar="NAME", help="Add the values of this layer, group or node; may be repeated.")
    ] = None,
) -> None:
    """Predict, as CSV with one row per input row."""
    from nnrun.data.series.future_rows import check_steps
    from nnrun.runs.output_guard import output_file
    from nnrun.storage import model_file

    if data and rows:
        raise ConfigError("Give a DATA file or --input, not both.")
    model = model_file.load(model_path).with_threshold(threshold)
    if interval is not None:
        model.check_interval(interval)
    check_steps(model.encoder, steps)
    reader = model.neuron_reader(neurons) if neurons else None
    say(*reader.notes() if reader else ())
    file = None if data == Path("-") else data
    keep = keep or []
    inputs: list[Path | int] = [model_file.model_path(model_path), file or STDIN_DESCRIPTOR]  # `out` may be neither
    try:
        with output_file(out, inputs) if out else contextlib.nullcontext(sys.stdout.buffer) as stream:
            if rows or file or not sys.stdin.isatty():
                tables = _input_tables(model, file, rows, keep, sheet)
                surprises = _write_predictions(model, tables, keep, interval, reader, stream, steps)
                say(*surprises.sentences())
            elif model.encoder.lags:
                raise ConfigError("This model reads earlier rows. Give a DATA file that holds them.")
            else:
                _write_predictions(model, _prompted_rows(model), keep, interval, reader, stream)
    except BrokenPipeError:  # the reader has all that it wants
        redirect_to_null(sys.stdout)


def _input_tables(
    model: "Model", file: Path | None, rows: list[str] | None, keep: list[str], sheet: str | None
) -> "Iterable[Table]":
    from nnrun.data.cells import names_among
    from nnrun.data.reading import read_stream, read_table, stream_tables

    if rows:
        typed = [_split_row(model, row) for row in rows]
        groups = [typed] if model.encoder.lags else [[values] for values in typed]
        return [_typed_rows(model, group, "--input") for group in groups]
    hints = replace(model.encoder.hints(names_among(keep)), sheet=sheet, keeps_typed=bool(keep))
    if model.encoder.lags:  # any row may be another's past
        return [read_table(file, hints) if file else read_stream(sys.stdin.buffer, hints)]
    return stream_tables(file or sys.stdin.buffer, hints)


def _write_predictions(
    model: "Model",
    tables: "Iterable[Table]",
    keep: list[str],
    coverage: float | None,
    neurons: "NeuronReader | None",
    stream: BinaryIO,
    steps: int = 0,
) -> "Surprises":
    """Write each table's predictions as it comes, under one header. Returns the counts of unusual inputs."""
    from nnrun.data.cells import pick_columns
    from nnrun.data.surprises import Surprises
    from nnrun.data.writer import csv_bytes
    from nnrun.scoring.predictions import predict_table

    total = Surprises()
    names: list[str] = []
    said: set[str] = set()
    for table in tables:
        say(*(note for note in table.notes if note not in said))
        said.update(table.notes)
        kept_columns = pick_columns(table, keep, "--keep") if keep else []
        prepared = model.prepare(table, steps)
        for columns in predict_table(model, table, prepared, kept_columns, coverage, neurons):
            if names and list(columns) != names:
                raise DataError(
                    f"{table.source}: some rows hold their targets and some do not. Give all the same columns."
                )
            _write(csv_bytes(columns, header=not names), stream)
            names = list(columns)
        say(*prepared.notes())
        total.add(prepared.surprises(model.encoder))
    return total


def _write(text: bytes, stream: BinaryIO) -> None:
    if stream.isatty():
        show(*text.decode().removesuffix("\n").split("\n"))
    else:
        stream.write(text)
        stream.flush()


def _split_row(model: "Model", row: str) -> dict[str, str]:
    """The values of one `--input`, by name. The separator is the first that gives as many as the model takes."""
    layouts = model.encoder.layouts
    by_commas = next(csv.reader([" ".join(row.splitlines())], skipinitialspace=True), None) or [""]
    splits = [by_commas, row.split()]
    if ";" in row:
        splits.insert(0, row.split(";"))
    for values in splits:
        if len(values) in layouts:
            return dict(zip(layouts[len(values)], values, strict=True))
    needed = layouts[min(layouts)] if model.encoder.lags else model.inputs
    raise DataError(
        f"--input {row[:LONGEST_ROW]}: this is {counted(len(by_commas), 'value')}, "
        f"and the model takes {len(needed):,}: {listing(needed)}. Separate them with commas."
    )


def _typed_rows(model: "Model", rows: list[dict[str, str]], source: str) -> "Table":
    """Typed values are read as a file's would be."""
    from nnrun.data.reading import as_table

    columns = {name: [values.get(name, "").strip() for values in rows] for name in max(rows, key=len)}
    return as_table(columns, source, replace(model.hints, keeps_typed=True))


def _prompted_rows(model: "Model") -> "Iterator[Table]":
    from nnrun.data.surprises import find_surprises

    say("Type each input; leave one empty if it is missing. Ctrl-D or Ctrl-C ends.")
    with contextlib.suppress(EOFError):
        while True:
            table = _typed_rows(model, [{name: _ask(model, name) for name in model.inputs}], "what you typed")
            say(*find_surprises(model.encoder.inputs, model.encoder.raw(table), table).sentences())
            yield table
    say("")


def _ask(model: "Model", name: str) -> str:
    """One input, asked for again until it can be read."""
    from nnrun.data.cells import category_text

    categories = model.encoder.inputs.categories.get(model.inputs.index(name))
    choices = f" ({listing(map(category_text, categories))})" if categories else ""
    while True:
        sys.stderr.write(printable(f"{name}{choices}: "))
        sys.stderr.flush()
        if not (line := sys.stdin.readline()):
            raise EOFError
        try:
            _typed_rows(model, [{name: line}], "what you typed")
        except DataError as error:
            say(f"Error: {error}")
        else:
            return line
