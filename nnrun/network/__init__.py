"""A network's wiring as plain data, and the builder that makes it. No kernels, and no files."""
