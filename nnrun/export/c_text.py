"""Numbers and users' text as pieces of C source."""

import math
import re

import numpy as np

from nnrun.arrays import Array
from nnrun.export.common import plain_word
from nnrun.text import printable

MOST_COMMENT_CHARACTERS = 80
MOST_WORD_CHARACTERS = 40


def comment(text: str) -> str:
    """Safe inside /* */, as long as something follows it on its line."""
    shown = printable(text[:MOST_COMMENT_CHARACTERS]) + "..." * (len(text) > MOST_COMMENT_CHARACTERS)
    # A space parts the characters that would close a comment, open one, or start a trigraph.
    return re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", shown)


def string(text: str) -> str:
    """A literal that holds `text` in UTF-8. Octal escapes, unlike hexadecimal ones, end by themselves."""
    pieces = (
        f"\\{chr(byte)}" if byte in b'"\\?' else chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(pieces)}"'


def number(value: float, suffix: str = "") -> str:
    """An exact literal: a double or, with the suffix `f`, a float."""
    if math.isfinite(value):
        return str(np.float32(value) if suffix else float(value)) + suffix
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def table(values: Array, per_line: int, indent: int = 4) -> str:
    """Lines of exact literals, each with its comma. Formatted in one go, since there may be millions."""
    suffix = "f" * (values.dtype == np.float32)
    items, cell = values.ravel().tolist(), "% .8ef," if suffix else "% .16e,"
    if values.dtype.kind != "f":
        cell = f"%{len(str(values.max()))}d,"
    elif not np.isfinite(values).all():
        items, cell = [number(item, suffix) for item in items], "%s,"
    full, rest = divmod(len(items), per_line)
    whole, last = (" " * indent + " ".join([cell] * count) for count in (per_line, rest))
    return "\n".join([whole] * full + [last] * bool(rest)) % tuple(items)


def word(text: str, position: int) -> str:
    """A part of a constant's name. Text with no ASCII letter or digit is known by its position."""
    return plain_word(text)[:MOST_WORD_CHARACTERS].rstrip("_").upper() or str(position)


class Constants:
    """Gives out names that start with the model's and are all different."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._uses: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._uses:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] = 1
        return f"{self.prefix}_{name}"
