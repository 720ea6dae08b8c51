"""YAML text to plain lists, dicts and strings, with a line for every key.

Scalars stay text for the schema to convert: PyYAML would read `1e-3` as text, `010` as 8 and `NO` as false.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from nnrun import limits
from nnrun.config.mistakes import KeyPath, Mistakes
from nnrun.errors import ConfigError

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Bare(str):
    """A scalar without quotes: only such a one can be a position."""


class WrittenList(list[Any]):
    """A list from YAML: only one from Python can be rows of data."""


@dataclass(slots=True)
class _Node:
    value: Any  # a string, a list of nodes, or a dict of (line, node)
    line: int
    size: int = 1  # with aliases expanded
    depth: int = 0


class _Composer:
    def __init__(self, events: Iterator[Any], mistakes: Mistakes) -> None:
        self.events, self.mistakes = events, mistakes
        self.anchors: dict[str, _Node] = {}

    def refusal(self, line: int, message: str) -> ConfigError:
        return ConfigError(f"{self.mistakes.source}, line {line}: {message}")

    def node(self, event: Any, path: KeyPath) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refusal(line, f"*{event.anchor} needs a finished &{event.anchor} above it.")
            return self.anchors[event.anchor]
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise self.refusal(line, f"the tag {event.tag} is not allowed. Write a plain value.")
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(event.value if event.style or event.tag else Bare(event.value), line)
        else:
            node = _Node([] if isinstance(event, yaml.SequenceStartEvent) else {}, line)
            self._check_limits(node, path)
            self._fill(node, path)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _check_limits(self, node: _Node, path: KeyPath) -> None:
        if len(path) + node.depth > limits.CONFIG_DEPTH:
            raise self.refusal(node.line, f"this nests past the limit of {limits.CONFIG_DEPTH} levels. Flatten it.")
        if node.size > limits.CONFIG_VALUES:
            raise self.refusal(
                node.line,
                f"with its aliases expanded, this passes the limit of {limits.CONFIG_VALUES:,} values. "
                "Use ranges, `repeat` or a `graph` layer.",
            )

    def _fill(self, parent: _Node, path: KeyPath) -> None:
        merged: dict[str, tuple[int, _Node]] = {}
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            if isinstance(parent.value, list):
                child = self.node(event, (*path, len(parent.value)))
                parent.value.append(child)
            else:
                key = self.node(event, (*path, "?"))
                if not isinstance(key.value, str):
                    raise self.refusal(key.line, "a key must be a word. Write `key: value`.")
                child = self.node(next(self.events), (*path, key.value))
                if key.value == "<<":
                    merged = self._merged(child) | merged
                elif key.value in parent.value:
                    first = parent.value[key.value][0]
                    message = f"duplicate key: it is already on line {first}. Remove one of them."
                    self.mistakes.add((*path, key.value), message, key.line)
                else:
                    parent.value[str(key.value)] = (key.line, child)
            parent.size += child.size
            parent.depth = max(parent.depth, child.depth + 1)
            self._check_limits(parent, path)
        if merged:
            parent.value = merged | parent.value

    def _merged(self, node: _Node) -> dict[str, tuple[int, _Node]]:
        parts = node.value if isinstance(node.value, list) else [node]
        if not all(isinstance(part.value, dict) for part in parts):
            raise self.refusal(node.line, "`<<` takes an alias of a mapping, or a list of them.")
        return {key: entry for part in reversed(parts) for key, entry in part.value.items()}


def _expand(node: _Node, path: KeyPath, lines: dict[KeyPath, int]) -> Any:
    if isinstance(node.value, list):
        for index, child in enumerate(node.value):
            if child.line != node.line:
                lines[(*path, index)] = child.line
        return WrittenList(_expand(child, (*path, index), lines) for index, child in enumerate(node.value))
    if isinstance(node.value, dict):
        lines.update({(*path, key): line for key, (line, _) in node.value.items()})
        return {key: _expand(child, (*path, key), lines) for key, (_, child) in node.value.items()}
    return node.value


def _syntax_advice(lines: list[str]) -> str:
    """The parser often stumbles a line after the cause, so `lines` holds both."""
    if any("\t" in line for line in lines):
        return "Indent with spaces, not tabs"
    if any("\u00a0" in line for line in lines):
        return "Replace the no-break spaces, which come from pasting, with plain ones"
    return "Check the indents, brackets and quotes up to here"


def parse_document(text: str, mistakes: Mistakes) -> Any:
    """The document's value, or None if it is empty. Its lines go to `mistakes`."""
    composer = _Composer(iter(yaml.parse(text, _LOADER)), mistakes)
    root = None
    try:
        for event in composer.events:
            if isinstance(event, yaml.NodeEvent):
                node = composer.node(event, ())
                if root is not None and node.value != "":
                    raise composer.refusal(node.line, "a second document starts here. Remove the `---`.")
                root = node if node.value != "" else root
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = _syntax_advice(text.splitlines()[max(line - 2, 0) : line])
        raise composer.refusal(line, f"this is not valid YAML ({error.problem}). {advice}.") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise ConfigError(f"{mistakes.source}: this is not YAML text. Give a config file.") from error
    return None if root is None else _expand(root, (), mistakes.lines)
