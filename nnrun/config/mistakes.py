"""Collects a config's mistakes, so that they are reported together, each with its place."""

from dataclasses import dataclass, field

from nnrun.errors import ConfigError

KeyPath = tuple[str | int, ...]  # list positions count from 0 here, and from 1 in messages
MOST_MISTAKES = 40  # past these the search ends, since each suggestion takes time
LONGEST_KEY = 200  # characters of a key that a message shows
LONGEST_QUOTE = 60  # characters of a value that a message quotes, or seeks a suggestion for
OVERRIDE_LINE = 0  # the line of a value that came from the command line


def dotted(path: KeyPath) -> str:
    """`("layers", 0, "neurons")` as `layers.1.neurons`."""
    return ".".join(str(step + 1) if isinstance(step, int) else step for step in path)


@dataclass
class Mistakes:
    source: str  # what messages call the config: usually its file
    lines: dict[KeyPath, int] = field(default_factory=dict)  # where each key is written
    found: dict[KeyPath, tuple[int | None, str]] = field(default_factory=dict)  # each mistake's line and message
    # Values that were refused and removed. What follows from their absence is not reported again.
    removed: set[KeyPath] = field(default_factory=set)

    def add(self, path: KeyPath, message: str, line: int | None = None) -> None:
        """Record a mistake, unless its key has one already or lies in a removed value. Too many raise at once."""
        if not any(path[:depth] in self.removed for depth in range(1, len(path) + 1)):
            self.found.setdefault(path, (line or self._line(path), message))
        if len(self.found) > MOST_MISTAKES:
            self.raise_any()

    def _line(self, path: KeyPath) -> int | None:
        """The key's line or, failing that, the line of the nearest key that holds it."""
        for depth in range(len(path), -1, -1):
            if path[:depth] in self.lines:
                return self.lines[path[:depth]]
        return None

    def raise_any(self) -> None:
        """Raise one ConfigError that lists the mistakes in the order of their lines, if there are any."""
        if not self.found:
            return
        ordered = sorted(self.found.items(), key=lambda item: item[1][0] or 0)
        reports = [self._report(path, line, message) for path, (line, message) in ordered[:MOST_MISTAKES]]
        if len(ordered) > MOST_MISTAKES:
            reports.append("... and more mistakes, which will show when these are mended.")
        raise ConfigError("\n".join(reports))

    def _report(self, path: KeyPath, line: int | None, message: str) -> str:
        place = self.source
        if line is not None:
            place += ", as changed by --set" if line == OVERRIDE_LINE else f", line {line}"
        return f"{place}: {dotted(path)[:LONGEST_KEY]}: {message}" if path else f"{place}: {message}"
