"""Adds empty rows past the end of each series, for `--steps`."""

from dataclasses import replace

import numpy as np

from nnrun import limits
from nnrun.data import cells
from nnrun.data.encoder import Encoder
from nnrun.data.series.time_columns import with_times
from nnrun.data.series.timeline import find_positions
from nnrun.data.table import Table
from nnrun.errors import ConfigError, DataError, counted, listing


def check_steps(encoder: Encoder, steps: int) -> None:
    """Raises an error, with the remedy, unless the model can forecast so many rows that a file does not hold."""
    if not isinstance(steps, int | np.integer) or steps < 0:
        raise ConfigError(f"The steps to forecast cannot be {steps!r}. Give a whole number of 0 or more.")
    if steps and encoder.lags is None:
        raise ConfigError("This model has no lags, so it cannot forecast steps. Train it with `data.lags`.")
    if needed := encoder.future_inputs(steps):
        raise ConfigError(
            f"To forecast {counted(steps, 'step')}, this model needs the values of {listing(map(repr, needed))} at "
            "those times. Add rows that hold them and leave the target empty; or train with them in `data.ignore`."
        )


def with_future_rows(table: Table, encoder: Encoder, steps: int) -> Table:
    """The table, and then `steps` rows for each series, which hold only their time and their series."""
    check_steps(encoder, steps)
    lags = encoder.lags
    if not steps or not table.rows or lags is None:
        return table
    positions = find_positions(table, lags.time, lags.series)
    ends = np.sort(positions.last_rows())
    if int(steps) * len(ends) * len(table.names) * np.dtype(np.float64).itemsize > limits.TABLE_BYTES:
        raise DataError(
            f"{counted(steps, 'step')} are past the limit of {limits.TABLE_BYTES >> 30} GiB. Ask for fewer."
        )
    continued = np.repeat(ends, steps)
    future = replace(table, cells=np.full((len(continued), len(table.names)), np.nan))
    if lags.series is not None:
        (column,) = cells.require(table, [lags.series])
        future.cells[:, column] = table.cells[continued, column]
    if time := lags.time:
        times = time.after(positions.times[continued], np.tile(np.arange(1, steps + 1), len(ends)))
        future = with_times(future, cells.require(table, time.columns), time.units, times)
    lines = None if table.lines is None else np.append(table.lines, table.lines[-1] + 1 + np.arange(future.rows))
    return replace(future, cells=np.vstack([table.cells, future.cells]), lines=lines, typed=None, row_weights=None)
