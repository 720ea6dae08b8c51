"""The only code that touches LLVM or Numba's internals."""
