"""Draws probabilities.png: ROC, precision-recall and reliability plots of the class targets, on held-out rows."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nnrun.arrays import Array
from nnrun.data.targets import Target
from nnrun.report.class_curves import ranking_curves, reliability
from nnrun.report.fonts import text_and_font
from nnrun.report.formatting import display_text, number_text, score_text
from nnrun.report.metric_lookup import reported_split, target_metrics
from nnrun.report.palette import CLASS_COLOURS, INK, MUTED
from nnrun.report.plots.axes_style import FONT_SIZE, label_axes
from nnrun.report.plots.canvas import TEXT_LEFT, Canvas, text_inches
from nnrun.results import Run
from nnrun.scoring.class_metrics import as_probabilities, average_precision
from nnrun.scoring.metrics import Metrics, ScoredRows

MAX_TARGETS = 4  # each gets a band of three panels
MAX_NAME_LENGTH = 14  # characters, so that a band's heading fits on a line
LIMITS = (-0.02, 1.02)  # so that a curve along an edge shows
RELIABILITY_MARGIN = 1.05

# In inches.
PANEL_WIDTH = 3.7
PANEL_HEIGHT = 3.5
HEADING_HEIGHT = 0.25
HEADING_GAP = 0.15  # between its words


class _ClassRows(NamedTuple):
    """One class against the rest, with a score and a side for each row."""

    name: str
    scores: Array
    positive: Array


def probabilities_plot(run: Run) -> Canvas:
    """The run must have a class target."""
    split = reported_split(run)
    scored = run.scored[split]
    targets = run.model.encoder.targets
    indexes = [index for index, target in enumerate(targets) if target.classes]
    title = f"{run.summary['name']}: probabilities on the {split} rows"
    if len(indexes) > MAX_TARGETS:
        title += f", of the first {MAX_TARGETS} class targets"
    band_height = HEADING_HEIGHT + PANEL_HEIGHT
    canvas = Canvas(title, 3 * PANEL_WIDTH, band_height * len(indexes[:MAX_TARGETS]))
    canvas.add_legend_entry("chance; under reliability, perfect", MUTED, line="--")
    canvas.add_legend_entry("the model's decision, of two classes", INK, line="", marker="o")
    canvas.add_legend_entry("95% interval", CLASS_COLOURS[0], line="", marker="|")
    for band, index in enumerate(indexes[:MAX_TARGETS]):
        metrics = target_metrics(run.metrics[split], targets[index].name)
        _draw_band(canvas, band * band_height, targets[index], scored, scored.truth[:, index], metrics)
    return canvas


def _draw_band(canvas: Canvas, top: float, target: Target, scored: ScoredRows, truth: Array, metrics: Metrics) -> None:
    scores = target.scores(scored.outputs)
    is_binary = len(target.classes) == 2
    classes = [
        _ClassRows(name, scores[:, index], truth == index)
        for index, name in enumerate(target.class_names)
        if 0 < np.sum(truth == index) < len(truth) and (index == 1 or not is_binary)
    ]
    shown = classes
    remark = "against the rest" if classes else "has no curves: these rows lack the classes to compare"
    if len(classes) > len(CLASS_COLOURS):
        shown = sorted(classes, key=lambda rows: average_precision(rows.scores, rows.positive) or 0)
        shown = shown[: len(CLASS_COLOURS)]
        remark += f" (the worst of {len(classes):,})"
    _draw_heading(canvas, top, target, shown, remark)

    roc, precision_recall, calibration = (
        canvas.add_panel(column * PANEL_WIDTH, top + HEADING_HEIGHT, PANEL_WIDTH, PANEL_HEIGHT) for column in range(3)
    )
    _draw_rankings(roc, precision_recall, shown)
    if is_binary and shown:
        _mark_decision(roc, precision_recall, target.decide(scored.outputs) == 1, shown[0].positive)
    label_axes(roc, _titled("ROC", "AUC", metrics["auc"]), "false positive rate", "true positive rate")
    title = _titled("precision-recall", "AP", metrics["average_precision"])
    label_axes(precision_recall, title, "recall", "precision")
    _draw_reliability(calibration, as_probabilities(scores, target.gives_probabilities), truth, metrics["log_loss"])


def _titled(title: str, metric: str, value: float | None) -> str:
    return title if value is None else f"{title}   {metric} {score_text(value, digits=3)}"


def _draw_heading(canvas: Canvas, top: float, target: Target, shown: list[_ClassRows], remark: str) -> None:
    """The target's name, then each class's in the colour of its curves."""
    words = [(f"{display_text(target.name, MAX_NAME_LENGTH)}:", INK)]
    words += zip((display_text(rows.name, MAX_NAME_LENGTH) for rows in shown), CLASS_COLOURS, strict=False)
    x = TEXT_LEFT
    for text, colour in [*words, (remark, MUTED)]:
        canvas.add_text(x, top + HEADING_HEIGHT / 2, text, colour=colour)
        drawn, _ = text_and_font(text, FONT_SIZE)  # longer, where a letter has no font and is escaped
        x += text_inches(drawn, FONT_SIZE) + HEADING_GAP


def _draw_rankings(roc: Axes, precision_recall: Axes, shown: list[_ClassRows]) -> None:
    _draw_guide(roc, [0, 1])
    if len(shown) == 1:
        _draw_guide(precision_recall, [shown[0].positive.mean()] * 2)
    for rows, colour in zip(shown, CLASS_COLOURS, strict=False):
        curves = ranking_curves(rows.scores, rows.positive)
        recall = np.append(0, curves.recall)
        precision = np.append(curves.precision[0], curves.precision)
        roc.plot(np.append(0, curves.false_positive_rate), recall, color=colour)
        precision_recall.plot(recall, precision, color=colour, drawstyle="steps-pre")
    for axes in (roc, precision_recall):
        axes.set(xlim=LIMITS, ylim=LIMITS)


def _draw_guide(axes: Axes, heights: list[float]) -> None:
    axes.plot([0, 1], heights, color=MUTED, linestyle="--", linewidth=1)


def _mark_decision(roc: Axes, precision_recall: Axes, called: Array, positive: Array) -> None:
    recall = called[positive].mean()
    roc.plot(called[~positive].mean(), recall, "o", color=INK, markersize=5)
    if called.any():
        precision_recall.plot(recall, positive[called].mean(), "o", color=INK, markersize=5)


def _draw_reliability(axes: Axes, probabilities: Array, truth: Array, log_loss: float | None) -> None:
    """Of the later class where there are two, and else of each row's likeliest class."""
    if probabilities.shape[1] == 2:
        bins = reliability(probabilities[:, 1], truth == 1)
        labels = ("predicted probability", "observed fraction")
    else:
        bins = reliability(probabilities.max(axis=1), truth == probabilities.argmax(axis=1))
        labels = ("probability of the likeliest class", "fraction that is right")
    _draw_guide(axes, [0, 1])
    axes.vlines(bins.predicted, bins.low, bins.high, color=CLASS_COLOURS[0], linewidth=1)
    axes.plot(bins.predicted, bins.observed, color=CLASS_COLOURS[0], marker="s", markersize=3.5)
    reach = min(RELIABILITY_MARGIN * max(bins.predicted.max(), bins.high.max()), 1)
    limits = np.multiply(LIMITS, reach)
    axes.set(xlim=limits, ylim=limits)
    title = "reliability" if log_loss is None else f"reliability   log loss {number_text(log_loss, digits=3)}"
    label_axes(axes, title, *labels)
