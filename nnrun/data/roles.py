"""Which of a table's columns are inputs, targets, weights and groups."""

from dataclasses import dataclass
from typing import Any

from nnrun.config.mistakes import Mistakes
from nnrun.config.references import Choices
from nnrun.config.schema import Data
from nnrun.data.table import Table


@dataclass(frozen=True)
class Roles:
    """Column indexes. Targets index the table of targets, which may be the table of inputs."""

    inputs: list[int]
    inputs_listed: bool
    targets: list[int]
    categorical_inputs: frozenset[int]
    categorical_targets: frozenset[int]
    weight: int | None
    balanced: bool
    group: int | None


def named_columns(data: Data) -> tuple[str, ...]:
    """The names that the config expects in the header."""
    group = data.split["group"] if isinstance(data.split, dict) else None
    lists: list[Any] = [data.targets, data.inputs, data.ignore, data.categorical, [group]]
    lists.append([data.weight] if data.weight != "balanced" else [])
    return tuple(name for names in lists for name in names or () if isinstance(name, str))


def assign_roles(data: Data, features: Table, labels: Table, mistakes: Mistakes) -> Roles | None:
    """None if a mistake leaves them in doubt."""
    separate = labels is not features
    before = len(mistakes.found)
    columns = Choices.of_columns(features.names, features.source)
    target_columns = Choices.of_columns(labels.names, labels.source) if separate else columns

    def pick(key: str, references: Any, choices: Choices = columns) -> list[int]:
        def complain(index: int, message: str) -> None:
            mistakes.add(("data", key, index) if many else ("data", key), message)

        many = isinstance(references, list) and len(references) > 1
        references = references if isinstance(references, list) else [] if references is None else [references]
        return list(choices.pick(references, complain).tolist())

    targets = pick("targets", data.targets, target_columns)
    if not data.targets and (separate or labels.format == "arff"):
        targets = list(range(len(labels.names)))[0 if separate else -1 :]
    elif not data.targets:
        mistakes.add(("data", "targets"), f"say which column to predict, as in `targets: [{labels.names[-1]}]`.")
    balanced = data.weight == "balanced"
    weight = pick("weight", None if balanced else data.weight)
    group = pick("split", data.split["group"] if isinstance(data.split, dict) else None)
    ignored, listed = pick("ignore", data.ignore), pick("inputs", data.inputs)
    own = [name for name in data.categorical or () if separate and target_columns.named(str(name))]
    categorical = pick("categorical", [name for name in data.categorical or () if name not in own])
    taken = set() if separate else set(targets)
    for key, clash, words in (
        ("inputs", taken.intersection(listed), "is a target too, which would give the answer away"),
        ("ignore", set(ignored) & (taken | set(listed)), "is also listed as an input or a target"),
    ):
        if clash:
            mistakes.add(("data", key), f"'{features.names[min(clash)]}' {words}. Remove it from one of the lists.")
    taken |= {*ignored, *weight, *group}
    inputs = listed or [column for column in range(len(features.names)) if column not in taken]
    if not inputs:
        mistakes.add(("data", "train"), f"{features.source} has no column left for an input. Check its separator.")
    if (
        len(mistakes.found) > before
        or not targets
        or any(path[0] == "data" for path in mistakes.removed if path[1:] and path[1] in _ROLE_KEYS)
    ):
        return None
    categorical_targets = pick("categorical", own, target_columns) if separate else categorical
    return Roles(
        inputs, bool(listed), targets, frozenset(categorical), frozenset(categorical_targets),
        next(iter(weight), None), balanced, next(iter(group), None),
    )  # fmt: skip


_ROLE_KEYS = ("targets", "inputs", "ignore", "categorical", "weight", "split", "shape")
