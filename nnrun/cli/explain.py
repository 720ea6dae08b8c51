"""`nnrun explain`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nnrun.cli.options import AsJson, ModelPath
from nnrun.cli.terminal import say, show, show_json, show_table

CHART_FILE = "importance.png"
BAR_WIDTH = 24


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
    from nnrun.analysis import importance
    from nnrun.errors import OutputError
    from nnrun.files import write_file
    from nnrun.report.plots import importance_plot
    from nnrun.storage import model_file
    from nnrun.storage.directory import is_run_file
    from nnrun.storage.outputs import output_file

    file = model_file.model_path(model_path)
    model = model_file.load(file)
    ranking = importance.explain(model, model.encoder.raw(model.table(data)))
    if as_json:
        show_json(ranking)
    else:
        _show_ranking("input", ranking["inputs"], top)
        _show_ranking("node", ranking["nodes"], top)
    say(*["One network gives no spread. Train with `restarts` and `keep` to get one."] * (len(model.members) == 1))
    if out:
        with output_file(out, [file, data]) as stream:
            stream.write(importance_plot(ranking["inputs"], ranking["nodes"], model.name))
        say(f"Wrote {out}")
    elif is_run_file(file):
        try:
            write_file(file.with_name(CHART_FILE), importance_plot(ranking["inputs"], ranking["nodes"], model.name))
            say(f"Wrote {file.with_name(CHART_FILE)}")
        except OutputError as error:
            say(str(error))


def _show_ranking(noun: str, entries: list[dict[str, Any]], top: int) -> None:
    if entries:
        largest, levels = entries[0]["importance"] or 1, ["level"] * (noun == "node")
        rows = (
            [
                own.get("label", own["name"]), *(own[key] for key in (*levels, "importance", "std")),
                "#" * round(BAR_WIDTH * own["importance"] / largest) if largest < float("inf") else "",
            ]
            for own in entries[:top]
        )  # fmt: skip
        show(*[""] * bool(levels))
        show_table([noun, *levels, "importance", "std", ""], rows)
        show(*[f"... and {len(entries) - top:,} more; --top or --json shows them."] * (len(entries) > top))
