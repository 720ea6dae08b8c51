"""Rows in time: their order, the columns of earlier values, and the feeding back of forecasts."""
