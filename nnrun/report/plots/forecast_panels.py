"""Draws forecasts and the truth against time: one step ahead, and in longer runs. Below, the errors by horizon."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from nnrun.arrays import Array
from nnrun.data.cells import as_dates, as_typed, category_text, require
from nnrun.data.series.timeline import SERIES_GAP
from nnrun.report.formatting import display_text
from nnrun.report.metric_lookup import reported_split
from nnrun.report.palette import CLASS_COLOURS, MUTED
from nnrun.report.plots.axes_style import label_axes, use_log_scale_if_wide, use_named_ticks
from nnrun.report.plots.canvas import PAGE_WIDTH, Canvas
from nnrun.report.plots.series import plottable
from nnrun.results import Run
from nnrun.scoring.forecast_scores import ForecastScorer

PANEL_HEIGHT = 2.5  # inches
SHOWN_STEPS = 240  # the latest; more would blur into a band
LONGEST_NAME = 40
MODEL_COLOUR, LINEAR_COLOUR, LAST_VALUE_COLOUR, LAST_SEASON_COLOUR = CLASS_COLOURS[:4]
RIVALS = {"linear": LINEAR_COLOUR, "last_value": LAST_VALUE_COLOUR, "last_season": LAST_SEASON_COLOUR}


def forecast_plot(run: Run) -> Canvas:
    """For the first target and the last series of the reported split."""
    split = reported_split(run)
    forecast = run.metrics[split]["forecast"]
    name = forecast["horizons"][0]["target"]
    target = run.model.targets.index(name)
    entries = [entry for entry in forecast["horizons"] if entry["target"] == name]
    scorer = ForecastScorer(run.model, run.timelines[split], run.scored[split].numbers - 1)
    rows = _latest_rows(scorer)
    horizon = max(entry["steps"] for entry in entries if entry["steps"] <= SHOWN_STEPS)

    canvas = Canvas(f"{run.summary['name']}: forecasts of the {split} rows", PAGE_WIDTH, 3 * PANEL_HEIGHT)
    canvas.add_legend_entry("truth", MUTED)
    canvas.add_legend_entry("model", MODEL_COLOUR)
    given = ", given the other inputs" if forecast["known_inputs"] else ""
    titles = ("one step ahead", f"runs of up to {horizon:,} steps, each from a dot{given}")
    for panel, (steps, title) in enumerate(zip((1, horizon), titles, strict=True)):
        axes = canvas.add_panel(0, panel * PANEL_HEIGHT, PAGE_WIDTH, PANEL_HEIGHT)
        label_axes(axes, title + _series_text(scorer, rows), y_label=display_text(name, LONGEST_NAME))
        _draw_runs(axes, scorer, rows, target, steps)
    _draw_errors(canvas, entries)
    return canvas


def _latest_rows(scorer: ForecastScorer) -> Array:
    """The last rows that can start a run, in order of time, and all of one series."""
    steps = scorer.timeline.positions.steps
    rows = scorer.first_rows[np.argsort(steps[scorer.first_rows])][-SHOWN_STEPS:]
    return np.asarray(rows[steps[rows[-1]] - steps[rows] < SERIES_GAP])


def _series_text(scorer: ForecastScorer, rows: Array) -> str:
    name = scorer.timeline.lags.series
    if name is None:
        return ""
    last_row = scorer.timeline.table.take(rows[-1:])
    (value,) = as_typed(last_row, require(last_row, [name])[0]).tolist()
    return f" ({display_text(f'{name} {category_text(value)}', LONGEST_NAME)})"


def _draw_runs(axes: Axes, scorer: ForecastScorer, rows: Array, target: int, horizon: int) -> None:
    """A run starts every `horizon` steps, and after each gap."""
    positions = scorer.timeline.positions
    time = scorer.timeline.lags.time
    times = positions.times[rows] if time else rows + 1
    x_label = display_text(time.columns[0], LONGEST_NAME) if time else "row"
    if time and time.step_unit != "number":
        times = as_dates(times, "ms")
        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        # Its own label names the last tick's month, which may be that of none of the rows.
        formatter = ConciseDateFormatter(locator, show_offset=False)  # type: ignore[no-untyped-call]
        first_day, last_day = times[[0, -1]].astype("datetime64[D]")
        x_label = f"{first_day} to {last_day}" if last_day > first_day else str(first_day)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(formatter)
    axes.set_xlabel(x_label)
    stretches = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(positions.steps[rows]) > 1) + 1)
    runs = [stretch[start : start + horizon] for stretch in stretches for start in range(0, len(stretch), horizon)]
    answers = np.full((len(runs), horizon), np.nan)
    for step in scorer.run(horizon, starts=rows[[places[0] for places in runs]]):
        answers[step.runs, step.horizon - 1] = step.answers[:, target]
    for stretch in stretches:
        axes.plot(times[stretch], plottable(scorer.truth[rows[stretch], target]), color=MUTED, linewidth=1.8, alpha=0.6)
    if horizon == 1:
        lines = [(stretch, answers[stretch, 0]) for stretch in stretches]
    else:
        lines = [(places, values[: len(places)]) for places, values in zip(runs, answers, strict=True)]
    marker = "" if horizon == 1 else "o"
    for places, values in lines:
        axes.plot(
            times[places],
            plottable(values),
            color=MODEL_COLOUR,
            linewidth=1,
            marker=marker,
            markevery=[0],
            markersize=3,
        )


def _draw_errors(canvas: Canvas, entries: list[dict[str, Any]]) -> None:
    axes = canvas.add_panel(0, 2 * PANEL_HEIGHT, PAGE_WIDTH, PANEL_HEIGHT)
    label_axes(axes, "error by horizon", x_label="steps ahead", y_label="RMSE")
    rivals = {key: colour for key, colour in RIVALS.items() if key in entries[0]}
    errors = {key: plottable([entry[key] for entry in entries]) for key in (*rivals, "rmse")}
    for key, colour in rivals.items():
        canvas.add_legend_entry(key.replace("_", " "), colour, "--")
        axes.plot(errors[key], color=colour, linestyle="--", linewidth=1, marker="o", markersize=3)
    axes.plot(errors["rmse"], color=MODEL_COLOUR, linewidth=1.5, marker="o", markersize=4)
    use_named_ticks(axes.xaxis, [f"{entry['steps']:,}" for entry in entries])
    use_log_scale_if_wide(axes, np.concatenate(list(errors.values())))
