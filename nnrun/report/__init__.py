"""Plots, the network diagram and the HTML page."""
