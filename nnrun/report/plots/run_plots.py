"""Chooses the plots of a run."""

from collections.abc import Callable

from nnrun.report.interval_checks import interval_checks
from nnrun.report.metric_lookup import reported_split
from nnrun.report.plots.canvas import Canvas
from nnrun.report.plots.fit_overview import fit_plot
from nnrun.report.plots.forecast_panels import forecast_plot
from nnrun.report.plots.interval_panels import intervals_plot
from nnrun.report.plots.loss_curves import loss_plot
from nnrun.report.plots.probability_panels import probabilities_plot
from nnrun.report.plots.size_curve import size_plot
from nnrun.report.plots.teaching_plots import map_plot, stages_plot
from nnrun.results import Run


def plot_makers(run: Run) -> dict[str, Callable[[], Canvas | None]]:
    """By name, what draws each plot. It gives None where the plot turns out not to apply."""
    name = run.summary["name"]
    split = reported_split(run)
    makers: dict[str, Callable[[], Canvas | None]] = {
        "loss": lambda: loss_plot(run.curves, _loss_title(run)),
        "fit": lambda: fit_plot(run),
        "intervals": lambda: intervals_plot(interval_checks(run)),
        "answers": lambda: map_plot(run),
        "stages": lambda: stages_plot(run),
    }
    if any(run.model.encoder.output_is_class) and split != "train":
        makers["probabilities"] = lambda: probabilities_plot(run)
    if "forecast" in run.metrics[split]:
        makers["forecast"] = lambda: forecast_plot(run)
    if "pruning" in run.summary:
        makers["pruning"] = lambda: size_plot(run.summary["pruning"], f"{name}: error against size")
    return makers


def _loss_title(run: Run) -> str:
    title: str = run.summary["name"]
    if len(run.model.members) > 1:  # the average does better than any one's curve shows
        return f"{title}: one of the {len(run.model.members):,} networks that the model averages"
    return f"{title}: the best of {len(run.restarts):,} restarts" if len(run.restarts) > 1 else title
