"""The Numba source of the engine. It is imported only to compile; later runs load the machine code."""
