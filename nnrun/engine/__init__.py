"""Compiled kernels: arrays in, arrays out. Imports nothing else of nnrun."""
