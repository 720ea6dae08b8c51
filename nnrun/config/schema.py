"""Every key of a config, with its type, range, default and meaning. None stands for a key that is left out."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from nnrun import limits
from nnrun.config import value_parsers as v
from nnrun.config.value_parsers import Reference
from nnrun.formulas.aggregates import AGGREGATES
from nnrun.formulas.losses import LOSS_OPTIONS
from nnrun.formulas.optimizers import OPTIMIZERS
from nnrun.formulas.transfers import TRANSFERS

MOST_SHIFT = 10_000  # pixels: far more than any useful shift
MOST_BATCH_ROWS = 2**30  # fits a 32-bit integer

_NEURON_COUNT = v.whole(1, limits.NEURONS)
_FILES = v.keyed("`{inputs: FILE, targets: FILE}`", inputs=v.FILE | v.ROWS, targets=v.FILE | v.ROWS) | v.FILE
_LISTED_VALUES = v.list_of(v.number() | v.list_of(v.number(), "a row of numbers"), "a list with a row per neuron")
_RANDOM_VALUES = v.keyed("`{normal: STD}`", normal=v.NOT_NEGATIVE) | v.keyed(
    "`{uniform: [LOW, HIGH]}`", uniform=v.list_of(v.number(), "`[LOW, HIGH]`", [2])
)
_START_VALUES = _RANDOM_VALUES | v.number() | _LISTED_VALUES

Count = Annotated[int | None, *v.whole(1)]
Neurons = Annotated[int | None, *_NEURON_COUNT]
Name = Annotated[str | None, *v.TEXT]
File = Annotated[str, *v.FILE]
Column = Annotated[Reference, *v.REFERENCE]
References = Annotated[list[Reference] | None, *v.REFERENCES]
HeldOut = Annotated[Any, *(v.word("none") | v.RATE | _FILES | v.ROWS)]
Size = Annotated[int | list[int], *(_NEURON_COUNT | v.list_of(_NEURON_COUNT, "`[HEIGHT, WIDTH]`", [2]))]
Aggregate = Annotated[str, *v.choice(*AGGREGATES)]


def key(description: str, default: Any = None, **options: Any) -> Any:
    """An optional key. The description goes to the JSON Schema and the manual."""
    return Field(default, description=description, **options)


def required(description: str, **options: Any) -> Any:
    return Field(description=description, **options)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    def given(self) -> set[str]:
        """The keys that the config writes, as it spells them."""
        return {type(self).model_fields[name].alias or name for name in self.model_fields_set}


class DataConfig(Section):
    """Paths are relative to the config file."""

    train: Annotated[Any, *(_FILES | v.ROWS)] = required("The training rows.")
    validation: HeldOut = key(
        "Rows that steer stopping and rank restarts: a file, or a fraction of what `test` leaves."
    )
    test: HeldOut = key("Rows that are only reported: a file, or a fraction of `train`.")
    split: Annotated[
        Any, *(v.keyed("`{group: COLUMN}`", group=v.REFERENCE) | v.choice("auto", "random", "ordered"))
    ] = key(
        "How fractions and folds are cut. `random` is stratified for classes; `ordered` holds out the latest rows; "
        "a group's rows stay together. `auto` is `ordered` where the rows run in time, else `random`.",
        "auto",
    )
    splitting: Annotated[str, *v.choice("auto", "basic")] = key(
        "`basic` gives the cuts and folds of version 0.1.0, which ignore times and the copies of a row.", "auto"
    )
    targets: References = key("What to predict. Required, but for ARFF (the last attribute) and a `targets` file.")
    inputs: References = key("The input columns, in link order. Default: all others but weight and group columns.")
    ignore: References = key("Columns to leave out.")
    id: Annotated[Reference | None, *v.REFERENCE] = key(
        "The column that pairs the rows of the `inputs` and `targets` files. Default: one of unique values that both "
        "have; with none, they are paired in order."
    )
    transpose: Annotated[bool | None, *v.FLAG] = key(
        "Whether the samples are columns. Default: they are where the header holds the ids of the `targets` file."
    )
    time: References = key(
        "The date or number that orders the rows; or its columns, as `[year, month, day, hour]`. "
        "Default, with `lags`: the rows are in order, a step apart."
    )
    lags: Annotated[dict[str, list[int]] | None, *v.by_column(v.LAGS, "`{COLUMN: [1-3, 24]}`")] = key(
        "Earlier values of inputs and targets, as inputs named `COLUMN[-1]`. Lag 0 is an input's present value. "
        "A column listed here brings only its listed lags."
    )
    series: Annotated[Reference | None, *v.REFERENCE] = key(
        "The column that tells several series apart. No lag crosses from one to another."
    )
    trend: Annotated[bool, *v.FLAG] = key(
        "With `lags`: whether the time itself is an input, so that forecasts carry on a steady rise or fall.", False
    )
    sheet: Name = key("The sheet of an Excel workbook. Default: the only one with a table, or with the named columns.")
    categorical: References = key("Number columns to treat as categories.")
    weight: Annotated[Reference | None, *v.REFERENCE] = key(
        "A column of row weights, or `balanced` to make each class count the same."
    )
    balance: Annotated[str, *v.choice("decision", "loss")] = key(
        "What `weight: balanced` changes: the choice of a class, or the loss, which skews the probabilities.",
        "decision",
    )
    scale: Annotated[str | None, *v.choice("standard", "minmax", "unit", "none")] = key(
        "Scaling of inputs and targets: to mean 0 and deviation 1 (the default), to -1..1, to 0..1 (the default "
        "for images), or not at all."
    )
    missing: Annotated[str | float, *(v.number() | v.choice("mean", "median", "min"))] = key(
        "What fills a missing number.", "mean"
    )
    bins: Annotated[int | None, *v.whole(2, 1000)] = key(
        "Also codes each number column as up to this many ramps between its quantiles, to follow sharp turns."
    )
    log: References = key("Inputs and targets to model as logarithms. Predictions and metrics keep the file's units.")
    monotonic: Annotated[
        dict[str, str] | None, *v.by_column(v.choice("increasing", "decreasing"), "`{COLUMN: increasing}`")
    ] = key("Inputs that the prediction, or the later class's probability, must never move against.")
    wild: Annotated[str, *v.choice("missing", "keep")] = key(
        "What becomes of typos and sentinels such as -999: they count as missing, or are kept as they are.", "missing"
    )
    encoding: Annotated[str, *v.choice("auto", "basic")] = key(
        "`basic` only fills, scales and makes one-hot codes: it has no flags for gaps, no cycles of dates, "
        "no look-ups, no wild values and no floor.",
        "auto",
    )
    shape: Annotated[
        list[int] | None, *v.list_of(_NEURON_COUNT, "`[HEIGHT, WIDTH]` or `[HEIGHT, WIDTH, CHANNELS]`", [2, 3])
    ] = key("The shape of a table's rows, where they are images.")
    shift: Annotated[int, *v.whole(0, MOST_SHIFT)] = key("Move training images at random by up to this many pixels.", 0)


class GroupConfig(Section):
    """Neurons that read the same links."""

    name: Name = key("For `links`, `from`, `add`, pictures and messages.")
    neurons: Neurons = key("How many. The output layer may leave it out, and takes it from the targets.")
    transfer: Annotated[str | None, *v.choice(*TRANSFERS, "auto")] = key(
        "Required on hidden groups, where `auto` is `silu`, or `relu` under `data.monotonic`. "
        "The output defaults to `linear` for numbers, `softmax` for classes and "
        "`sigmoid` for a class on one neuron."
    )
    slope: Annotated[float | None, *v.number("a number from -1000 to 1000", minimum=-1000, maximum=1000)] = key(
        "`leaky_relu`: fixed, default 0.01. `prelu`: where the learnt slope starts, default 0.25."
    )
    links: References = key(
        "What each neuron reads of the source: 1-based numbers, ranges such as `7-14`, input column names and "
        "group names. Default: all."
    )
    source: Annotated[list[str] | None, *v.one_or_more(v.TEXT, "a name or a list of names")] = key(
        "The source: `input`, an earlier layer's name, or a list laid end to end. Default: the layer before.",
        alias="from",
    )
    aggregate: Aggregate = key("How the weighted inputs combine. The bias is added after.", "sum")
    weights: Annotated[Any, *(v.word("auto", "xavier", "he") | _START_VALUES)] = key(
        "Start values. `auto` suits the transfer function and the number of links.", "auto"
    )
    bias: Annotated[Any, *(v.word("auto", "xavier", "he", "none") | _START_VALUES)] = key(
        "Start values, or `none` for no bias.", "auto"
    )
    share: Name = key("Groups with the same `share` name use one set of weights and biases.")
    frozen: Annotated[bool, *v.FLAG] = key("Training leaves these parameters as they are.", False)


class ConvConfig(Section):
    """A convolution: two-dimensional on an image, else one-dimensional."""

    filters: Annotated[int, *_NEURON_COUNT] = required("The channels that it makes.")
    size: Size = required("The window.")
    stride: Annotated[int, *_NEURON_COUNT] = key("The step between windows.", 1)
    padding: Annotated[str, *v.choice("same", "valid")] = key(
        "`same` pads with zeros, the odd one at the end; `valid` keeps windows inside.", "same"
    )


class PoolConfig(Section):
    """Pooling, channel by channel, with no parameters."""

    size: Annotated[int, *_NEURON_COUNT] = required("The window.")
    stride: Neurons = key("The step between windows. Default: `size`.")
    aggregate: Aggregate = key("How a window's values combine.", "max")


class EdgeFile(Section):
    """A table with an edge in each row, or a GMT file of sets."""

    file: File = required("The table.")
    source: Column = key("The column of names that feed.", 1, alias="from")
    to: Column = key("The column of names that are fed.", 2)


class LabelFile(Section):
    """A table of readable names for nodes."""

    file: File = required("The table.")
    id: Column = key("The column of node names.", 1)
    name: Column = key("The column of readable names.", 2)


class GraphConfig(Section):
    """Wiring by name. The nodes that feed no other are the layer's outputs."""

    edges: list[EdgeFile] = required("Edges from input columns to nodes, and from nodes to nodes.", min_length=1)
    neurons: Annotated[int, *_NEURON_COUNT] = key("Neurons per node.", 1)
    labels: LabelFile | None = key("Readable names for the nodes.")


class LayerConfig(GroupConfig):
    """One group, or one of `groups`, `conv`, `pool`, `layers` and `graph`."""

    groups: list[GroupConfig] | None = key("Groups side by side.", min_length=1)
    conv: ConvConfig | None = key("A convolution; `transfer` stands beside it.")
    pool: PoolConfig | None = key("Pooling.")
    layers: list["LayerConfig"] | None = key(
        "A network nested as one layer; inside, `input` is what it reads.", min_length=1
    )
    repeat: Annotated[int, *v.whole(1, limits.GROUPS)] = key("How often `layers` is stacked.", 1)
    graph: GraphConfig | None = key("A named graph; `transfer` stands beside it.")
    dropout: Annotated[float, *v.RATE] = key("The share of its neurons that each training row silences.", 0.0)
    add: Name = key("An earlier layer of the same size, or `input`, added before the transfer function.")

    @property
    def form(self) -> str:
        """Which of `LAYER_FORMS` is given, or `group` for a single group."""
        return next((form for form in LAYER_FORMS if getattr(self, form) is not None), "group")


LAYER_FORMS = ("groups", "conv", "pool", "layers", "graph")


class StopConfig(Section):
    """The first rule that is met ends training. They read the validation rows, else the training rows."""

    correct_rate: Annotated[float | None, *v.number("a fraction above 0, up to 1", exclusiveMinimum=0, maximum=1)] = (
        key("This share of the rows is correct.")
    )
    loss: Annotated[float | None, *v.NOT_NEGATIVE] = key("The loss is at most this.")
    seconds: Annotated[float | None, *v.POSITIVE] = key("Training has taken this long, over all restarts.")
    patience: Count = key("The loss has not improved for this many epochs.")
    improvement: Annotated[float, *v.RATE] = key("The fall, as a fraction, that `patience` counts.", 0.002)


class TrainingConfig(Section):
    """What is left out is chosen from the data and the network, and printed."""

    optimizer: Annotated[str, *v.choice("auto", *OPTIMIZERS)] = key("`lm` is Levenberg-Marquardt.", "auto")
    loss: Annotated[str, *v.choice("auto", *LOSS_OPTIONS)] = key(
        "`auto` is `cross_entropy` for classes under `softmax` or `sigmoid`, else `squared`: half the sum of "
        "squared errors. Every loss is a mean over rows.",
        "auto",
    )
    learning_rate: Annotated[float | None, *v.POSITIVE] = key("The step size.")
    momentum: Annotated[float, *v.RATE] = key("SGD: `v = momentum * v + gradient; w -= learning_rate * v`.", 0.0)
    schedule: Annotated[str | None, *v.choice("constant", "linear", "cosine")] = key(
        "How the rate falls to 0 over `epochs`. Default: `constant` where `learning_rate` is given."
    )
    batch: Annotated[int | str | None, *(v.word("all") | v.whole(1, MOST_BATCH_ROWS))] = key("Rows a step.")
    sampling: Annotated[str, *v.choice("shuffle", "random", "ordered")] = key(
        "How batches are drawn. `random` draws with replacement.", "shuffle"
    )
    epochs: Annotated[int | None, *v.whole(0)] = key("Passes over the rows; for `lbfgs` and `lm`, iterations.")
    batches_per_epoch: Count = key("Makes an epoch this many steps. Sampling goes on across epochs.")
    recoveries: Annotated[int, *v.whole(0)] = key("How often a blown-up run may cut its rate and retry.", 15)
    record: Annotated[str, *v.choice("epoch", "step")] = key("`step` also writes steps.csv.", "epoch")
    l2: Annotated[float | str | None, *(v.word("auto") | v.NOT_NEGATIVE)] = key(
        "Adds `l2 / 2 * sum(weights ** 2)`, biases left out. Default: 0 where `optimizer` is given. "
        "`auto` tunes it, and lets the data set it for each node of a graph."
    )
    tolerance: Annotated[float | None, *v.NOT_NEGATIVE] = key(
        "A row of numbers is correct when half its summed squared error, in the file's units, is at most this."
    )
    stop: StopConfig = Field(default_factory=lambda: StopConfig(), description="When to end before `epochs`.")
    restarts: Annotated[int | None, *v.whole(1, limits.RESTARTS)] = key("Train from this many random starts.")
    keep: Count = key("The model averages this many of the best restarts. Default: 1 where `restarts` is given.")
    folds: Annotated[int | None, *v.whole(2, 100)] = key(
        "In place of `restarts`: each network holds one of this many folds of the training rows out. They choose the "
        "penalty and the networks to keep, and give the model its intervals."
    )
    start_from: Annotated[str | None, *v.FILE] = key(
        "A model with the same wiring, whose parameters and encoder training starts from."
    )
    precision: Annotated[str, *v.choice("auto", "single", "double")] = key(
        "`auto` is double for `lbfgs` and `lm`, else single.", "auto"
    )


class Settings(Section):
    """An nnrun config."""

    name: Name = key("Names the run directory. Default: the file's stem.")
    seed: Annotated[int, *v.whole(0)] = key("On one machine, the same config gives the same model.", 0)
    data: DataConfig = required("The rows and columns.")
    layers: list[LayerConfig] = required("From the first hidden layer to the output layer.", min_length=1)
    training: TrainingConfig = Field(default_factory=lambda: TrainingConfig(), description="How to train.")


class LayersOnly(Section):
    layers: list[LayerConfig] = required("As in a config.", min_length=1)


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a config, which `nnrun schema` prints."""

    def without_null(node: Any) -> Any:
        """A key is left out, never null."""
        if isinstance(node, list):
            return [without_null(item) for item in node if item != {"type": "null"}]
        if isinstance(node, dict):
            return {name: without_null(item) for name, item in node.items() if item is not None}
        return node

    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **without_null(Settings.model_json_schema()),
    }
