"""Writes the directory of `compare --out`: the results, each fold's scores, the loss curves and the best config."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nnrun.analysis.compare.comparison import Candidate
from nnrun.analysis.compare.scores import CandidateScore
from nnrun.data.writer import csv_bytes
from nnrun.errors import OutputError
from nnrun.files import json_text, write_file
from nnrun.runs.directory import require_free
from nnrun.runs.resolved_config import resolved_config, write_python_data

RESULTS_FILE = "results.json"
FOLDS_FILE = "folds.csv"
CURVES_FILE = "loss.png"
BEST_CONFIG_FILE = "best.yaml"


def make_directory(directory: Path) -> None:
    """Before training, so that a place that cannot be used costs no work."""
    require_free(directory)
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{directory}: cannot be made: {error.strerror}. Choose another place with --out.") from error


def save_comparison(
    directory: Path, entries: list[dict[str, Any]], ranking: Sequence[CandidateScore], best: Candidate | None
) -> None:
    """`entries` are as `--json` prints them. `best` is the config to keep, unless all of them failed."""
    from nnrun.report.plots.comparison_curves import comparison_plot  # Matplotlib is slow to import

    require_free(directory)  # files may have come during training
    write_file(directory / RESULTS_FILE, json_text(entries))
    write_file(directory / FOLDS_FILE, _fold_table(entries))
    if best:
        settings = best.loaded.settings
        text, python_data = resolved_config(settings, settings.training, directory)
        write_python_data(directory, python_data)
        write_file(directory / BEST_CONFIG_FILE, text)
    trained = [score for score in ranking if not score.failure]
    histories = {score.name: [fold.history for fold in score.folds if fold.history] for score in trained}
    write_file(directory / CURVES_FILE, comparison_plot(histories, "Loss during training, with a line for each fold"))


def _fold_table(entries: list[dict[str, Any]]) -> bytes:
    """CSV with a row for each candidate and fold."""
    rows = [
        {"name": entry["name"], "fold": number, **metrics}
        for entry in entries
        for number, metrics in enumerate(entry["folds"], 1)
    ]
    columns = dict.fromkeys(key for row in rows for key in row)
    return csv_bytes({column: [row.get(column) for row in rows] for column in columns})
