"""Writes numbers, arrays and users' text as C literals, comments and names."""

import math
import re

import numpy as np

from nnrun.arrays import Array
from nnrun.text import printable

MAX_COMMENT_LENGTH = 80  # of a user's text in a comment, so that the line stays readable
MAX_NAME_PART_LENGTH = 40  # C99 promises to tell names apart only by their first 63 characters
PRINTABLE_ASCII = range(32, 127)
# 9 and 17 significant digits are the fewest that bring back every float and every double exactly.
FLOAT_FORMAT = "% .8ef,"
DOUBLE_FORMAT = "% .16e,"
FLOAT_MAX = float(np.finfo(np.float32).max)


def float_suffix(dtype: np.dtype) -> str:
    """What C adds to literals and to libm's functions at this precision: `f` as in `1.0f` and `expf`, or nothing."""
    return "f" if dtype == np.float32 else ""


def comment(text: str) -> str:
    """`text`, shortened and made safe inside /* */, as long as something follows it on its line."""
    shown = printable(text[:MAX_COMMENT_LENGTH])
    if len(text) > MAX_COMMENT_LENGTH:
        shown += "..."
    # A space parts the characters that would close a comment, open one, or start a trigraph.
    return re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", shown)


def string(text: str) -> str:
    """A string literal that holds `text` in UTF-8."""
    escaped = "".join(_escape(byte) for byte in text.encode(errors="replace"))
    return f'"{escaped}"'


def _escape(byte: int) -> str:
    if byte in b'"\\?':  # a question mark could start a trigraph
        return f"\\{chr(byte)}"
    if byte in PRINTABLE_ASCII:
        return chr(byte)
    return f"\\{byte:03o}"  # an octal escape, unlike a hexadecimal one, ends by itself


def number(value: float, suffix: str = "") -> str:
    """An exact literal: a double or, with the suffix `f`, a float."""
    if math.isnan(value):
        return "NAN"
    if math.isinf(value) or (suffix and abs(value) > FLOAT_MAX):
        return "INFINITY" if value > 0 else "-INFINITY"
    rounded = np.float32(value) if suffix else float(value)
    return str(rounded) + suffix


def table(values: Array, per_line: int, indent: int = 4) -> str:
    """The body of an array's initializer: lines of `per_line` exact literals, each with its comma."""
    suffix = float_suffix(values.dtype)
    items = values.ravel().tolist()
    if values.dtype.kind != "f":
        digits = max(len(str(values.min())), len(str(values.max())))
        item_format = f"%{digits}d,"
    elif np.isfinite(values).all():
        item_format = FLOAT_FORMAT if suffix else DOUBLE_FORMAT
    else:
        items = [number(item, suffix) for item in items]
        item_format = "%s,"

    def line_format(count: int) -> str:
        return " " * indent + " ".join([item_format] * count)

    full_lines, left_over = divmod(len(items), per_line)
    line_formats = [line_format(per_line)] * full_lines
    if left_over:
        line_formats.append(line_format(left_over))
    # Formatted in one go, since there may be millions.
    return "\n".join(line_formats) % tuple(items)
