"""Collects a config's mistakes, so that they are reported together, each with its place."""

from dataclasses import dataclass, field

from nnrun.errors import ConfigError

KeyPath = tuple[str | int, ...]  # list positions count from 0 here, and from 1 in messages
MOST_SHOWN = 40  # past these the search ends, since each suggestion takes time
LONGEST_KEY = 200
OVERRIDE = 0  # the line of a value that came from the command line


def dotted(path: KeyPath) -> str:
    return ".".join(str(step + 1) if isinstance(step, int) else step for step in path)


@dataclass
class Mistakes:
    source: str
    lines: dict[KeyPath, int] = field(default_factory=dict)
    found: dict[KeyPath, tuple[int | None, str]] = field(default_factory=dict)
    # Values that were refused and removed. What follows from their absence is not reported again.
    removed: set[KeyPath] = field(default_factory=set)

    def add(self, path: KeyPath, message: str, line: int | None = None) -> None:
        if not any(path[:depth] in self.removed for depth in range(1, len(path) + 1)):
            self.found.setdefault(path, (line or self._line(path), message))
        if len(self.found) > MOST_SHOWN:
            self.raise_any()

    def _line(self, path: KeyPath) -> int | None:
        known = (path[:depth] for depth in range(len(path), -1, -1) if path[:depth] in self.lines)
        return next((self.lines[prefix] for prefix in known), None)

    def raise_any(self) -> None:
        if not self.found:
            return
        ordered = sorted(self.found.items(), key=lambda item: item[1][0] or 0)
        reports = [self._report(path, line, message) for path, (line, message) in ordered[:MOST_SHOWN]]
        if len(ordered) > MOST_SHOWN:
            reports.append("... and more mistakes, which will show when these are mended.")
        raise ConfigError("\n".join(reports))

    def _report(self, path: KeyPath, line: int | None, message: str) -> str:
        place = self.source
        if line is not None:
            place += ", as changed by --set" if line == OVERRIDE else f", line {line}"
        return f"{place}: {dotted(path)[:LONGEST_KEY]}: {message}" if path else f"{place}: {message}"
