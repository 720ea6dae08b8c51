"""Draws the leading nodes, a row each, with their leading inputs on the left and their parents on the right."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path

from nnrun.errors import counted
from nnrun.report.fonts import text_and_font
from nnrun.report.formatting import display_text, number_text
from nnrun.report.palette import BUNDLE, INK, MUTED, NEGATIVE, POSITIVE
from nnrun.report.picture_formats import PictureFormat
from nnrun.report.plots.canvas import LEGEND_ROW_HEIGHT, TEXT_LEFT, Canvas, Margins, text_inches
from nnrun.report.plots.node_status import STATUSES, Entry, is_significant, label_of, q_text, status_of

MAX_NODES = 40  # about four pages
MAX_INPUTS = 5  # for each node: as tall as its box
MAX_PARENTS = 2  # for each node, the best ranked; more would not fit beside it
MAX_LABEL_LINES = 3
MAX_LABEL_LENGTH = 400  # characters, which is more than those lines hold
MAX_INPUT_LENGTH = 20  # characters
MIN_DIRECTION = 0.3  # nearer to 0, an input pushes the prediction up in some rows and down in others

# In points.
LABEL_FONT_SIZE = 8
DETAIL_FONT_SIZE = 7
THINNEST_LINK = 0.4
THICKEST_LINK = 2.6

# In inches. With short input names, the figure is as wide as a journal's page.
NODE_WIDTH = 2.95
LONE_NODE_WIDTH = 4.3  # where none has a parent
PARENT_WIDTH = 2.0
LINK_WIDTH = 0.55
MIN_WIDTH = 5.9  # that of the legend
LINE_HEIGHT = 0.135
PADDING = 0.07  # inside a box
GAP = 0.1  # between boxes
ROWS_TOP = 0.55  # under the legend's second row and the headings

# By the sign of an input's direction: its legend entry, colour and marker.
DIRECTIONS = {
    1: ("raises the prediction", POSITIVE, "^"),
    -1: ("lowers it", NEGATIVE, "v"),
    0: ("mixed", MUTED, "o"),
}
_WORD = re.compile(r"[^ _/-]{1,14}[ _/-]?|.")  # a line may break after one; gene sets' names have no spaces


@dataclass(frozen=True)
class _Box:
    node: Entry
    label_lines: list[str]
    detail_lines: list[str]

    @property
    def height(self) -> float:
        return LINE_HEIGHT * (len(self.label_lines) + len(self.detail_lines)) + 2 * PADDING


def leading_nodes_plot(
    nodes: Sequence[Entry], inputs: Sequence[Entry], count: int, title: str, format: PictureFormat = "png"
) -> bytes:
    """The first `count` of `nodes`, which come best first. The others supply the labels and scores of parents.

    A node has `name`, `label`, `level`, `inputs` (a count), `score`, `q`, `inherits` (a child's name, or None), and the
    names of its `parents` and `leading_inputs`. An input has `name`, `importance` and `direction` (-1 to 1).
    """
    ranks = {node["name"]: rank for rank, node in reversed(list(enumerate(nodes)))}
    by_name = {name: nodes[rank] for name, rank in ranks.items()}
    leaders = nodes[: min(count, MAX_NODES)]
    inputs_by_name = {entry["name"]: entry for entry in inputs}
    inputs_by_row = [
        [inputs_by_name.get(name, {"name": name}) for name in node["leading_inputs"][:MAX_INPUTS]] for node in leaders
    ]
    node_width = NODE_WIDTH if any(node["parents"] for node in leaders) else LONE_NODE_WIDTH
    boxes = [_leader_box(node, rank, by_name, node_width) for rank, node in enumerate(leaders)]
    row_heights = [max(box.height, LINE_HEIGHT * len(row)) + GAP for box, row in zip(boxes, inputs_by_row, strict=True)]
    row_ys = [ROWS_TOP + end - height / 2 for end, height in zip(accumulate(row_heights), row_heights, strict=True)]

    child_ys: dict[str, list[float]] = {}  # by parent
    for node, y in zip(leaders, row_ys, strict=True):
        for name in sorted(node["parents"], key=lambda name: ranks.get(name, len(nodes)))[:MAX_PARENTS]:
            child_ys.setdefault(name, []).append(y)
    parent_names = sorted(child_ys, key=lambda name: np.mean(child_ys[name]))
    parents = [_parent_box(by_name.get(name, {"name": name}), ranks.get(name)) for name in parent_names]
    height = ROWS_TOP + max(sum(row_heights), sum(box.height + GAP for box in parents))
    parent_ys = _spread(parents, [float(np.mean(child_ys[name])) for name in parent_names], height)

    name_widths = [text_inches(_input_name(entry), DETAIL_FONT_SIZE) for row in inputs_by_row for entry in row]
    inputs_x = TEXT_LEFT + max([text_inches("inputs", LABEL_FONT_SIZE), *name_widths]) + PADDING
    nodes_x = inputs_x + LINK_WIDTH
    parents_x = nodes_x + node_width + LINK_WIDTH
    right = parents_x + PARENT_WIDTH if parents else nodes_x + node_width
    canvas = Canvas(title, max(right + TEXT_LEFT, MIN_WIDTH), height + GAP)
    axes = _axes_in_inches(canvas, height + GAP)

    _add_legend(canvas)
    _add_heading(axes, TEXT_LEFT, "inputs")
    _add_heading(axes, nodes_x, _nodes_heading(nodes, len(leaders)))
    if parents:
        _add_heading(axes, parents_x, "parents")
    largest = max((entry.get("importance") or 0 for row in inputs_by_row for entry in row), default=0)
    for box, row, y in zip(boxes, inputs_by_row, row_ys, strict=True):
        _draw_inputs(axes, row, inputs_x, y, largest)
        _draw_box(axes, box, nodes_x, y, node_width)
    for box, y in zip(parents, parent_ys, strict=True):
        for child_y in child_ys[box.node["name"]]:
            _draw_link(axes, nodes_x + node_width, child_y, y, BUNDLE, thickness=0.9)
        _draw_box(axes, box, parents_x, y, PARENT_WIDTH)
    return canvas.render(format)


def _leader_box(node: Entry, rank: int, by_name: Mapping[str, Entry], width: float) -> _Box:
    facts = [_score_text(node), q_text(node), f"level {node['level']}", counted(node["inputs"], "input")]
    details = _wrap(", ".join(filter(None, facts)), width, DETAIL_FONT_SIZE, max_lines=2)
    if other := node.get("inherits") or node.get("overlaps"):
        other_label = label_of(by_name.get(other, {"name": other}))
        details += _wrap(f"from {other_label}", width, DETAIL_FONT_SIZE, max_lines=1)
    if len(node["parents"]) > MAX_PARENTS:
        details.append(f"{MAX_PARENTS} of its {len(node['parents']):,} parents are shown")
    return _Box(node, _wrap(f"{rank + 1}. {label_of(node)}", width, LABEL_FONT_SIZE, MAX_LABEL_LINES), details)


def _parent_box(node: Entry, rank: int | None) -> _Box:
    facts = ", ".join(filter(None, ["" if rank is None else f"rank {rank + 1:,}", q_text(node)]))
    return _Box(node, _wrap(label_of(node), PARENT_WIDTH, LABEL_FONT_SIZE, MAX_LABEL_LINES), [facts] if facts else [])


def _score_text(node: Entry) -> str:
    return "" if node.get("score") is None else f"score {number_text(node['score'], digits=3)}"


def _input_name(entry: Entry) -> str:
    return display_text(entry["name"], MAX_INPUT_LENGTH)


def _nodes_heading(nodes: Sequence[Entry], shown: int) -> str:
    heading = f"the top {shown:,} of {counted(len(nodes), 'node')}"
    return heading if any(map(is_significant, nodes)) else f"{heading}: none is called"


def _wrap(text: str, box_width: float, font_size: float, max_lines: int) -> list[str]:
    """Lines that fit in the box. If there are too many, the last keeps the end, where names often differ."""

    def fits(line: str) -> bool:
        return text_inches(line.rstrip(), font_size) <= box_width - 2 * PADDING

    lines = [""]
    for word in _WORD.findall(display_text(text, MAX_LABEL_LENGTH)):
        if not fits(lines[-1] + word):
            lines.append("")
        lines[-1] += word
    if len(lines) > max_lines:
        rest = "".join(lines[max_lines - 1 :])
        shortened = (display_text(rest, length) for length in range(len(rest), 2, -1))
        lines[max_lines - 1 :] = [next(filter(fits, shortened))]
    return [line.strip() for line in lines]


def _spread(boxes: list[_Box], wanted_ys: list[float], bottom: float) -> list[float]:
    """The boxes' middles, in order, near to those wanted: pushed down until none overlap, then up until all fit."""
    ys = []
    edge = ROWS_TOP
    for box, wanted in zip(boxes, wanted_ys, strict=True):
        reach = (box.height + GAP) / 2
        ys.append(max(wanted, edge + reach))
        edge = ys[-1] + reach
    edge = bottom
    for index in reversed(range(len(boxes))):
        reach = (boxes[index].height + GAP) / 2
        ys[index] = min(ys[index], edge - reach)
        edge = ys[index] - reach
    return ys


def _axes_in_inches(canvas: Canvas, height: float) -> Axes:
    """Invisible axes over all of the canvas below its header, in which y runs down."""
    axes = canvas.add_panel(0, 0, canvas.width, height, Margins(0, 0, 0, 0))
    axes.set(xlim=(0, canvas.width), ylim=(height, 0))
    axes.set_axis_off()
    return axes


def _add_legend(canvas: Canvas) -> None:
    for status in STATUSES:
        canvas.add_legend_box(status.legend, status.box_style)
    canvas.start_legend_row(LEGEND_ROW_HEIGHT)
    for text, colour, marker in DIRECTIONS.values():
        canvas.add_legend_entry(text, colour, marker=marker)
    canvas.add_legend_note("thicker: more important")


def _add_heading(axes: Axes, x: float, text: str) -> None:
    _add_text(axes, x, ROWS_TOP - LINE_HEIGHT / 2, text, LABEL_FONT_SIZE, MUTED)


def _add_text(axes: Axes, x: float, y: float, text: str, size: float, colour: str, align: str = "left") -> None:
    text, font = text_and_font(text, size)
    axes.text(x, y, text, color=colour, ha=align, va="center_baseline", **font)


def _line_ys(middle: float, count: int) -> list[float]:
    return [middle + LINE_HEIGHT * (line - (count - 1) / 2) for line in range(count)]


def _draw_box(axes: Axes, box: _Box, x: float, y: float, width: float) -> None:
    corner = (x, y - box.height / 2)
    style = status_of(box.node).box_style
    axes.add_artist(FancyBboxPatch(corner, width, box.height, "round,pad=0,rounding_size=0.04", zorder=2, **style))
    lines = [(line, LABEL_FONT_SIZE) for line in box.label_lines]
    lines += [(line, DETAIL_FONT_SIZE) for line in box.detail_lines]
    for (line, size), line_y in zip(lines, _line_ys(y, len(lines)), strict=True):
        _add_text(axes, x + PADDING, line_y, line, size, INK)


def _draw_inputs(axes: Axes, entries: list[Entry], x: float, node_y: float, largest_importance: float) -> None:
    for entry, y in zip(entries, _line_ys(node_y, len(entries)), strict=True):
        direction = entry.get("direction") or 0
        _, colour, marker = DIRECTIONS[int(np.sign(direction)) if abs(direction) >= MIN_DIRECTION else 0]
        fraction = (entry.get("importance") or 0) / largest_importance if largest_importance > 0 else 0
        thickness = THINNEST_LINK + (THICKEST_LINK - THINNEST_LINK) * float(np.nan_to_num(fraction))
        _draw_link(axes, x, y, (y + 2 * node_y) / 3, colour, thickness)  # they draw together, but do not merge
        axes.plot(x, y, marker=marker, markersize=6, color=colour, markeredgewidth=0)
        _add_text(axes, x - PADDING, y, _input_name(entry), DETAIL_FONT_SIZE, INK, align="right")


def _draw_link(axes: Axes, x: float, start_y: float, end_y: float, colour: str, thickness: float) -> None:
    """An S-shaped curve across the gap between two columns."""
    middle = x + LINK_WIDTH / 2
    points = [(x, start_y), (middle, start_y), (middle, end_y), (x + LINK_WIDTH, end_y)]
    path = Path(points, [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4])
    axes.add_artist(PathPatch(path, fill=False, edgecolor=colour, linewidth=thickness, alpha=0.7))
