"""Which of a table's columns are inputs, targets, weights and groups."""

from dataclasses import dataclass

from nnrun.config.mistakes import Mistakes
from nnrun.config.references import Choices
from nnrun.config.schema import DataConfig
from nnrun.config.value_parsers import Reference
from nnrun.data.table import Table

_ROLE_KEYS = ("targets", "inputs", "ignore", "categorical", "log", "weight", "split", "shape")


@dataclass(frozen=True)
class Roles:
    """Column indexes. Targets index the table of targets, which may be the table of inputs."""

    inputs: list[int]
    inputs_listed: bool
    targets: list[int]
    categorical_inputs: frozenset[int]
    categorical_targets: frozenset[int]
    log_inputs: frozenset[int]
    log_targets: frozenset[int]
    weight: int | None
    balanced: bool
    group: int | None


def _group_references(data: DataConfig) -> list[Reference]:
    return [data.split["group"]] if isinstance(data.split, dict) else []


def _weight_references(data: DataConfig) -> list[Reference]:
    return [] if data.weight is None or data.weight == "balanced" else [data.weight]


def named_columns(data: DataConfig) -> tuple[str, ...]:
    """The names that the config expects in the header."""
    lists = (data.targets, data.inputs, data.ignore, data.categorical, data.log)
    references = [each for own in (*lists, _group_references(data), _weight_references(data)) for each in own or ()]
    return tuple(name for name in references if isinstance(name, str))


class _Picker:
    """Finds a table's columns for the keys of `data`, and notes those that it cannot find."""

    def __init__(self, table: Table, mistakes: Mistakes) -> None:
        self.choices, self.mistakes = Choices.of_columns(table.names, table.source), mistakes

    def __call__(self, key: str, references: list[Reference] | None) -> list[int]:
        def complain(index: int, message: str) -> None:
            self.mistakes.add(("data", key, index) if len(references or ()) > 1 else ("data", key), message)

        return list(self.choices.pick(references or [], complain).tolist())


def assign_roles(data: DataConfig, features: Table, labels: Table, mistakes: Mistakes) -> Roles | None:
    """None if a mistake leaves them in doubt."""
    separate, mistakes_before = labels is not features, len(mistakes.found)
    pick = _Picker(features, mistakes)
    pick_label = _Picker(labels, mistakes) if separate else pick
    targets = pick_label("targets", data.targets) if data.targets else _default_targets(labels, separate, mistakes)
    weight, group = pick("weight", _weight_references(data)), pick("split", _group_references(data))
    inputs = _inputs(data, features, pick, set() if separate else set(targets), {*weight, *group})
    categorical_inputs, categorical_targets = _pick_in_both("categorical", data.categorical, pick, pick_label)
    log_inputs, log_targets = _pick_in_both("log", data.log, pick, pick_label)
    _check_logs(features, log_inputs & set(inputs), categorical_inputs, mistakes)
    _check_logs(labels, log_targets & set(targets), categorical_targets, mistakes)
    a_key_is_lost = any(path[:2] == ("data", key) for path in mistakes.removed for key in _ROLE_KEYS)
    if len(mistakes.found) > mistakes_before or not targets or a_key_is_lost:
        return None
    return Roles(
        inputs=inputs,
        inputs_listed=bool(data.inputs),
        targets=targets,
        categorical_inputs=categorical_inputs,
        categorical_targets=categorical_targets,
        log_inputs=log_inputs,
        log_targets=log_targets,
        weight=weight[0] if weight else None,
        balanced=data.weight == "balanced",
        group=group[0] if group else None,
    )


def _pick_in_both(
    key: str, references: list[Reference] | None, pick: _Picker, pick_label: _Picker
) -> tuple[frozenset[int], frozenset[int]]:
    """For a key that lists inputs and targets alike: its columns in the table of each."""
    if pick_label is pick:
        columns = frozenset(pick(key, references))
        return columns, columns
    of_labels = [name for name in references or () if pick_label.choices.named(str(name))]
    of_features = [name for name in references or () if name not in of_labels]
    return frozenset(pick(key, of_features)), frozenset(pick_label(key, of_labels))


def _check_logs(table: Table, logs: frozenset[int], categorical: frozenset[int], mistakes: Mistakes) -> None:
    for column in sorted(logs - table.faults.keys()):
        if column in categorical or table.kinds[column] != "number":
            mistakes.add(("data", "log"), f"'{table.names[column]}' does not hold numbers. Take it out of this list.")


def _default_targets(labels: Table, separate: bool, mistakes: Mistakes) -> list[int]:
    if separate:
        return list(range(len(labels.names)))
    if labels.format == "arff":
        return [len(labels.names) - 1]
    mistakes.add(("data", "targets"), f"say which column to predict, as in `targets: [{labels.names[-1]}]`.")
    return []


def _inputs(data: DataConfig, table: Table, pick: _Picker, targets: set[int], reserved: set[int]) -> list[int]:
    """`reserved` columns, those of weights and groups, are inputs only where the config lists them."""
    ignored, listed = set(pick("ignore", data.ignore)), pick("inputs", data.inputs)
    for key, clash, words in (
        ("inputs", targets.intersection(listed), "is a target too, which would give the answer away"),
        ("ignore", ignored & {*targets, *listed}, "is also listed as an input or a target"),
    ):
        if clash:
            pick.mistakes.add(("data", key), f"'{table.names[min(clash)]}' {words}. Remove it from one of the lists.")
    taken = targets | ignored | reserved
    inputs = listed or [column for column in range(len(table.names)) if column not in taken]
    if not inputs:
        pick.mistakes.add(("data", "train"), f"{table.source} has no column left for an input. Check its separator.")
    return inputs
