"""A model in integers: `program` rounds it and runs it in NumPy, and `code` makes the tables for the C file."""
