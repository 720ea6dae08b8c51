"""YAML text to plain lists, dicts and strings, with a line for every key.

Scalars stay text for the schema to convert: PyYAML would read `1e-3` as text, `010` as 8 and `NO` as false.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from nnrun import limits
from nnrun.config.mistakes import KeyPath, Mistakes
from nnrun.errors import ConfigError

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Unquoted(str):
    """A scalar that was written without quotes. `3` can be a position, while `"3"` is always a name."""


class YamlList(list[Any]):
    """A list that was written in YAML. Unlike a list from Python, it cannot be rows of data."""


@dataclass(slots=True)
class _Node:
    value: Any  # a string, a list of nodes, or a dict of (line, node)
    line: int
    size: int = 1  # with aliases expanded
    depth: int = 0


class _Composer:
    """Builds a tree of nodes from PyYAML's events. It resolves aliases and `<<`, and enforces the size limits."""

    def __init__(self, events: Iterator[Any], mistakes: Mistakes) -> None:
        self.events = events
        self.mistakes = mistakes
        self.anchors: dict[str, _Node] = {}

    def error_at(self, line: int, message: str) -> ConfigError:
        return ConfigError(f"{self.mistakes.source}, line {line}: {message}")

    def compose(self, event: Any, path: KeyPath) -> _Node:
        """The node that starts at `event`. The events of its children are consumed."""
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error_at(line, f"*{event.anchor} needs a finished &{event.anchor} above it.")
            return self.anchors[event.anchor]
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise self.error_at(line, f"the tag {event.tag} is not allowed. Write a plain value.")
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(event.value if event.style or event.tag else Unquoted(event.value), line)
        else:
            node = _Node([] if isinstance(event, yaml.SequenceStartEvent) else {}, line)
            self._check_limits(node, path)
            self._fill(node, path)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _check_limits(self, node: _Node, path: KeyPath) -> None:
        if len(path) + node.depth > limits.CONFIG_DEPTH:
            raise self.error_at(node.line, f"this nests past the limit of {limits.CONFIG_DEPTH} levels. Flatten it.")
        if node.size > limits.CONFIG_VALUES:
            raise self.error_at(
                node.line,
                f"with its aliases expanded, this passes the limit of {limits.CONFIG_VALUES:,} values. "
                "Use ranges, `repeat` or a `graph` layer.",
            )

    def _fill(self, parent: _Node, path: KeyPath) -> None:
        """Read a list's items, or a mapping's entries, up to its end."""
        merged: dict[str, tuple[int, _Node]] = {}
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            if isinstance(parent.value, list):
                child = self.compose(event, (*path, len(parent.value)))
                parent.value.append(child)
            else:
                key = self.compose(event, (*path, "?"))
                if not isinstance(key.value, str):
                    raise self.error_at(key.line, "a key must be a word. Write `key: value`.")
                child = self.compose(next(self.events), (*path, key.value))
                if key.value == "<<":
                    merged = self._entries_to_merge(child) | merged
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

    def _entries_to_merge(self, node: _Node) -> dict[str, tuple[int, _Node]]:
        """The entries that `<<: node` brings in. Of several mappings, the earlier wins."""
        mappings = node.value if isinstance(node.value, list) else [node]
        if not all(isinstance(mapping.value, dict) for mapping in mappings):
            raise self.error_at(node.line, "`<<` takes an alias of a mapping, or a list of them.")
        return {key: entry for mapping in reversed(mappings) for key, entry in mapping.value.items()}


def _to_plain_values(node: _Node, path: KeyPath, lines: dict[KeyPath, int]) -> Any:
    """A node as lists, dicts and strings, with a copy for each alias. The line of each key is added to `lines`."""
    if isinstance(node.value, list):
        for index, child in enumerate(node.value):
            if child.line != node.line:
                lines[(*path, index)] = child.line
        return YamlList(_to_plain_values(child, (*path, index), lines) for index, child in enumerate(node.value))
    if isinstance(node.value, dict):
        lines.update({(*path, key): line for key, (line, _) in node.value.items()})
        return {key: _to_plain_values(child, (*path, key), lines) for key, (_, child) in node.value.items()}
    return node.value


def _syntax_advice(lines: list[str]) -> str:
    """The parser often stumbles a line after the cause, so `lines` holds both."""
    if any("\t" in line for line in lines):
        return "Indent with spaces, not tabs"
    if any("\u00a0" in line for line in lines):
        return "Replace the no-break spaces, which come from pasting, with plain ones"
    if any(re.search(r"\w\[-\d+\]\s*[],]", line) for line in lines):
        return 'In brackets, a lag needs quotes, as in ["y[-1]"]'
    return "Check the indents, brackets and quotes up to here"


def parse_document(text: str, mistakes: Mistakes) -> Any:
    """The document's value, or None if it is empty. Its lines go to `mistakes`."""
    composer = _Composer(iter(yaml.parse(text, _LOADER)), mistakes)
    root = None
    try:
        for event in composer.events:
            if isinstance(event, yaml.NodeEvent):
                node = composer.compose(event, ())
                if root is not None and node.value != "":
                    raise composer.error_at(node.line, "a second document starts here. Remove the `---`.")
                root = node if node.value != "" else root
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = _syntax_advice(text.splitlines()[max(line - 2, 0) : line])
        raise composer.error_at(line, f"this is not valid YAML ({error.problem}). {advice}.") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise ConfigError(f"{mistakes.source}: this is not YAML text. Give a config file.") from error
    return None if root is None else _to_plain_values(root, (), mistakes.lines)
