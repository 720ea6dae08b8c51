"""`nnrun init`: a first config that suits a data file."""
