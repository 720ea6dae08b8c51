"""Runs networks as compiled code: kernels, the compiler behind them, and the runtime that calls them."""
