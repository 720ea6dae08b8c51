"""What a model knows of the time in its rows, and the names of its lagged inputs."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from nnrun.data.series.time_axis import TimeAxis
from nnrun.data.table import ReadHints


class LaggedColumn(NamedTuple):
    source: str  # a column of the file
    lag: int  # in steps, from 1

    @property
    def name(self) -> str:
        return f"{self.source}[-{self.lag}]"


@dataclass(frozen=True)
class Lags:
    time: TimeAxis | None  # None where the rows are in order, a step apart
    series: str | None  # the column that tells several series apart
    by_column: dict[str, tuple[int, ...]]  # rising, from 1

    @cached_property
    def columns(self) -> dict[str, LaggedColumn]:
        """By name, such as `y[-1]`."""
        lagged = (LaggedColumn(source, lag) for source, lags in self.by_column.items() for lag in lags)
        return {column.name: column for column in lagged}

    @property
    def key_columns(self) -> list[str]:
        """Those that say which row is which: of the time and of the series."""
        return [*(self.time.columns if self.time else ()), *([] if self.series is None else [self.series])]

    @property
    def longest(self) -> int:
        return max((column.lag for column in self.columns.values()), default=0)

    def source_of(self, name: str) -> str:
        """The file's column that an input comes from."""
        return self.columns[name].source if name in self.columns else name

    def file_hints(self, hints: ReadHints) -> ReadHints:
        """From hints on a table with lagged columns, those for reading the file that it is made from."""
        dates = {self.source_of(name): spelling for name, spelling in hints.dates.items()}
        if self.time and self.time.date_format is not None:
            dates[self.time.columns[0]] = self.time.date_format
        return replace(
            hints,
            names=tuple(dict.fromkeys([*map(self.source_of, hints.names), *self.key_columns])),
            headerless=tuple(tuple(name for name in names if name not in self.columns) for names in hints.headerless),
            text=frozenset(map(self.source_of, hints.text)),
            numbers=frozenset(map(self.source_of, hints.numbers)),
            dates=dates,
        )

    def only(self, names: Collection[str]) -> "Lags":
        """Without the lagged columns that are not among these."""
        kept = {
            source: tuple(lag for lag in lags if LaggedColumn(source, lag).name in names)
            for source, lags in self.by_column.items()
        }
        return replace(self, by_column={source: lags for source, lags in kept.items() if lags})
