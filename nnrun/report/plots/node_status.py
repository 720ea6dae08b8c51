"""Whether a node is called, only inherits its signal or is not called, and how the plots show each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from matplotlib.colors import to_rgba

from nnrun.report.palette import MUTED, PAPER, SPLITS
from nnrun.scoring.discoveries import MOST_CALLED_Q

NODE_COLOUR = SPLITS["test"]

Entry = Mapping[str, Any]  # an input or a node, as `explain --json` prints it


class Status(NamedTuple):
    """The styles are keywords for a Matplotlib patch. They differ in grey too."""

    legend: str
    box_style: dict[str, Any]  # behind text
    bar_style: dict[str, Any]


CALLED = Status(
    legend=f"called: q ≤ {MOST_CALLED_Q}",
    box_style={"facecolor": to_rgba(NODE_COLOUR, 0.18), "edgecolor": NODE_COLOUR, "linewidth": 2},
    bar_style={"facecolor": NODE_COLOUR, "edgecolor": NODE_COLOUR},
)
INHERITING = Status(
    legend="only has another node's signal",
    box_style={"facecolor": PAPER, "edgecolor": NODE_COLOUR, "linewidth": 1.3, "linestyle": (0, (3.5, 2))},
    bar_style={"facecolor": PAPER, "edgecolor": NODE_COLOUR, "hatch": "////"},
)
UNCALLED = Status(
    legend="not called",
    box_style={"facecolor": PAPER, "edgecolor": MUTED, "linewidth": 0.5},
    bar_style={"facecolor": PAPER, "edgecolor": MUTED},
)
STATUSES = (CALLED, INHERITING, UNCALLED)


def status_of(node: Entry) -> Status:
    if node.get("inherits") or node.get("overlaps"):
        return INHERITING
    return CALLED if is_significant(node) else UNCALLED


def is_significant(node: Entry) -> bool:
    return node.get("q") is not None and node["q"] <= MOST_CALLED_Q


def q_text(node: Entry) -> str:
    """Such as `q = 0.012`, with more digits where it would round down to the limit. Empty where there is no q."""
    q = node.get("q")
    if q is None:
        return ""
    digits = 2
    while q > MOST_CALLED_Q >= float(f"{q:.{digits}g}"):
        digits += 1
    return f"q = {q:.{digits}g}"


def label_of(entry: Entry) -> str:
    return str(entry.get("label") or entry["name"])
