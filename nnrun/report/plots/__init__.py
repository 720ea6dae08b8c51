"""Plots, as the bytes of PNG files. They keep no global state, so any thread may draw one."""

from nnrun.report.plots.fit_overview import fit_plot
from nnrun.report.plots.importance_bars import importance_plot
from nnrun.report.plots.loss_curves import loss_plot
from nnrun.report.plots.probability_panels import probabilities_plot

__all__ = ["fit_plot", "importance_plot", "loss_plot", "probabilities_plot"]
