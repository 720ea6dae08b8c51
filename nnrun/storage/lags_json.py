"""The `lags` of model.json's encoder."""

from typing import Annotated

from pydantic import Field

from nnrun import limits
from nnrun.data.series.lags import Lags
from nnrun.data.series.time_axis import StepUnit, TimeAxis
from nnrun.data.series.time_columns import TIME_UNITS
from nnrun.storage.schema import Stored, Tuple, check, one_of


class StoredTimeAxis(Stored):
    columns: Tuple[str]
    units: Tuple[Annotated[str, one_of(TIME_UNITS)]]
    date_format: str | None
    step: float = Field(gt=0)
    step_unit: StepUnit


class StoredLags(Stored):
    time: StoredTimeAxis | None
    series: str | None
    by_column: dict[str, Tuple[Annotated[int, Field(ge=1, le=limits.LAG)]]]

    def restore(self) -> Lags:
        check(self.time is None or len(self.time.columns) == len(self.time.units) > 0, "the time's 'units' are wrong")
        return self.to(Lags, time=self.time.to(TimeAxis) if self.time else None)


def store_lags(lags: Lags) -> StoredLags:
    return StoredLags.of(lags, time=StoredTimeAxis.of(lags.time) if lags.time else None)
