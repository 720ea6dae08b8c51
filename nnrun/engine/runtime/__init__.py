"""The Python side of the kernels: their buffers, threads and calls."""
