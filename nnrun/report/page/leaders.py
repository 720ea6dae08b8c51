"""The inputs and nodes that a run's model leans on most, as plain data."""

from typing import Any, NamedTuple

from nnrun.explaining.responses import ResponseCurves


class Leaders(NamedTuple):
    """The entries are those of `explain --json`, best first."""

    inputs: list[dict[str, Any]]
    nodes: list[dict[str, Any]]
    curves: ResponseCurves
    notes: list[str]
