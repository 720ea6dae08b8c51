"""How to repeat a run: a command, and its config as it would stand in the project's folder."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnrun.files import relative_path


def base_folder(directory: Path) -> Path:
    """Where the paths on a run's page start: the working directory if that holds the run, and else the run's own.

    A page may be shared, so it names no folder that lies above both.
    """
    return Path.cwd() if directory.resolve().is_relative_to(Path.cwd().resolve()) else directory


@dataclass(frozen=True)
class Repetition:
    directory: Path  # the run's
    command: list[str | Path]  # empty if none can repeat it
    config: str  # with paths from the base folder

    @property
    def place(self) -> str:
        """The base folder, in words."""
        is_own = base_folder(self.directory) == self.directory
        return "this run's directory" if is_own else "the folder where this run was started"

    def command_line(self) -> str:
        """For a shell in the base folder."""
        return shlex.join(word if isinstance(word, str) else self._from_base(word) for word in self.command)

    def _from_base(self, path: Path) -> str:
        text = relative_path(path, base_folder(self.directory))
        return f"./{text}" if text.startswith("-") else text

    def to_json(self) -> dict[str, Any]:
        """For `templates/repeat.js`, with paths from the run's directory."""
        words = [
            word if isinstance(word, str) else {"path": relative_path(word, self.directory)} for word in self.command
        ]
        return {"folder": self.directory.resolve().name, "words": words}
