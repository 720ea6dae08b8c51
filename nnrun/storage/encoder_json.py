"""The `encoder` of model.json."""

import contextlib
import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from nnrun.data.bins import Bins
from nnrun.data.cells import Categories
from nnrun.data.date_cycles import CYCLES
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.data.table import Conventions
from nnrun.data.targets import Target
from nnrun.data.wild_values import NO_FENCES, Fences
from nnrun.storage.array_json import Float64Array
from nnrun.storage.lags_json import StoredLags, store_lags
from nnrun.storage.schema import NonEmpty, Stored, Tuple, check, one_of


def _require_distinct(values: Categories) -> Categories:
    check(len(set(values)) == len(values), "it repeats a value")
    return values


Distinct = AfterValidator(_require_distinct)
Fraction = Annotated[float, Field(ge=0, le=1)]


# JSON has no infinity, so a side with no fence is null.
StoredFences = Annotated[
    tuple[float | None, float | None],
    Field(strict=False),
    BeforeValidator(
        lambda sides: (
            [None if side in (-math.inf, math.inf) else side for side in sides] if isinstance(sides, Fences) else sides
        )
    ),
    PlainSerializer(list),
]
BY_NAME = ("categories", "dates", "fences", "cycles", "bins", "monotonic")  # the encoder has these by index
NAME_LISTS = ("logs", "complete", "flagged", "lookups")


def _fences(stored: StoredFences) -> Fences:
    low, high = stored
    return Fences(-math.inf if low is None else low, math.inf if high is None else high)


class StoredInputs(Stored):
    names: Annotated[NonEmpty[str], Distinct]
    fill: Float64Array
    offset: Float64Array
    scale: Float64Array
    low: Float64Array
    high: Float64Array
    categories: dict[str, Annotated[Categories, Distinct]]
    dates: dict[str, str]
    fences: dict[str, StoredFences]
    cycles: dict[str, list[Annotated[str, one_of(CYCLES)]]]
    bins: dict[str, Annotated[tuple[list[float], list[float]], Field(strict=False)]]  # edges and means
    logs: list[str]
    complete: list[str]
    flagged: list[str]
    lookups: list[str]
    monotonic: dict[str, Literal[-1, 1]] = Field(default_factory=dict)

    def restore(self) -> InputEncoder:
        columns = {name: column for column, name in enumerate(self.names)}
        for key in ("fill", "offset", "scale", "low", "high"):
            check(len(getattr(self, key)) == len(columns), f"'{key}' does not have an entry per input")
        for key in (*BY_NAME, *NAME_LISTS):
            check(columns.keys() >= set(getattr(self, key)), f"'{key}' names no input")
        check(self.monotonic.keys().isdisjoint({*self.categories, *self.cycles}), "a monotonic column is no number")
        check(all(self.categories.values()), "a column has no categories")
        check(self.categories.keys() >= set(self.lookups), "a column of 'lookups' has no categories")
        check(all(self.low[columns[name]] > 0 for name in self.logs), "a column of 'logs' is not positive")
        dicts = {key: {columns[name]: value for name, value in getattr(self, key).items()} for key in BY_NAME}
        dicts["fences"] = {column: _fences(sides) for column, sides in dicts["fences"].items()}
        dicts["bins"] = {column: Bins(*lists) for column, lists in dicts["bins"].items()}
        for edges, means in dicts["bins"].values():
            check(len(edges) == len(means) + 1 and edges == sorted(set(edges)), "a column's 'bins' are wrong")
        sets = {key: frozenset(columns[name] for name in getattr(self, key)) for key in NAME_LISTS}
        encoder = self.to(InputEncoder, **dicts, **sets)
        for values in encoder.numeric_lookups.values():
            check(bool((values[:-1] < values[1:]).all()), "the numbers of a column of 'lookups' do not ascend")
        return encoder


class StoredTarget(Stored):
    name: str
    columns: list[str]
    width: int
    classes: Annotated[Categories, Distinct]
    offset: float
    scale: float = Field(gt=0)
    baseline: float
    gives_probabilities: bool
    date_format: str | None = None
    is_log: bool
    floor: float | None
    fences: StoredFences
    low: float | None
    high: float | None
    class_fractions: Tuple[Fraction]
    is_balanced: bool
    threshold: Fraction | None

    def restore(self, first: int) -> Target:
        """`first` is the index of its first neuron among the outputs."""
        check(len(self.columns) in (1, self.width), "a target's 'columns' are wrong")
        check((self.low is None) == (self.high is None), "a target has only one of 'low' and 'high'")
        check(self.threshold is None or len(self.classes) == 2, "a target's 'threshold' needs two classes")
        check(self.class_fractions or not self.is_balanced, "a balanced target has no 'class_fractions'")
        if not self.classes:
            check(self.width == 1, "a target's 'width' is wrong")
            return self.to(Target, first=first, gives_probabilities=False, fences=_fences(self.fences))
        class_count = len(self.classes)
        widths = (1, 2) if class_count == 2 else (class_count,)  # two classes may share a neuron
        check(class_count > 1 and self.width in widths, "a target's 'width' is wrong")
        check(self.baseline in range(class_count), "a target's 'baseline' is wrong")
        check(len(self.class_fractions) in (0, class_count), "a target's 'class_fractions' are wrong")
        return self.to(Target, first=first, date_format=None, is_log=False, floor=None, fences=NO_FENCES)


class StoredConventions(Stored):
    basic: bool
    decimal_point: bool
    units: dict[str, str]
    markers: dict[str, list[str]]


class StoredEncoder(Stored):
    inputs: StoredInputs
    targets: NonEmpty[StoredTarget]
    file_columns: list[str]
    link_columns: list[str]
    decimal_comma: bool = False
    finds_wild: bool
    conventions: StoredConventions
    lags: StoredLags | None = None
    is_autoencoder: bool = False

    def restore(self) -> Encoder:
        check(set(self.inputs.names) <= set(self.link_columns), "'link_columns' lacks an input")
        targets: list[Target] = []
        for target in self.targets:
            targets.append(target.restore(first=targets[-1].span.stop if targets else 0))
        return self.to(
            Encoder,
            inputs=self.inputs.restore(),
            targets=targets,
            conventions=self.conventions.to(Conventions),
            lags=self.lags.restore() if self.lags else None,
        )


def store_encoder(encoder: Encoder) -> StoredEncoder:
    inputs = encoder.inputs
    dicts = {key: {inputs.names[column]: value for column, value in getattr(inputs, key).items()} for key in BY_NAME}
    lists = {key: [inputs.names[column] for column in sorted(getattr(inputs, key))] for key in NAME_LISTS}
    stored_inputs = StoredInputs.of(inputs, **dicts, **lists)
    return StoredEncoder.of(
        encoder,
        inputs=stored_inputs,
        targets=list(map(StoredTarget.of, encoder.targets)),
        conventions=StoredConventions.of(encoder.conventions),
        lags=store_lags(encoder.lags) if encoder.lags else None,
    )


def upgrade_from_format_1(model: dict[str, Any]) -> dict[str, Any]:
    """Format 2 added keys to the encoder. With these values, a model predicts as it did."""
    with contextlib.suppress(KeyError, TypeError):  # the checks that follow will name what is damaged
        encoder = model["encoder"]
        encoder["finds_wild"] = False
        encoder["conventions"] = {"basic": True, "decimal_point": False, "units": {}, "markers": {}}
        encoder["inputs"] |= {"fences": {}, "cycles": {}, "bins": {}} | {key: [] for key in NAME_LISTS}
        for target in encoder["targets"]:
            target |= {"is_log": False, "floor": None, "fences": [None, None], "low": None, "high": None}
            target |= {"class_fractions": [], "is_balanced": False, "threshold": None}
    return model
