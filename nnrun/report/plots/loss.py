"""loss.png: how training went."""

import numpy as np
from matplotlib.axes import Axes

from nnrun.arrays import Array
from nnrun.events import Recovery
from nnrun.report.palette import ALARM, INK, MUTED, SPLITS
from nnrun.report.plots.sheet import Sheet, count_along, drawable, name_panel, scale_to_suit
from nnrun.results import Curves

WIDTH = 8.5
STRETCHES = 800  # about one to a pixel
MOST_ROWS = 50_000  # of history; reading more takes longer than drawing
PREFIXES = {"train": "", "validation": "validation_", "test": "test_"}
HEIGHTS = {"loss of each step": 2.6, "loss": 2.9, "correct rate": 1.6, "learning rate": 1.3}
Series = dict[str, Array]  # by split


def loss_plot(curves: Curves, title: str) -> bytes:
    history = curves.history
    rows = history[: -1 : len(history) // MOST_ROWS + 1] + history[-1:]
    by_step = curves.step_losses is not None and len(curves.step_losses) > 0
    clock = "step" if by_step else "epoch"
    times = drawable([row[clock] for row in rows])
    panels = {
        name: series
        for name in ("loss", "correct rate", "learning rate")
        if (series := _series(rows, name.replace(" ", "_"))) or name == "loss"
    }
    # One pass has only two rows of history, and its steps tell the story.
    heights = {name: HEIGHTS[name] for name in ["loss of each step"] * by_step + list(panels)}
    if by_step and len(rows) <= 2:
        heights["loss"] = HEIGHTS["correct rate"]
    sheet = Sheet(title, WIDTH, sum(heights.values()) + 0.45)
    kept = next((row[clock] for row in reversed(history) if row["epoch"] == curves.kept_epoch), None)
    recoveries = [getattr(recovery, clock) for recovery in curves.recoveries]
    steps = 0 if curves.step_losses is None else len(curves.step_losses)
    end = max(1, steps, *times[-1:], *recoveries)
    for split in panels["loss"]:
        sheet.add_key(split, SPLITS[split])
    top = 0.0
    for name, height in heights.items():
        axes = sheet.panel(0, top, WIDTH, height, (0.9, 0.15, 0.35, 0.08))
        top += height
        is_last = name == list(heights)[-1]
        axes.set_xlim(-0.015 * end, 1.015 * end)
        count_along(axes.xaxis)
        axes.tick_params(labelbottom=is_last)
        name_panel(axes, across=clock * is_last, up=name)
        if name == "learning rate":
            _draw_rates(axes, times, panels[name]["train"], recoveries, curves.recoveries)
        elif name in panels:
            _draw_series(axes, name, times, panels[name])
        elif curves.step_losses is not None:
            _draw_steps(sheet, axes, drawable(curves.step_losses))
        _mark(axes, kept, recoveries)
    if kept is not None:
        sheet.add_key(f"kept: epoch {curves.kept_epoch:,}", INK, "--")
    if recoveries:
        sheet.add_key(f"recoveries: {len(recoveries):,}", ALARM, "", "v")
    return sheet.png()


def _series(rows: list[dict[str, float]], key: str) -> Series:
    """One that is known only at the two ends is no curve, and is left out."""
    return {
        split: drawable([row.get(prefix + key) for row in rows])
        for split, prefix in PREFIXES.items()
        if any(row.get(prefix + key) is not None for row in rows[1:-1] or rows)
    }


def _stretches(values: Array, count: int) -> Array:
    """At most `count` rows of equal length, the last filled up with NaN."""
    length = -(-len(values) // count)
    return np.pad(values, (0, -len(values) % length), constant_values=np.nan).reshape(-1, length)


def extremes(values: Array) -> Array:
    """The places of the ends, and of each stretch's least and greatest value, so that spikes survive."""
    rows = _stretches(values, STRETCHES)
    starts, gaps = np.arange(len(rows)) * rows.shape[1], np.isnan(rows)
    least, greatest = (
        np.where(gaps, np.inf, rows).argmin(axis=1),
        np.where(gaps, -np.inf, rows).argmax(axis=1),
    )
    return np.unique(np.concatenate([[0, len(values) - 1], starts + least, starts + greatest]))


def _draw_line(axes: Axes, times: Array, values: Array, colour: str, layer: float = 2) -> None:
    kept, marker = extremes(values), "o" if np.isfinite(values).sum() <= 30 else ""
    axes.plot(times[kept], values[kept], color=colour, linewidth=1.2, marker=marker, ms=3.5, zorder=layer)


def _draw_series(axes: Axes, name: str, times: Array, series: Series) -> None:
    for split, values in series.items():
        # The training rows' correct rate is measured only now and then.
        known = np.isfinite(values) if name == "correct rate" else slice(None)
        # The training curve is the smoothest, so it hides the least when it lies on top.
        _draw_line(axes, times[known], values[known], SPLITS[split], 2 + (split == "train"))
    if name == "correct rate":
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.5g}%")
        low, high = axes.get_ylim()
        axes.set_ylim(low, min(high, 1 + 0.05 * (1 - low)))
    elif series:
        scale_to_suit(axes, np.concatenate(list(series.values())))


def _draw_rates(axes: Axes, times: Array, rates: Array, when: list[float], cuts: list[Recovery]) -> None:
    """The history holds only the rates that worked; the recoveries add those that failed."""
    _draw_line(axes, times, rates, MUTED)
    old, new = drawable([cut.old_rate for cut in cuts]), drawable([cut.new_rate for cut in cuts])
    if cuts:
        axes.vlines(when, new, old, color=ALARM, linewidth=1)
        axes.plot(when, old, "_", color=ALARM, markersize=7)
        scale_to_suit(axes, np.concatenate([old, new, rates[: len(rates) // 2 + 1]]))
    if axes.get_yscale() == "linear":
        axes.set_ylim(0, 1.12 * axes.get_ylim()[1])
        axes.locator_params(axis="y", nbins=3)


def _draw_steps(sheet: Sheet, axes: Axes, losses: Array) -> None:
    kept = extremes(losses)
    axes.plot(kept + 1, losses[kept], color=SPLITS["train"], linewidth=0.6, alpha=0.45)
    rows = _stretches(losses, 100)
    if rows.shape[1] >= 5:
        counts = np.isfinite(rows).sum(axis=1)
        means = np.nansum(rows, axis=1) / np.where(counts, counts, np.nan)
        middles = np.minimum((np.arange(len(rows)) + 0.5) * rows.shape[1], len(losses))
        axes.plot(middles, means, color=INK, linewidth=1.3)
        sheet.add_key(f"mean of {rows.shape[1]:,} steps", INK)
    if len(positive := losses[losses > 0]):
        # Single rows are now and then fitted almost exactly, which would stretch the scale.
        scale_to_suit(axes, np.array([np.quantile(positive, 0.02), positive.max()]))


def _mark(axes: Axes, kept: float | None, recoveries: list[float]) -> None:
    if kept is not None:
        axes.axvline(kept, color=INK, linestyle="--", linewidth=0.9)
    if recoveries:
        at_top = axes.get_xaxis_transform()
        axes.plot(recoveries, [1] * len(recoveries), "v", color=ALARM, ms=5, transform=at_top, clip_on=False)
