"""Draws loss.png: the loss, correct rate and learning rate during training, one panel under another."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nnrun.arrays import Array
from nnrun.events import Recovery
from nnrun.report.palette import ALARM, INK, MUTED, SPLITS
from nnrun.report.plots.axes_style import label_axes, use_integer_ticks, use_log_scale_if_wide
from nnrun.report.plots.canvas import LEGEND_ROW_HEIGHT, PAGE_WIDTH, Canvas, Margins
from nnrun.report.plots.series import SPLIT_PREFIXES, cut_into_chunks, plottable, thinned_indexes
from nnrun.results import Curves

# The panels, by the labels of their y axes.
STEP_LOSS = "loss of each step"
LOSS = "loss"
CORRECT_RATE = "correct rate"
LEARNING_RATE = "learning rate"

# In inches. The panels share one x axis, so they need next to no margin between them.
PANEL_HEIGHTS = {STEP_LOSS: 2.6, LOSS: 2.9, CORRECT_RATE: 1.6, LEARNING_RATE: 1.3}
ONE_PASS_LOSS_HEIGHT = 1.6  # one pass has only two rows of history, and its steps tell the story
PANEL_MARGINS = Margins(left=0.9, top=0.15, right=0.35, bottom=0.08)
X_AXIS_HEIGHT = 0.45

# Fractions of an axis's range, left free so that no marker is cut by the edge.
TIME_PADDING = 0.015
CORRECT_RATE_PADDING = 0.05
LEARNING_RATE_PADDING = 0.12

MAX_HISTORY_ROWS = 50_000  # reading more takes longer than drawing
MAX_MARKED_POINTS = 30  # on a longer line, the dots would run together
LINE_ZORDER = 2  # Matplotlib's own for lines
MEAN_POINTS = 100  # on the line of the steps' mean loss
MIN_STEPS_PER_MEAN = 5  # a mean of fewer is no smoother than the steps
STEP_LOSS_FLOOR_QUANTILE = 0.02  # single rows are now and then fitted almost exactly, which would stretch the scale

HistoryRows = list[dict[str, Any]]


def loss_plot(curves: Curves, title: str) -> Canvas:
    """Time counts in steps if each step's loss was recorded, and else in epochs."""
    history = curves.history
    stride = len(history) // MAX_HISTORY_ROWS + 1
    rows = history[:-1:stride] + history[-1:]
    step_losses = plottable([] if curves.step_losses is None else curves.step_losses)
    has_steps = len(step_losses) > 0
    time_unit = "step" if has_steps else "epoch"
    times = plottable([row[time_unit] for row in rows])
    kept_time = next((row[time_unit] for row in reversed(history) if row["epoch"] == curves.kept_epoch), None)
    recovery_times = [getattr(recovery, time_unit) for recovery in curves.recoveries]
    end_time = max(1, len(step_losses), *times[-1:], *recovery_times)
    losses = _values_by_split(rows, "loss")
    correct_rates = _values_by_split(rows, "correct_rate")
    learning_rates = _values_by_split(rows, "learning_rate")

    is_shown = {STEP_LOSS: has_steps, LOSS: True, CORRECT_RATE: correct_rates, LEARNING_RATE: learning_rates}
    heights = {name: height for name, height in PANEL_HEIGHTS.items() if is_shown[name]}
    if has_steps and len(rows) <= 2:
        heights[LOSS] = ONE_PASS_LOSS_HEIGHT
    is_last_apart = curves.last_loss_is_apart and len(rows) > 2 and "train" in losses
    top = LEGEND_ROW_HEIGHT if is_last_apart else 0
    canvas = Canvas(title, PAGE_WIDTH, top + sum(heights.values()) + X_AXIS_HEIGHT)
    panels = _add_panels(canvas, top, heights, time_unit, end_time)

    for split in losses:
        canvas.add_legend_entry("train batches" if is_last_apart and split == "train" else split, SPLITS[split])
    if has_steps:
        _draw_step_losses(canvas, panels[STEP_LOSS], step_losses)
    if losses:
        use_log_scale_if_wide(panels[LOSS], np.concatenate(list(losses.values())))
    if is_last_apart:
        _draw_last_loss_apart(panels[LOSS], times, losses["train"])
    for split, values in losses.items():
        _draw_split(panels[LOSS], times, values, split)
    if correct_rates:
        _draw_correct_rates(panels[CORRECT_RATE], times, correct_rates)
    if learning_rates:
        _draw_learning_rates(panels[LEARNING_RATE], times, learning_rates["train"], recovery_times, curves.recoveries)
    for axes in panels.values():
        _mark_events(axes, kept_time, recovery_times)
    if kept_time is not None:
        canvas.add_legend_entry(f"kept: epoch {curves.kept_epoch:,}", INK, line="--")
    if recovery_times:
        canvas.add_legend_entry(f"recoveries: {len(recovery_times):,}", ALARM, line="", marker="v")
    if is_last_apart:
        canvas.start_legend_row(LEGEND_ROW_HEIGHT)
        canvas.add_legend_entry("all train rows at the end, with no dropout", SPLITS["train"], line="", marker="D")
    return canvas


def _values_by_split(rows: HistoryRows, metric: str) -> dict[str, Array]:
    """The metric in each row, by split. A split that has it only at the two ends has no curve, and is left out."""
    inner_rows = rows[1:-1] or rows
    return {
        split: plottable([row.get(prefix + metric) for row in rows])
        for split, prefix in SPLIT_PREFIXES.items()
        if any(row.get(prefix + metric) is not None for row in inner_rows)
    }


def _add_panels(
    canvas: Canvas, top: float, heights: dict[str, float], time_unit: str, end_time: float
) -> dict[str, Axes]:
    """Empty panels by name, from the top down. Only the last labels the x axis."""
    panels: dict[str, Axes] = {}
    for name, height in heights.items():
        is_last = len(panels) == len(heights) - 1
        axes = canvas.add_panel(0, top, PAGE_WIDTH, height, PANEL_MARGINS)
        axes.set_xlim(-TIME_PADDING * end_time, (1 + TIME_PADDING) * end_time)
        use_integer_ticks(axes.xaxis)
        axes.tick_params(labelbottom=is_last)
        label_axes(axes, x_label=time_unit if is_last else "", y_label=name)
        panels[name] = axes
        top += height
    return panels


def _draw_line(axes: Axes, times: Array, values: Array, colour: str, on_top: bool = False) -> None:
    drawn = thinned_indexes(values)
    is_short = np.isfinite(values).sum() <= MAX_MARKED_POINTS
    axes.plot(
        times[drawn],
        values[drawn],
        color=colour,
        linewidth=1.2,
        marker="o" if is_short else "",
        markersize=3.5,
        zorder=LINE_ZORDER + 1 if on_top else LINE_ZORDER,
    )


def _draw_split(axes: Axes, times: Array, values: Array, split: str) -> None:
    # The training curve is the smoothest, so it hides the least when it lies on top.
    _draw_line(axes, times, values, SPLITS[split], on_top=split == "train")


def _draw_last_loss_apart(axes: Axes, times: Array, losses: Array) -> None:
    """Takes it out of `losses`. Joined to the means of batches, which include dropout, it would look like a gain."""
    axes.plot(times[-1], losses[-1], "D", color=SPLITS["train"], markersize=4.5)
    losses[-1] = np.nan


def _draw_correct_rates(axes: Axes, times: Array, by_split: dict[str, Array]) -> None:
    for split, rates in by_split.items():
        is_known = np.isfinite(rates)  # the training rows' correct rate is measured only now and then
        _draw_split(axes, times[is_known], rates[is_known], split)
    axes.yaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.5g}%")
    low, high = axes.get_ylim()
    just_over_one = 1 + CORRECT_RATE_PADDING * (1 - low)
    axes.set_ylim(low, min(high, just_over_one))


def _draw_learning_rates(
    axes: Axes, times: Array, rates: Array, recovery_times: list[float], recoveries: list[Recovery]
) -> None:
    """The history holds only the rates that worked; the recoveries add those that failed."""
    _draw_line(axes, times, rates, MUTED)
    if recoveries:
        old_rates = plottable([recovery.old_rate for recovery in recoveries])
        new_rates = plottable([recovery.new_rate for recovery in recoveries])
        axes.vlines(recovery_times, new_rates, old_rates, color=ALARM, linewidth=1)
        axes.plot(recovery_times, old_rates, "_", color=ALARM, markersize=7)
        early_rates = rates[: len(rates) // 2 + 1]  # a schedule may end near 0, which would stretch the scale
        use_log_scale_if_wide(axes, np.concatenate([old_rates, new_rates, early_rates]))
    if axes.get_yscale() == "linear":
        axes.set_ylim(0, (1 + LEARNING_RATE_PADDING) * axes.get_ylim()[1])
        axes.locator_params(axis="y", nbins=3)


def _draw_step_losses(canvas: Canvas, axes: Axes, losses: Array) -> None:
    """Each step's loss, faintly; and over it, if there are enough steps, the mean of each chunk of them."""
    drawn = thinned_indexes(losses)
    axes.plot(drawn + 1, losses[drawn], color=SPLITS["train"], linewidth=0.6, alpha=0.45)
    chunks = cut_into_chunks(losses, MEAN_POINTS)
    steps_per_mean = chunks.shape[1]
    if steps_per_mean >= MIN_STEPS_PER_MEAN:
        counts = np.isfinite(chunks).sum(axis=1)
        means = np.nansum(chunks, axis=1) / np.where(counts, counts, np.nan)  # nanmean warns of an empty chunk
        middles = np.minimum((np.arange(len(chunks)) + 0.5) * steps_per_mean, len(losses))
        axes.plot(middles, means, color=INK, linewidth=1.3)
        canvas.add_legend_entry(f"mean of {steps_per_mean:,} steps", INK)
    positive = losses[losses > 0]
    if len(positive):
        use_log_scale_if_wide(axes, np.array([np.quantile(positive, STEP_LOSS_FLOOR_QUANTILE), positive.max()]))


def _mark_events(axes: Axes, kept_time: float | None, recovery_times: list[float]) -> None:
    """A dashed line where the kept weights were found, and a triangle on the top edge for each recovery."""
    if kept_time is not None:
        axes.axvline(kept_time, color=INK, linestyle="--", linewidth=0.9)
    if recovery_times:
        top_edge = [1] * len(recovery_times)
        transform = axes.get_xaxis_transform()  # x in time, and y as a fraction of the panel
        axes.plot(recovery_times, top_edge, "v", color=ALARM, markersize=5, transform=transform, clip_on=False)
