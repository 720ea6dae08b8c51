"""The `encoder` of model.json."""

from typing import Annotated

from pydantic import AfterValidator, Field

from nnrun.data.cells import Categories
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.data.targets import Target
from nnrun.storage.array_json import Float64Array
from nnrun.storage.schema import NonEmpty, Stored, check


def _require_distinct(values: Categories) -> Categories:
    check(len(set(values)) == len(values), "it repeats a value")
    return values


Distinct = AfterValidator(_require_distinct)


class StoredInputs(Stored):
    names: Annotated[NonEmpty[str], Distinct]
    fill: Float64Array
    offset: Float64Array
    scale: Float64Array
    low: Float64Array
    high: Float64Array
    categories: dict[str, Annotated[Categories, Distinct]]  # by column name
    dates: dict[str, str]  # the format, by column name

    def restore(self) -> InputEncoder:
        columns = {name: column for column, name in enumerate(self.names)}
        for key in ("fill", "offset", "scale", "low", "high"):
            check(len(getattr(self, key)) == len(columns), f"'{key}' does not have an entry per input")
        check(columns.keys() >= {*self.categories, *self.dates}, "'categories' or 'dates' names no input")
        check(all(self.categories.values()), "a column has no categories")
        categories = {columns[name]: values for name, values in self.categories.items()}
        dates = {columns[name]: date_format for name, date_format in self.dates.items()}
        return self.to(InputEncoder, categories=categories, dates=dates)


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

    def restore(self, first: int) -> Target:
        """`first` is the index of its first neuron among the outputs."""
        check(len(self.columns) in (1, self.width), "a target's 'columns' are wrong")
        if not self.classes:
            check(self.width == 1, "a target's 'width' is wrong")
            return self.to(Target, first=first, gives_probabilities=False)
        class_count = len(self.classes)
        widths = (1, 2) if class_count == 2 else (class_count,)  # two classes may share a neuron
        check(class_count > 1 and self.width in widths, "a target's 'width' is wrong")
        check(self.baseline in range(class_count), "a target's 'baseline' is wrong")
        return self.to(Target, first=first, date_format=None)


class StoredEncoder(Stored):
    inputs: StoredInputs
    targets: NonEmpty[StoredTarget]
    file_columns: list[str]
    link_columns: list[str]
    decimal_comma: bool = False

    def restore(self) -> Encoder:
        check(set(self.inputs.names) <= set(self.link_columns), "'link_columns' lacks an input")
        targets: list[Target] = []
        for target in self.targets:
            targets.append(target.restore(first=targets[-1].span.stop if targets else 0))
        return self.to(Encoder, inputs=self.inputs.restore(), targets=targets)


def store_encoder(encoder: Encoder) -> StoredEncoder:
    inputs = encoder.inputs
    categories = {inputs.names[column]: values for column, values in inputs.categories.items()}
    dates = {inputs.names[column]: date_format for column, date_format in inputs.dates.items()}
    stored_inputs = StoredInputs.of(inputs, categories=categories, dates=dates)
    return StoredEncoder.of(encoder, inputs=stored_inputs, targets=list(map(StoredTarget.of, encoder.targets)))
