"""Changes to a config from the command line: `--set KEY=VALUE` and `--vary KEY=A,B`."""

from typing import Any

from nnrun.config.mistakes import OVERRIDE_LINE, KeyPath, Mistakes, dotted
from nnrun.config.yaml_parser import Unquoted, parse_document
from nnrun.errors import ConfigError

MOST_INDEX_DIGITS = 9  # `int` refuses a very long text, and no list is so long


def _split(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip() and value.strip()):
        raise ConfigError(f"{option} {text}: write KEY=VALUE, as in training.epochs=100.")
    return key.strip(), value.strip()


def alternatives(text: str) -> list[str]:
    """`KEY=A,[B,C]` as the overrides `KEY=A` and `KEY=[B,C]`."""
    key, values = _split(text, "--vary")
    parts = [""]
    depth = 0  # a comma inside brackets belongs to its value
    for character in values:
        if character in "[{":
            depth += 1
        elif character in "]}":
            depth -= 1
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [f"{key}={part.strip()}" for part in parts]


def apply_override(document: dict[str, Any], text: str, mistakes: Mistakes) -> KeyPath:
    """Change `document` in place, and return the key's path. The value `null` removes the key."""
    key, written = _split(text, "--set")
    value_mistakes = Mistakes(f"--set {text}")
    value = parse_document(written, value_mistakes)
    value_mistakes.raise_any()
    path: KeyPath = ()
    container: Any = document
    for word in key.split("."):
        if path:
            container = container.setdefault(path[-1], {}) if isinstance(container, dict) else container[path[-1]]
        path += (_key_or_index(container, word, f"--set {text}: {dotted(path)}"),)
    if isinstance(container, dict) and isinstance(value, Unquoted) and value in ("null", "~"):
        container.pop(path[-1], None)
    else:
        container[path[-1]] = value
    mistakes.lines = {known: line for known, line in mistakes.lines.items() if known[: len(path)] != path}
    mistakes.lines[path] = OVERRIDE_LINE
    return path


def _key_or_index(container: Any, word: str, place: str) -> str | int:
    """One word of a dotted key, as a key of the mapping `container` or as a 0-based index into the list."""
    if isinstance(container, dict):
        return word
    if not isinstance(container, list):
        raise ConfigError(f"{place} is a single value, with no '{word}' inside. Set it as a whole.")
    if not (word.isdecimal() and len(word) <= MOST_INDEX_DIGITS and 1 <= int(word) <= len(container)):
        raise ConfigError(f"{place} has no item '{word}'. Count from 1 to {len(container)}.")
    return int(word) - 1
