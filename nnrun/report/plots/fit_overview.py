"""Draws fit.png: chooses the panels that suit the run's targets, and stacks them in bands down the figure."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from nnrun.report.confusion import readable_confusion
from nnrun.report.formatting import display_text, number_text, percent_text, score_text
from nnrun.report.metric_lookup import reported_split, target_metrics
from nnrun.report.palette import INK, MUTED, SPLITS
from nnrun.report.plots import classification_panels, regression_panels, restart_panels
from nnrun.report.plots.canvas import PAGE_WIDTH, TEXT_LEFT, Canvas, Margins
from nnrun.results import Run

# Past these, the figure is too large to read and too slow to draw.
MAX_TARGETS = 48  # of numbers, and again of classes
MAX_MATRICES = 6  # more class targets get a pair of bars each
MAX_CLASSES = 16  # in a confusion matrix

# In inches.
NOTE_HEIGHT = 0.25
NOTE_TEXT_Y = 0.1
SCORE_ROW_HEIGHT = 0.24
SCORE_MARGINS = Margins(left=2.2, top=0.4, right=0.35, bottom=0.4)  # the targets' names stand on the left
MATRIX_CELL_SIDE = 0.36  # holds a count of four digits
MIN_MATRIX_SIDE = 2.8  # as wide as its title
MIN_MATRIX_BAND_WIDTH = 5.5  # as wide as the note under it

MATRICES_PER_BAND = 2
MAX_MATRIX_NAME_LENGTH = 14  # characters, so that the title is no wider than the matrix


class _RegressionGrid(NamedTuple):
    """How the panels of numeric targets are laid out. The more targets, the smaller and plainer the panels."""

    max_targets: int
    columns: int
    panel_width: float  # inches
    panel_height: float
    has_residuals: bool = True
    max_points: int = 2_000  # of one split in one panel; more only hide one another
    max_name_length: int = 20


REGRESSION_GRIDS = (
    _RegressionGrid(max_targets=3, columns=2, panel_width=4.6, panel_height=3.5),
    _RegressionGrid(max_targets=8, columns=4, panel_width=3.4, panel_height=2.9),
    _RegressionGrid(
        max_targets=MAX_TARGETS,
        columns=6,
        panel_width=2.6,
        panel_height=2.2,
        has_residuals=False,
        max_points=500,
        max_name_length=14,
    ),
)


@dataclass(frozen=True)
class _Band:
    """A strip across the whole figure. It is drawn only once all bands have settled the figure's size."""

    min_width: float  # inches
    height: float
    draw: Callable[[Canvas, float], None]  # given the canvas and the band's top
    is_on_page: bool = True


def fit_plot(run: Run) -> Canvas:
    """Panels for the numeric targets, then for the classes, then for the restarts."""
    bands = _regression_bands(run) + _classification_bands(run)
    has_restarts = len(run.restarts) > 1
    if has_restarts:
        draw_restarts = partial(restart_panels.draw_restarts, restarts=run.restarts)
        bands.append(_Band(PAGE_WIDTH, restart_panels.HEIGHT, draw_restarts))
    width = max(band.min_width for band in bands)
    height = sum(band.height for band in bands)
    canvas = Canvas(f"{run.summary['name']}: fit", width, height)

    has_numbers = not all(run.model.encoder.output_is_class)
    if has_numbers or has_restarts:
        for split in run.scored:
            canvas.add_legend_entry(split, SPLITS[split], line="", marker="o")
    if has_numbers:
        canvas.add_legend_entry("prediction" if regression_panels.has_one_input(run.model) else "perfect fit", INK)
    top = 0.0
    for band in bands:
        with nullcontext() if band.is_on_page else canvas.only_in_files():
            band.draw(canvas, top)
        top += band.height
    return canvas


def _note_band(text: str) -> _Band:
    def draw(canvas: Canvas, top: float) -> None:
        canvas.add_text(TEXT_LEFT, top + NOTE_TEXT_Y, text, colour=MUTED)

    return _Band(0, NOTE_HEIGHT, draw)


def _targets_to_show(run: Run, indexes: list[int], score: str) -> tuple[list[int], list[_Band]]:
    """These targets' indexes; or, if they are too many, those with the lowest `score`, and a note that says so."""
    if len(indexes) <= MAX_TARGETS:
        return indexes, []
    metrics = run.metrics[reported_split(run)]
    names = run.model.targets
    worst_first = sorted(indexes, key=lambda index: target_metrics(metrics, names[index])[score] or 0)
    note = _note_band(f"The {MAX_TARGETS} worst of {len(indexes):,} targets.")
    return sorted(worst_first[:MAX_TARGETS]), [note]


def _regression_bands(run: Run) -> list[_Band]:
    """A grid with a panel of each numeric target's fit and, if there is room, one of its residuals."""
    model = run.model
    numeric = [index for index, target in enumerate(model.encoder.targets) if not target.classes]
    if not numeric:
        return []
    indexes, notes = _targets_to_show(run, numeric, "r2")
    split = reported_split(run)
    grid = next(grid for grid in REGRESSION_GRIDS if len(indexes) <= grid.max_targets)
    samples = {name: regression_panels.sample_rows(scored, grid.max_points) for name, scored in run.scored.items()}
    has_one_input = regression_panels.has_one_input(model)
    draw_fit = regression_panels.draw_prediction_curve if has_one_input else regression_panels.draw_against_truth

    panels = []
    for index in indexes:
        name = model.targets[index]
        metrics = target_metrics(run.metrics[split], name)
        r2 = "" if metrics["r2"] is None else f"R² {score_text(metrics['r2'], digits=3)}"
        panels.append((draw_fit, index, f"{display_text(name, grid.max_name_length)}   {r2}"))
        if grid.has_residuals:
            rmse = number_text(metrics["rmse"], digits=3)
            panels.append((regression_panels.draw_residuals, index, f"residuals   RMSE {rmse}"))

    def draw(canvas: Canvas, top: float) -> None:
        width = canvas.width / grid.columns
        for position, (draw_panel, index, title) in enumerate(panels):
            row, column = divmod(position, grid.columns)
            axes = canvas.add_panel(column * width, top + row * grid.panel_height, width, grid.panel_height)
            draw_panel(axes, model, index, samples, title)

    rows = math.ceil(len(panels) / grid.columns)
    explanation = f"Scores are of the {split} rows."
    if any(len(scored.truth) > grid.max_points for scored in run.scored.values()):
        explanation += f" At most {grid.max_points:,} rows of each split are drawn, picked at random."
    band = _Band(grid.columns * grid.panel_width, rows * grid.panel_height, draw)
    return [band, _note_band(explanation), *notes]


def _classification_bands(run: Run) -> list[_Band]:
    """One class target gets confusion matrices of two splits; a few get one matrix each; many get bars."""
    with_classes = [index for index, target in enumerate(run.model.encoder.targets) if target.classes]
    indexes, notes = _targets_to_show(run, with_classes, "mcc")
    names = [run.model.targets[index] for index in indexes]
    split = reported_split(run)
    if len(names) > MAX_MATRICES:
        return [_class_scores_band(run, names, split), *notes]
    wanted = [(name, split) for name in names]
    if len(names) == 1 and split != "train":
        wanted.insert(0, (names[0], "train"))
    bands = []
    for start in range(0, len(wanted), MATRICES_PER_BAND):
        bands += _confusion_bands(run, wanted[start : start + MATRICES_PER_BAND])
    return bands


def _class_scores_band(run: Run, names: list[str], split: str) -> _Band:
    metrics = [target_metrics(run.metrics[split], name) for name in names]
    height = SCORE_ROW_HEIGHT * len(names) + (SCORE_MARGINS.top + SCORE_MARGINS.bottom)

    def draw(canvas: Canvas, top: float) -> None:
        axes = canvas.add_panel(0, top, canvas.width, height, SCORE_MARGINS)
        classification_panels.draw_class_scores(axes, names, metrics, f"each class target, {split} rows")

    return _Band(PAGE_WIDTH, height, draw)


def _confusion_bands(run: Run, wanted: list[tuple[str, str]]) -> list[_Band]:
    """Confusion matrices of one size side by side, and their notes. `wanted` has a target and a split for each."""
    matrices = []
    titles = []
    for name, split in wanted:
        metrics = target_metrics(run.metrics[split], name)
        matrices.append(readable_confusion(metrics, MAX_CLASSES))
        accuracy = percent_text(metrics["accuracy"])
        titles.append(f"{display_text(name, MAX_MATRIX_NAME_LENGTH)}, {split}: {accuracy} right")
    side = max(MIN_MATRIX_SIDE, MATRIX_CELL_SIDE * max(len(matrix.classes) for matrix in matrices))
    margins = classification_panels.confusion_margins(matrices)
    width = margins.left + side + margins.right
    height = margins.top + side + margins.bottom

    def draw(canvas: Canvas, top: float) -> None:
        room = canvas.width / len(matrices)
        for position, (matrix, title) in enumerate(zip(matrices, titles, strict=True)):
            x = position * room + (room - width) / 2
            axes = canvas.add_panel(x, top, width, height, margins)
            classification_panels.draw_confusion(axes, matrix, title)

    notes = dict.fromkeys(f"Shown: {matrix.note}." for matrix in matrices if matrix.note)
    band = _Band(max(width * len(matrices), MIN_MATRIX_BAND_WIDTH), height, draw)
    return [replace(each, is_on_page=False) for each in (band, *map(_note_band, notes))]  # the page has tables
