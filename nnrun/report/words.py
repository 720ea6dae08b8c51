"""Names and numbers as the pictures show them."""

import unicodedata

from nnrun.text import printable

# XML has no way to write these two.
_NOT_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def shown(text: str, most: int = 200) -> str:
    """`text` as typed, but for control characters. A long one loses its middle: names often differ last."""
    if len(text) > most:
        tail = most // 3
        text = f"{text[: most - tail - 1]}…{text[-tail:]}"
    return printable(text).translate(_NOT_XML)


def text_width(text: str, size: float) -> float:
    """A guess that errs on the wide side: the reader's font is not known."""
    return size * sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in "mwMW@%…→" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    if letter in " ,.:;!|'()[]ijltfrI-":
        return 0.37
    return 0.7 if letter.isupper() else 0.63


def number_text(value: float, digits: int = 4) -> str:
    whole = isinstance(value, int) or 10**digits <= abs(value) < 1e7
    return f"{value:,.0f}" if whole else f"{value:.{digits}g}"


def percent_text(share: float) -> str:
    """Never rounds up to 100%."""
    return "100%" if share == 1 else f"{min(share, 0.9999) * 100:.4g}%"


def score_text(score: float, digits: int = 4) -> str:
    """For a score whose best is 1. More digits where it would round up to that."""
    while score < 1 and digits < 9 and round(score, digits) == 1:
        digits += 1
    return number_text(score, digits)


def shape_text(shape: tuple[int, ...]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(f"{side:,}" for side in shape)
