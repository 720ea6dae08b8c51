"""`nnrun explain`: prints and draws the importance of a model's inputs and named nodes."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nnrun.cli.options import AsJson, ModelPath
from nnrun.cli.terminal import say, show, show_json, show_table

CHART_FILE = "importance.png"
BAR_WIDTH = 24  # characters; the table then fits an 80-column terminal


def explain(
    model_path: ModelPath,
    data: Annotated[Path, Argument(metavar="DATA", help="The rows to explain; they need no targets.")],
    as_json: AsJson = False,
    top: Annotated[int, Option(min=1, metavar="N", help="How many of each to show.")] = 20,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help=f"The bar chart, as PNG. Default: {CHART_FILE} in the run directory."),
    ] = None,
) -> None:
    """Rank the input columns and the named nodes by importance."""
    from nnrun.analysis import explanation
    from nnrun.storage import model_file

    file = model_file.model_path(model_path)
    model = model_file.load(file)
    raw = model.encoder.raw(model.table(data))
    ranking = explanation.explain(model, raw)
    if as_json:
        show_json(ranking)
    else:
        _show_ranking("input", ranking["inputs"], ["importance", "std"], top)
        if ranking["nodes"]:
            show("")
            _show_ranking("node", ranking["nodes"], ["level", "importance", "std"], top)
    if (used := explanation.rows_explained(model, len(raw))) < len(raw):
        say(f"Used a random {used:,} of the {len(raw):,} rows.")
    if len(model.members) == 1:
        say("One network gives no spread. Train with `restarts` and `keep` to get one.")
    _write_chart(ranking, model.name, out, file, data)


def _show_ranking(noun: str, entries: list[dict[str, Any]], keys: list[str], top: int) -> None:
    largest = entries[0]["importance"]
    rows = (
        [entry.get("label", entry["name"]), *(entry[key] for key in keys), _bar(entry["importance"], largest)]
        for entry in entries[:top]
    )
    show_table([noun, *keys, ""], rows)
    if len(entries) > top:
        show(f"... and {len(entries) - top:,} more; --top or --json shows them.")


def _bar(value: float, largest: float) -> str:
    fraction = value / largest if largest else 0
    return "#" * round(BAR_WIDTH * fraction) if fraction > 0 else ""  # not for NaN, which an overflowing network gives


def _write_chart(ranking: dict[str, Any], title: str, out: Path | None, model: Path, data: Path) -> None:
    """Write the bar chart to `out`, or else beside the file `model` if that is in a run directory."""
    from nnrun.errors import OutputError
    from nnrun.files import write_file
    from nnrun.runs.directory import is_run_file
    from nnrun.runs.output_guard import output_file

    if not (out or is_run_file(model)):
        say("The model is in no run directory, so no chart was written. Name a file for it with --out.")
        return
    from nnrun.report.plots import importance_plot

    chart = importance_plot(ranking["inputs"], ranking["nodes"], title)
    if out:
        with output_file(out, [model, data]) as stream:
            stream.write(chart)
    else:
        out = model.with_name(CHART_FILE)
        try:
            write_file(out, chart)
        except OutputError as error:  # a read-only run can still be explained
            say(str(error))
            return
    say(f"Wrote {out}")
