"""What `nnrun.compare` and `nnrun.explain` return: a list and a dict that show themselves as short tables."""

from collections.abc import Sequence
from typing import Any

from nnrun.notebook.tables import ShownTable

Entry = dict[str, Any]


class _ShownAsTables:
    def _tables(self) -> list[ShownTable]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


class RankedCandidates(_ShownAsTables, list[Entry]):
    """The entries of `compare --json`. `metric` is the one that ranks them."""

    def __init__(self, entries: Sequence[Entry], metric: str) -> None:
        super().__init__(entries)
        self.metric = metric

    def _tables(self) -> list[ShownTable]:
        rows = []
        for entry in self:
            score = entry["metrics"].get(self.metric, {})
            verdict = "failed" if "failure" in entry else entry["verdict"]
            rows.append([entry["name"], score.get("mean"), score.get("std"), entry["parameters"], verdict])
        return [ShownTable(["candidate", self.metric, "std", "parameters", "verdict"], rows)]


class RankedParts(_ShownAsTables, dict[str, Any]):
    """The content of `explain --json`."""

    def _tables(self) -> list[ShownTable]:
        from nnrun.explaining.ranking import verdict  # SciPy is slow to import

        inputs = [[entry["name"], entry["importance"], entry["std"]] for entry in self.get("inputs", ())]
        nodes = [
            [node["label"], node["inputs"], node["score"], node["q"], verdict(node, labels={})]
            for node in self.get("nodes", ())
        ]
        tables = [ShownTable(["input", "importance", "std"], inputs)]
        return [*tables, ShownTable(["node", "inputs", "score", "q", "verdict"], nodes)] if nodes else tables
