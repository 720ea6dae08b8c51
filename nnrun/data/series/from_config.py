"""Applies `data.time`, `data.series` and `data.lags` to the training file, and gives the lagged columns their roles."""

from dataclasses import dataclass, replace

import numpy as np

from nnrun.config.mistakes import Mistakes
from nnrun.config.schema import DataConfig
from nnrun.data.roles import ColumnPicker, Roles, assign_roles, not_monotonic_message
from nnrun.data.rows import Rows
from nnrun.data.series.lags import LaggedColumn, Lags
from nnrun.data.series.time_axis import fit_time_axis
from nnrun.data.series.timeline import Timeline, make_timeline, series_numbers
from nnrun.data.table import Table


@dataclass(frozen=True)
class _SeriesColumns:
    """Indexes into the file's columns."""

    time: list[int]
    series: list[int]  # one or none
    lags: dict[int, list[int]]  # rising, and perhaps from 0


def lag_training_rows(data: DataConfig, rows: Rows, mistakes: Mistakes) -> tuple[Timeline, Roles] | None:
    """None if a mistake stands in the way. The roles index the timeline's table."""
    table = rows.features
    mistakes_before = len(mistakes.found)
    if ("data", "lags") in mistakes.found:
        return None
    columns = _pick_columns(data, table, mistakes)
    by_column = {table.names[column]: tuple(filter(None, lags)) for column, lags in columns.lags.items() if any(lags)}
    lags = Lags(None, table.names[columns.series[0]] if columns.series else None, by_column)
    if taken := lags.columns.keys() & set(table.names):
        mistakes.add(("data", "lags"), f"{table.source} has a column named '{min(taken)}' already. Rename it.")
    if not by_column:
        mistakes.add(("data", "lags"), "this lists no earlier value. Add a lag of 1 or more, or remove it.")
    if len(mistakes.found) > mistakes_before or mistakes.removed & {("data", "time"), ("data", "series")}:
        return None

    # `inputs` and `ignore` may name lagged columns, so these are given roles too. Only their names are needed yet.
    names_only = replace(table, names=[*table.names, *lags.columns], kinds=table.kinds + ["number"] * len(lags.columns))
    targets = data.targets or ([len(table.names)] if table.format == "arff" else None)
    roles = assign_roles(
        data.model_copy(update={"targets": targets}), Rows(names_only, names_only, rows.numbers), mistakes
    )
    if roles is None:
        return None
    if max(roles.targets) >= len(table.names):
        mistakes.add(("data", "targets"), "a lag cannot be a target. Choose a column of the file.")
    roles = _with_lagged_inputs(data, roles, columns, names_only, mistakes)
    if len(mistakes.found) > mistakes_before:
        return None
    if columns.time:
        lags = replace(lags, time=fit_time_axis(table, columns.time, series_numbers(table, lags.series)))
    if data.trend and not (lags.time and lags.time.can_trend):
        mistakes.add(("data", "trend"), "this needs a `time` that is a date, a year or a plain number.")
        return None
    return make_timeline(table, lags, [names_only.names[column] for column in roles.targets]), roles


def _pick_columns(data: DataConfig, table: Table, mistakes: Mistakes) -> _SeriesColumns:
    picker = ColumnPicker(table, mistakes)
    lags: dict[int, list[int]] = {}
    for reference, listed in (data.lags or {}).items():
        is_position = reference.isdecimal() and not picker.choices.named(reference)
        for column in picker.pick("lags", [int(reference) if is_position else reference]):
            lags[column] = sorted({*lags.get(column, ()), *listed})
    series = picker.pick("series", None if data.series is None else [data.series])
    if len(series) > 1:
        mistakes.add(("data", "series"), "this takes one column. Join the columns that name a series into one.")
    time = picker.pick("time", data.time)
    if data.trend and time:
        lags[time[0]] = sorted({0, *lags.get(time[0], ())})
    return _SeriesColumns(time, series, lags)


def _with_lagged_inputs(
    data: DataConfig, roles: Roles, columns: _SeriesColumns, table: Table, mistakes: Mistakes
) -> Roles:
    """Each column of `lags` gives way to its listed lags. The time and the series are inputs only on request."""
    index_of = {name: column for column, name in enumerate(table.names)}
    brought = {
        column: [index_of[LaggedColumn(table.names[column], lag).name] if lag else column for lag in lags]
        for column, lags in columns.lags.items()
    }
    ignored = set(ColumnPicker(table, mistakes).pick("ignore", data.ignore))
    keys = {*columns.time, *columns.series}
    problems = {
        ("lags", "is a target, so lag 0 would give the answer away. Start from 1"): [
            column for column in roles.targets if column in brought.get(column, ())
        ],
        ("ignore", "is in `lags` too. Remove it from one of them"): sorted(ignored & brought.keys()),
        ("targets", "is the time or the series. Choose another target"): sorted(keys.intersection(roles.targets)),
    }
    for (key, problem), offenders in problems.items():
        if offenders:
            mistakes.add(("data", key), f"'{table.names[offenders[0]]}' {problem}.")

    if roles.inputs_listed:
        sources = [*roles.inputs, *brought]
    else:
        sources = sorted({*roles.inputs, *brought} - (keys - brought.keys()))
    expanded = dict.fromkeys(column for source in sources for column in brought.get(source, [source]))
    inputs = [column for column in expanded if column not in ignored]

    def with_lags(chosen: frozenset[int]) -> frozenset[int]:
        return chosen.union(*(brought.get(column, ()) for column in chosen))

    categorical = with_lags(roles.categorical_inputs | set(columns.series))
    texts = with_lags(frozenset(column for column in brought if table.kinds[column] == "text"))
    monotonic: dict[int, int] = {}
    for column, trend in roles.monotonic.items():
        promised = set(brought.get(column, [column])).intersection(inputs) - categorical - texts
        if not promised:
            mistakes.add(("data", "monotonic"), not_monotonic_message(table.names[column]))
        # A lag that is named by itself keeps its own trend.
        monotonic |= {lag: roles.monotonic.get(lag, trend) for lag in promised}

    return replace(
        roles,
        inputs=inputs,
        link_columns=inputs,
        categorical_inputs=categorical,
        log_inputs=with_lags(roles.log_inputs),
        monotonic=monotonic,
    )


def usable_rows(timeline: Timeline, notes: list[str]) -> Rows:
    """The rows that have their past, oldest first."""
    rows = timeline.usable_rows(notes)
    table = timeline.table.take(rows)
    return Rows(table, table, np.asarray(rows + 1))
