"""`--set KEY=VALUE` and `--vary KEY=A,B`."""

from typing import Any

from nnrun.config.mistakes import OVERRIDE, KeyPath, Mistakes, dotted
from nnrun.config.yaml_parser import Bare, parse_document
from nnrun.errors import ConfigError


def _split(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip() and value.strip()):
        raise ConfigError(f"{option} {text}: write KEY=VALUE, as in training.epochs=100.")
    return key.strip(), value.strip()


def alternatives(text: str) -> list[str]:
    """`KEY=A,[B,C]` as the overrides `KEY=A` and `KEY=[B,C]`."""
    key, values = _split(text, "--vary")
    parts, depth = [""], 0
    for character in values:
        depth += (character in "[{") - (character in "]}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [f"{key}={part.strip()}" for part in parts]


def apply_override(document: dict[str, Any], text: str, mistakes: Mistakes) -> KeyPath:
    """Change `document` in place, and return the key's path. The value `null` removes the key."""
    key, written = _split(text, "--set")
    own_mistakes = Mistakes(f"--set {text}")
    value = parse_document(written, own_mistakes)
    own_mistakes.raise_any()
    path: KeyPath = ()
    holder: Any = document
    for word in key.split("."):
        if path:
            holder = holder.setdefault(path[-1], {}) if isinstance(holder, dict) else holder[path[-1]]
        path += (_step(holder, word, f"--set {text}: {dotted(path)}"),)
    if isinstance(holder, dict) and isinstance(value, Bare) and value in ("null", "~"):
        holder.pop(path[-1], None)
    else:
        holder[path[-1]] = value
    mistakes.lines = {known: line for known, line in mistakes.lines.items() if known[: len(path)] != path}
    mistakes.lines[path] = OVERRIDE
    return path


def _step(holder: Any, word: str, place: str) -> str | int:
    if isinstance(holder, dict):
        return word
    if not isinstance(holder, list):
        raise ConfigError(f"{place} is a single value, with no '{word}' inside. Set it as a whole.")
    if not (word.isdecimal() and len(word) < 10 and 1 <= int(word) <= len(holder)):
        raise ConfigError(f"{place} has no item '{word}'. Count from 1 to {len(holder)}.")
    return int(word) - 1
