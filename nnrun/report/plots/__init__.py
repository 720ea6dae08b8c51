"""Plots. A run's are each a `Canvas`, for a file and for the page; those of `explain` are a file's bytes.

Any thread may draw one.
"""

from nnrun.report.plots.fit_overview import fit_plot
from nnrun.report.plots.importance_bars import importance_plot
from nnrun.report.plots.leading_nodes import leading_nodes_plot
from nnrun.report.plots.loss_curves import loss_plot
from nnrun.report.plots.probability_panels import probabilities_plot
from nnrun.report.plots.response_curves import response_plot

__all__ = ["fit_plot", "importance_plot", "leading_nodes_plot", "loss_plot", "probabilities_plot", "response_plot"]
