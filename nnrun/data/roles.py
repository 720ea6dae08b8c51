"""Which of a table's columns are inputs, targets, weights and groups."""

from dataclasses import dataclass

from nnrun.config.mistakes import Mistakes
from nnrun.config.references import Choices
from nnrun.config.schema import DataConfig
from nnrun.config.value_parsers import Reference
from nnrun.data.rows import Rows
from nnrun.data.table import Table

# If one of these was refused, the roles would not be those that the user meant.
_ROLE_KEYS = (
    "targets",
    "inputs",
    "ignore",
    "id",
    "transpose",
    "categorical",
    "log",
    "weight",
    "split",
    "shape",
    "lags",
)


@dataclass(frozen=True)
class Roles:
    """Column indexes. Targets index the table of targets, which may be the table of inputs."""

    inputs: list[int]
    inputs_listed: bool  # in the config, and not taken by default
    # The columns that `links` counts: the inputs and, like any other id that is left out, the id that pairs the rows.
    link_columns: list[int]
    targets: list[int]
    categorical_inputs: frozenset[int]
    categorical_targets: frozenset[int]
    log_inputs: frozenset[int]
    log_targets: frozenset[int]
    monotonic: dict[int, int]  # by input: 1 for increasing, and -1 for decreasing
    weight: int | None
    balanced: bool  # `weight: balanced`
    group: int | None


class ColumnPicker:
    """Finds a table's columns for the keys of `data`, and reports those that it cannot find."""

    def __init__(self, table: Table, mistakes: Mistakes) -> None:
        self.choices = Choices.of_columns(table.names, table.source)
        self.mistakes = mistakes

    def pick(self, key: str, references: list[Reference] | None) -> list[int]:
        references = references or []

        def complain(index: int, message: str) -> None:
            self.mistakes.add(("data", key, index) if len(references) > 1 else ("data", key), message)

        return list(self.choices.pick(references, complain).tolist())


def named_columns(data: DataConfig) -> tuple[str, ...]:
    """The names that the config expects in the header."""
    lists = [data.targets, data.inputs, data.ignore, data.categorical, data.log]
    lists += [_group_references(data), _weight_references(data), [] if data.id is None else [data.id]]
    lists += [data.time, [] if data.series is None else [data.series]]
    lists.append([name for name in data.lags or () if not name.isdecimal()])
    return tuple(name for references in lists for name in references or () if isinstance(name, str))


def assign_roles(data: DataConfig, rows: Rows, mistakes: Mistakes) -> Roles | None:
    """None if a mistake leaves them in doubt."""
    mistakes_before = len(mistakes.found)
    is_one_table = rows.labels is rows.features
    features = ColumnPicker(rows.features, mistakes)
    labels = features if is_one_table else ColumnPicker(rows.labels, mistakes)

    targets = labels.pick("targets", data.targets) if data.targets else _default_targets(rows, mistakes)
    weight = features.pick("weight", _weight_references(data))
    group = features.pick("split", _group_references(data))
    link_columns = _input_columns(
        data, rows.features, features, set(targets if is_one_table else ()), {*weight, *group}
    )
    inputs = link_columns if data.inputs else [column for column in link_columns if column != rows.feature_id]
    if not inputs:
        remedy = "For an autoencoder, list the targets as `inputs` too" if len(targets) > 1 else "Check its separator"
        message = f"{rows.features.source} has no column left for an input. {remedy}."
        mistakes.add(("data", "train"), message)
    categorical_inputs, categorical_targets = _pick_in_both("categorical", data.categorical, features, labels)
    log_inputs, log_targets = _pick_in_both("log", data.log, features, labels)
    _check_logs(rows.features, log_inputs & set(inputs), categorical_inputs, mistakes)
    _check_logs(rows.labels, log_targets & set(targets), categorical_targets, mistakes)
    monotonic = _monotonic_inputs(data, features, rows.features, set(inputs) - categorical_inputs)

    is_a_key_refused = any(path[:2] == ("data", key) for path in mistakes.removed for key in _ROLE_KEYS)
    if len(mistakes.found) > mistakes_before or not targets or is_a_key_refused:
        return None
    return Roles(
        inputs=inputs,
        inputs_listed=bool(data.inputs),
        link_columns=inputs if data.shape else link_columns,  # an image's links count its pixels
        targets=targets,
        categorical_inputs=categorical_inputs,
        categorical_targets=categorical_targets,
        log_inputs=log_inputs,
        log_targets=log_targets,
        monotonic=monotonic,
        weight=weight[0] if weight else None,
        balanced=data.weight == "balanced",
        group=group[0] if group else None,
    )


def _group_references(data: DataConfig) -> list[Reference]:
    return [data.split["group"]] if isinstance(data.split, dict) else []


def _weight_references(data: DataConfig) -> list[Reference]:
    return [] if data.weight is None or data.weight == "balanced" else [data.weight]


def _pick_in_both(
    key: str, references: list[Reference] | None, features: ColumnPicker, labels: ColumnPicker
) -> tuple[frozenset[int], frozenset[int]]:
    """For a key that lists inputs and targets alike: its columns in the table of each."""
    if labels is features:
        columns = frozenset(features.pick(key, references))
        return columns, columns
    of_labels = [name for name in references or () if labels.choices.named(str(name))]
    of_features = [name for name in references or () if name not in of_labels]
    return frozenset(features.pick(key, of_features)), frozenset(labels.pick(key, of_labels))


def _check_logs(table: Table, logs: frozenset[int], categorical: frozenset[int], mistakes: Mistakes) -> None:
    for column in sorted(logs - table.faults.keys()):
        if column in categorical or table.kinds[column] != "number":
            mistakes.add(("data", "log"), f"'{table.names[column]}' does not hold numbers. Take it out of this list.")


def _monotonic_inputs(data: DataConfig, picker: ColumnPicker, table: Table, inputs: set[int]) -> dict[int, int]:
    trends: dict[int, int] = {}
    for name, word in (data.monotonic or {}).items():
        is_position = name.isdecimal() and not picker.choices.named(name)
        for column in picker.pick("monotonic", [int(name) if is_position else name]):
            if column not in inputs or (table.kinds[column] == "text" and column not in table.faults):
                picker.mistakes.add(("data", "monotonic", name), not_monotonic_message(table.names[column]))
            trend = 1 if word == "increasing" else -1
            if trends.setdefault(column, trend) != trend:
                picker.mistakes.add(("data", "monotonic", name), f"'{table.names[column]}' has both trends. Keep one.")
    return trends


def not_monotonic_message(name: str) -> str:
    return f"'{name}' is not an input of numbers or dates. Take it out."


def _default_targets(rows: Rows, mistakes: Mistakes) -> list[int]:
    """All of a table of targets but its ids, or the last attribute of an ARFF file."""
    labels = rows.labels
    if labels is not rows.features:
        targets = [column for column in range(len(labels.names)) if column != rows.label_id]
        if not targets:
            mistakes.add(("data", "train"), f"{labels.source} holds only the ids. Add a column to predict.")
        return targets
    if labels.format == "arff":
        return [len(labels.names) - 1]
    mistakes.add(("data", "targets"), f"say which column to predict, as in `targets: [{labels.names[-1]}]`.")
    return []


def _input_columns(
    data: DataConfig, table: Table, picker: ColumnPicker, targets: set[int], reserved: set[int]
) -> list[int]:
    """`reserved` columns, those of weights and groups, are inputs only where the config lists them."""
    ignored = set(picker.pick("ignore", data.ignore))
    listed = picker.pick("inputs", data.inputs)

    def report_clash(key: str, columns: set[int], problem: str) -> None:
        if columns:
            message = f"'{table.names[min(columns)]}' {problem}. Remove it from one of the lists."
            picker.mistakes.add(("data", key), message)

    is_autoencoder = len(targets) > 1 and targets == set(listed)
    if not is_autoencoder:
        report_clash("inputs", targets.intersection(listed), "is a target too, which would give the answer away")
    report_clash("ignore", ignored & {*targets, *listed}, "is also listed as an input or a target")
    taken = targets | ignored | reserved
    return listed or [column for column in range(len(table.names)) if column not in taken]
