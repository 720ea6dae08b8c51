"""Export to C: Python works out the calls and tables, and the Jinja files in `templates/` hold the C itself."""

from nnrun.export.c.source_file import CFile, c_file, to_c

__all__ = ["CFile", "c_file", "to_c"]
