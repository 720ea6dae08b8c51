"""Writes the text of a first config, with comments, for a choice of columns."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from nnrun.config.references import as_ranges
from nnrun.data.table import Table
from nnrun.data.time_order import find_time_order
from nnrun.errors import counted, listing
from nnrun.files import relative_path
from nnrun.scaffold.column_choice import ColumnChoice
from nnrun.scaffold.default_layers import SYSTEM_TRAINING, default_bins, default_layers, system_layers
from nnrun.text import printable

TEST_FRACTION = 0.2  # the customary 80/20 split
LEAST_ROWS_TO_TEST = 10  # fewer would leave under two test rows
ONE_LINE = 200  # a width at which PyYAML wraps no layer
SAMPLE_ROWS = 1000  # enough to tell a column of 0s and 1s
MOST_NAMED = 12  # more columns than this are written as ranges of positions
_NEEDS_NO_QUOTES = re.compile(r"([A-Za-z_/]|\.\./)[\w./-]*", re.ASCII)
_YAML_WORDS = ("null", "none", "no", "yes", "on", "off", "true", "false")


def draft_config(choice: ColumnChoice, data: Path, out: Path, sheet: str | None = None) -> str:
    """The text of a config that trains on the file `data`, and will be saved as `out`."""
    sizes = f"{counted(choice.table.rows, 'row')}, {counted(len(choice.inputs), 'input column')}"
    if choice.series:
        sizes += " and lags"
    lines = [
        f"# {sizes}. Train it with: nnrun train {out.name}",
        *(f"# Warning: {warning}" for warning in choice.warnings),
        f"name: {_yaml_scalar(data.name.partition('.')[0].strip() or 'network')}",
        "data:",
        f"  train: {_yaml_scalar(_data_path(data, out.parent))}",
        *([f"  sheet: {_yaml_scalar(sheet)}"] if sheet else []),
        *_column_lines(choice),
        *_series_lines(choice),
        *_split_lines(choice),
        *_bin_lines(choice),
        "layers:",
        *_network_lines(choice),
    ]
    return "".join(f"{printable(line)}\n" for line in lines)


def _data_path(data: Path, folder: Path) -> str:
    """Data that was named by its full path, and lies outside the config's folder, will not move with the config."""
    relative = relative_path(data, folder)
    return data.as_posix() if data.is_absolute() and relative.startswith("../") else relative


def _yaml_scalar(text: str) -> str:
    """The text, in quotes if YAML would otherwise read it as something else."""
    is_plain = _NEEDS_NO_QUOTES.fullmatch(text) and text.lower() not in _YAML_WORDS
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def _column_list(table: Table, columns: Sequence[int]) -> str:
    """`[age, price]`; or for many, `[1-40, 42]`."""
    if len(columns) > MOST_NAMED:
        words = [str(reference) for reference in as_ranges(np.array(columns))]
    else:
        words = [_yaml_scalar(table.names[column]) for column in columns]
    return f"[{', '.join(words)}]"


def _column_lines(choice: ColumnChoice) -> Iterator[str]:
    table = choice.table
    left_out = sorted(choice.left_out)
    yield f"  targets: {_column_list(table, choice.targets)}  # {_describe_targets(choice)}"
    if choice.coded_classes:
        yield f"  categorical: {_column_list(table, choice.coded_classes)}  # these numbers stand for classes"
    if len(left_out) > MOST_NAMED:
        reasons = listing(dict.fromkeys(choice.left_out.values()), most=3)
        yield f"  ignore: {_column_list(table, left_out)}  # {reasons}"
    elif left_out:
        yield "  ignore:"
        yield from (f"    - {_yaml_scalar(table.names[column])}  # {choice.left_out[column]}" for column in left_out)


def _describe_targets(choice: ColumnChoice) -> str:
    if len(choice.targets) > 1:
        counts = {"numbers": len(choice.targets) - len(choice.class_counts), "classes": len(choice.class_counts)}
        return ", ".join(f"{counted(count, 'column')} of {kind}" for kind, count in counts.items() if count)
    (target,) = choice.targets
    if choice.class_counts:
        return f"{choice.class_counts[target]:,} classes"
    if choice.table.kinds[target] == "date":
        return "a date"
    return "a number; for classes, list it in `categorical` too"


def _series_lines(choice: ColumnChoice) -> Iterator[str]:
    if choice.series is None:
        return
    lags = choice.series.lags
    if lags.time:
        names = ", ".join(map(_yaml_scalar, lags.time.columns))
        time = f"[{names}]" if len(lags.time.columns) > 1 else names
        yield f"  time: {time}  # a step is {lags.time.describe_step()}"
    if lags.series is not None:
        yield f"  series: {_yaml_scalar(lags.series)}"
    if choice.series.has_trend:
        yield "  trend: true  # forecasts carry on its steady rise or fall"
    if choice.series.logs:
        yield f"  log: {_column_list(choice.table, choice.series.logs)}  # its changes grow with its level"
    if choice.present_inputs:
        yield f"  # {choice.present_inputs}"
        yield "  # Move any that will not be known to `ignore`, and out of `lags`."
    yield "  lags:  # steps back; 0 is the present value"
    for column, steps in choice.series.by_column.items():
        ranges = ", ".join(map(str, as_ranges(np.array(steps) - 1)))
        yield f"    {_yaml_scalar(choice.table.names[column])}: [{ranges}]"


def _split_lines(choice: ColumnChoice) -> Iterator[str]:
    if choice.table.rows < LEAST_ROWS_TO_TEST:
        yield f"  # test: {TEST_FRACTION}  # to score the model, once there are rows to spare"
        return
    yield f"  test: {TEST_FRACTION}  # held out, only to score the model"
    if choice.series:
        return
    if find_time_order(choice.table, choice.targets):
        yield "  # split: random  # the rows run in time, so without this the latest are held out"
    elif any(choice.table.kinds[column] == "date" for column in choice.inputs):
        yield "  # split: ordered  # to test on the last rows, if you will predict later dates"


def _yaml_mapping(mapping: dict[str, Any]) -> str:
    return yaml.safe_dump(mapping, default_flow_style=True, sort_keys=False, width=ONE_LINE).strip()


def _bin_lines(choice: ColumnChoice) -> Iterator[str]:
    table = choice.table
    numbers = sum(table.kinds[column] == "number" and not _is_flag(table, column) for column in choice.inputs)
    if not choice.series and (bins := default_bins(table.rows, numbers)):
        yield f"  bins: {bins}  # pieces of each number column, to follow thresholds and sharp turns"


def _is_flag(table: Table, column: int) -> bool:
    return bool(np.isin(table.cells[:SAMPLE_ROWS, column], (0, 1)).all())


def _system_layers(choice: ColumnChoice) -> list[dict[str, Any]] | None:
    if not (choice.series and choice.series.is_driven):
        return None
    lags = choice.series.by_column
    inputs = sum(len(lags.get(column, [0])) for column in {*choice.inputs, *lags})
    return system_layers(round(choice.table.rows * (1 - TEST_FRACTION)), inputs, choice.output_neurons)


def _network_lines(choice: ColumnChoice) -> Iterator[str]:
    small_network = _system_layers(choice)
    *hidden, output = small_network or default_layers(choice.output_neurons)
    yield from (f"  - {_yaml_mapping(layer)}" for layer in hidden)
    yield f"  - {_yaml_mapping(output)}  # the output, with a direct path for straight lines"
    if small_network:
        yield f"training: {_yaml_mapping(SYSTEM_TRAINING)}  # a close fit, for long runs of a driven system"
    else:
        yield "# With no `training` section, nnrun chooses how to train, and says what it chose."
