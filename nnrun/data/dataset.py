"""Loads the rows that a config names, and cuts them into training, validation and test rows."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from nnrun.arrays import Array
from nnrun.config.loading import is_inputs_and_targets
from nnrun.config.mistakes import Mistakes
from nnrun.config.schema import DataConfig, Settings
from nnrun.data.pairing import PairingOptions
from nnrun.data.roles import Roles, assign_roles, named_columns
from nnrun.data.rows import Rows, read_rows
from nnrun.data.series.from_config import lag_training_rows, usable_rows
from nnrun.data.series.lags import Lags
from nnrun.data.series.timeline import Timeline, make_timeline
from nnrun.data.split_keys import given_times, make_splitter
from nnrun.data.splits import Salt, Splitter
from nnrun.data.table import ReadHints, Table
from nnrun.data.transposition import can_transpose
from nnrun.errors import DataError

__all__ = ["SPLITS", "Dataset", "Rows", "cut", "image_shape", "load_dataset", "pairing_options"]

SPLITS = ("train", "validation", "test")
_SALTS = {"validation": Salt.VALIDATION, "test": Salt.TEST}


@dataclass(frozen=True, eq=False)
class Dataset:
    """The training file, and the ways to cut it."""

    rows: Rows
    roles: Roles
    splitter: Splitter
    parts: dict[str, Array]  # the rows of each split that is cut from it
    files: dict[str, Rows]  # the splits that have their own files
    notes: list[str] = field(default_factory=list)
    # With lags, by split: all rows of its file. A split's `Rows.numbers` count them from 1.
    timelines: dict[str, Timeline] = field(default_factory=dict)

    @property
    def lags(self) -> Lags | None:
        return self.timelines["train"].lags if self.timelines else None

    def splits(self) -> dict[str, Rows]:
        """The rows of each split that there is, in the order of `SPLITS`."""
        found = {name: self.rows.take(rows) for name, rows in self.parts.items()} | self.files
        return {name: found[name] for name in SPLITS if name in found}

    def take(self, positions: Array) -> "Dataset":
        """With only these of its rows, in this order. Each stays in its split."""
        parts = {name: np.flatnonzero(np.isin(positions, rows)) for name, rows in self.parts.items()}
        return replace(self, rows=self.rows.take(positions), splitter=self.splitter.take(positions), parts=parts)


def load_dataset(settings: Settings, mistakes: Mistakes, hints: ReadHints | None = None) -> Dataset | None:
    """None if a mistake in the config stands in the way. `hints` are those of a model that training starts from."""
    data = settings.data
    notes: list[str] = []
    pairing = pairing_options(data)
    all_rows = read_rows(data.train, "data.train", _training_hints(data, hints or ReadHints()), pairing, notes)
    _report_unused_keys(data, all_rows.features, mistakes)
    timeline = None
    if data.lags:
        timeline, roles = lag_training_rows(data, all_rows, mistakes) or (None, None)
    else:
        roles = assign_roles(data, all_rows, mistakes)
    if roles is None:
        return None
    if timeline:
        all_rows = usable_rows(timeline, notes)
    targets = [all_rows.labels.names[column] for column in roles.targets]
    rows = all_rows.labelled(targets, notes)
    times = timeline.positions.times[rows.numbers - 1] if timeline else given_times(data, rows.features, mistakes)
    splitter = make_splitter(settings, rows, roles, notes, times)
    parts = {"train": np.arange(len(rows))}
    files = {}
    timelines = dict.fromkeys(SPLITS, timeline) if timeline else {}
    for name in ("test", "validation"):
        source = getattr(data, name)
        if isinstance(source, float):
            parts["train"], parts[name] = cut(splitter, parts["train"], source, name, rows.features.source)
        elif source is not None:
            held_out = read_rows(
                source,
                label=f"data.{name}",
                hints=_held_out_hints(data, rows, roles, timeline.lags if timeline else None),
                pairing=replace(pairing, targets=tuple(targets)),
                notes=notes,
                label_names=rows.labels.names,
            )
            if timeline:
                timelines[name] = make_timeline(held_out.features, timeline.lags, targets)
                held_out = usable_rows(timelines[name], notes)
            files[name] = held_out.labelled(targets, notes)
    return Dataset(rows, roles, splitter, parts, files, notes, timelines)


def pairing_options(data: DataConfig) -> PairingOptions:
    """Checkpoints of format 1 resume under `encoding: basic`, and their rows were paired in order."""
    return PairingOptions(id=data.id, finds_id=data.encoding != "basic", targets=tuple(data.targets or ()))


def cut(splitter: Splitter, rows: Array, fraction: float, name: str, source: str) -> tuple[Array, Array]:
    """The rows that stay, and the `fraction` of them that the split `name` holds out. `source` is for the error."""
    staying, held_out = splitter.hold_out(rows, fraction, _SALTS[name])
    if not len(staying):
        unit = "rows" if splitter.groups is None else "groups"
        raise DataError(f"{source}: `{name}: {fraction:g}` leaves no {unit} to train on. Hold out less, or add {unit}.")
    return staying, held_out


def image_shape(data: DataConfig, table: Table, columns: int, mistakes: Mistakes) -> tuple[int, ...] | None:
    """The shape of a row of `columns` inputs: the config's, or the file's if all of it is input. None for no image."""
    file_shape = table.shape if columns == len(table.names) else None
    shape = tuple(data.shape) if data.shape else file_shape
    if shape and (pixels := math.prod(shape)) != columns:
        message = f"this makes {pixels:,} values, but there are {columns:,} input columns. Make them agree."
        mistakes.add(("data", "shape"), message)
        return None
    if data.shift and not shape:
        mistakes.add(("data", "shift"), "this has no effect unless the rows are images. Add `shape`, or remove it.")
    return shape


def _report_unused_keys(data: DataConfig, features: Table, mistakes: Mistakes) -> None:
    if data.id is not None and not any(is_inputs_and_targets(getattr(data, split)) for split in SPLITS):
        message = (
            "this has no effect without `{inputs: FILE, targets: FILE}`. Remove it, or list the column in `ignore`."
        )
        mistakes.add(("data", "id"), message)
    for key, is_given in {"series": data.series is not None, "trend": data.trend}.items():
        if is_given and not data.lags and ("data", "lags") not in mistakes.removed:
            mistakes.add(("data", key), "this has no effect without `lags`. Remove it, or add them.")
    if data.lags and (data.split == "random" or data.splitting == "basic"):
        message = "with `lags`, this would train on the future of the held-out rows. Remove it."
        mistakes.add(("data", "split" if data.split == "random" else "splitting"), message)
    if data.lags and any(is_inputs_and_targets(getattr(data, split)) for split in SPLITS):
        mistakes.add(("data", "lags"), "this needs the inputs and the targets in one table. Join the two.")
    if data.transpose and not can_transpose(features.format, features.shape):
        mistakes.add(("data", "transpose"), "this has no effect on ARFF files, IDX files or images. Remove it.")


def _training_hints(data: DataConfig, start_hints: ReadHints) -> ReadHints:
    return replace(
        start_hints,
        names=(*start_hints.names, *named_columns(data)),
        categorical=tuple(data.categorical or ()),
        basic=start_hints.basic or data.encoding == "basic",
        sheet=data.sheet,
        transpose=data.transpose,
    )


def _held_out_hints(data: DataConfig, rows: Rows, roles: Roles, lags: Lags | None) -> ReadHints:
    """Another file's columns are read as the training file's were."""
    features = rows.features
    used = [(features, column) for column in roles.inputs] + [(rows.labels, column) for column in roles.targets]
    is_empty = np.isnan(np.fmin.reduce(features.cells))
    numbers = [
        column
        for column in roles.inputs
        if features.kinds[column] == "number" and column not in roles.categorical_inputs and not is_empty[column]
    ]
    dates = {table.names[column]: table.date_formats[column] for table, column in used if column in table.date_formats}
    hints = ReadHints(
        names=tuple(table.names[column] for table, column in used),
        headerless=(tuple(features.names),),
        text=frozenset(table.names[column] for table, column in used if column in table.levels),
        numbers=frozenset(features.names[column] for column in numbers),
        dates=dates,
        words=frozenset(level for table, column in used for level in table.levels.get(column, ())),
        decimal_comma=features.decimal_comma,
        trained=features.conventions.merged(rows.labels.conventions),
        basic=features.conventions.basic,
        transpose=data.transpose,
    )
    return lags.file_hints(hints) if lags else hints
