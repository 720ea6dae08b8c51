"""`nnrun explain`: prints and draws what a model's inputs and named nodes do."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from nnrun.cli.options import AsJson, ModelPath
from nnrun.cli.terminal import say, show, show_json, show_table

if TYPE_CHECKING:
    from nnrun.explaining.explanation import Explanation

CHART_FILE, CURVES_FILE = "importance.png", "curves.png"
BAR_WIDTH = 24  # characters; the table then fits an 80-column terminal
FIGURE_NODES = 8  # more do not fit a page with their inputs and parents
MOST_CURVES = 12

Entries = list[dict[str, Any]]


def explain(
    model_path: ModelPath,
    data: Annotated[Path, Argument(metavar="DATA", help="The rows to explain; they need no targets.")],
    as_json: AsJson = False,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="How many of each to show. Default: 20, and fewer in pictures.")
    ] = None,
    level: Annotated[int | None, Option(metavar="N", help="Only the nodes of this level.")] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the whole ranking as CSV.")] = None,
    rows: Annotated[Path | None, Option(metavar="FILE", help="Write each row's signed attributions as CSV.")] = None,
    curves: Annotated[
        bool, Option("--curves", help="Draw how the prediction follows each leading input, in place of the bars.")
    ] = False,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help=f"The bars or curves, as PNG, SVG or PDF. Default: the run's {CHART_FILE} or {CURVES_FILE}.",
        ),
    ] = None,
    figure: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw the leading nodes with their inputs and parents, as PNG, SVG or PDF."),
    ] = None,
) -> None:
    """Rank the input columns by importance, and test which named nodes matter."""
    from nnrun.analysis.explained_rows import explain_rows
    from nnrun.errors import ConfigError
    from nnrun.explaining.explanation import CURVES
    from nnrun.network.names import named_neurons
    from nnrun.report import picture_formats
    from nnrun.storage import model_file

    chart_format = picture_formats.picture_format(out) if out else "png"
    figure_format = picture_formats.picture_format(figure) if figure else "png"
    outputs = [path.resolve() for path in (csv, rows, out, figure) if path]
    if len(set(outputs)) < len(outputs):
        raise ConfigError("Two options name the same file. Give each a file of its own.")
    file = model_file.model_path(model_path)
    model = model_file.load(file)
    if figure and not named_neurons(model.topology):
        raise ConfigError("--figure draws named nodes, and this model has none. Leave it out.")
    explanation = explain_rows(model, data, file.parent)
    nodes = explanation.nodes(level)
    responses = explanation.curves(min(top or CURVES, MOST_CURVES)) if curves else None

    if as_json:
        show_json(explanation.to_json(level, responses))
    else:
        _show_rankings(explanation.inputs, nodes, top or 20)
    say(*explanation.notes())
    files = _Files(file, data)
    if csv:
        files.write(csv, [_ranking_csv(explanation.inputs, nodes)])
    if rows:
        files.write(rows, _rows_csv(explanation))
    if figure:
        from nnrun.report.plots import leading_nodes_plot

        others = [node for node in explanation.nodes() if level not in (None, node["level"])]  # they may be parents
        count = min(top or FIGURE_NODES, len(nodes))
        files.write(figure, [leading_nodes_plot(nodes + others, explanation.inputs, count, model.name, figure_format)])
    if chart := out or files.beside_model(CURVES_FILE if curves else CHART_FILE):
        from nnrun.report.plots import importance_plot, response_plot

        if responses:
            picture = response_plot(responses, model.name, chart_format)
        else:
            picture = importance_plot(explanation.inputs, nodes, model.name, chart_format)
        files.write(chart, [picture], is_optional=out is None)


def _show_rankings(inputs: Entries, nodes: Entries, top: int) -> None:
    from nnrun.explaining.ranking import verdict

    largest = inputs[0]["importance"]
    _show_top(
        ["input", "importance", "std", "direction", ""],
        [
            [entry["name"], entry["importance"], entry["std"], _rounded(entry["direction"]), _bar(entry, largest)]
            for entry in inputs
        ],
        top,
    )
    if not nodes or (len(nodes) == 1 and nodes[0]["inputs"] == len(inputs)):  # it has nothing to stand out from
        return
    labels = {node["name"]: node["label"] for node in nodes}
    rows = []
    for node in nodes:
        numbers = [
            node["level"],
            node["inputs"],
            _rounded(node["score"]),
            float(f"{node['q']:.2g}"),
            node["importance"],
        ]
        rows.append([node["label"], *numbers, verdict(node, labels)])
    show("")
    _show_top(["node", "level", "inputs", "score", "q", "importance", ""], rows, top)


def _show_top(header: list[str], rows: list[list[Any]], top: int) -> None:
    show_table(header, rows[:top])
    if len(rows) > top:
        show(f"... and {len(rows) - top:,} more; --top, --csv or --json shows them.")


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 2) + 0.0  # the sum makes -0 into 0


def _bar(entry: dict[str, Any], largest: float) -> str:
    fraction = entry["importance"] / largest if largest else 0
    return "#" * round(BAR_WIDTH * fraction) if fraction > 0 else ""  # not for NaN, which an overflowing network gives


def _ranking_csv(inputs: Entries, nodes: Entries) -> bytes:
    """The nodes, then the inputs. Each leaves the other's columns empty."""
    from nnrun.data.writer import csv_bytes

    entries = [{"kind": "node"} | node for node in nodes] + [{"kind": "input"} | entry for entry in inputs]
    columns: dict[str, Any] = {}
    for key in dict.fromkeys(key for entry in (entries[0], entries[-1]) for key in entry):
        values = [entry.get(key) for entry in entries]
        columns[key] = ["; ".join(value) if isinstance(value, list) else value for value in values]
    return csv_bytes(columns)


def _rows_csv(explanation: "Explanation") -> Iterator[bytes]:
    from nnrun.data.writer import csv_bytes

    for index, columns in enumerate(explanation.row_attributions()):
        yield csv_bytes(columns, header=index == 0)


class _Files:
    """Writes the command's files, never over the model or the data."""

    def __init__(self, model: Path, data: Path) -> None:
        self.model = model
        self.data = data

    def beside_model(self, name: str) -> Path | None:
        from nnrun.runs.directory import is_run_file

        if is_run_file(self.model):
            return self.model.with_name(name)
        say("The model is in no run directory, so no chart was written. Name a file for it with --out.")
        return None

    def write(self, path: Path, pieces: Iterable[bytes], is_optional: bool = False) -> None:
        from nnrun.errors import OutputError
        from nnrun.runs.output_guard import output_file

        try:
            with output_file(path, [self.model, self.data]) as stream:
                stream.writelines(pieces)
        except OutputError as error:
            if not is_optional:
                raise
            say(str(error))  # a read-only run can still be explained
        else:
            say(f"Wrote {path}")
