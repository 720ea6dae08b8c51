"""Plots, as the bytes of PNG files. They keep no global state, so any thread may draw one."""

from nnrun.report.plots.fit import fit_plot
from nnrun.report.plots.importance import importance_plot
from nnrun.report.plots.loss import loss_plot

__all__ = ["fit_plot", "importance_plot", "loss_plot"]
