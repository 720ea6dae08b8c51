"""Formats names and numbers for the pictures and the page, and estimates how wide a text will be."""

import unicodedata

from nnrun.text import printable

NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}  # XML has no way to write these two
MAX_PLAIN_NUMBER = 1e7  # from here on, an exponent is shorter than all the digits
MAX_IMPERFECT_FRACTION = 0.9999  # the largest that four digits show as less than 100%
MAX_SCORE_DIGITS = 9  # single precision holds no more

# The widths of characters in common sans-serif fonts, in font sizes, rounded up.
WIDE_CHARACTERS = "mwMW@%…→"
NARROW_CHARACTERS = " ,.:;!|'()[]ijltfrI-"
WIDE_WIDTH = 1.0
NARROW_WIDTH = 0.37
CAPITAL_WIDTH = 0.7
USUAL_WIDTH = 0.63


def display_text(text: str, max_length: int) -> str:
    """`text` with its control characters escaped. A long one loses its middle, since names often differ last."""
    if len(text) > max_length:
        tail = max_length // 3
        head = max_length - tail - 1
        text = f"{text[:head]}…{text[-tail:]}"
    return printable(text).translate(NOT_IN_XML)


def text_width(text: str, font_size: float) -> float:
    """In the units of `font_size`. It errs on the wide side: the reader's font is not known."""
    return font_size * sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if character in WIDE_CHARACTERS or unicodedata.east_asian_width(character) in ("W", "F"):
        return WIDE_WIDTH
    if character in NARROW_CHARACTERS:
        return NARROW_WIDTH
    return CAPITAL_WIDTH if character.isupper() else USUAL_WIDTH


def number_text(value: float, digits: int = 4) -> str:
    """To `digits` significant digits; but `12,346` rather than `1.235e+04`, and a count in full."""
    if isinstance(value, int) or 10**digits <= abs(value) < MAX_PLAIN_NUMBER:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def percent_text(fraction: float) -> str:
    """Such as `97.33%`. It never rounds up to 100%."""
    if fraction == 1:
        return "100%"
    return f"{min(fraction, MAX_IMPERFECT_FRACTION) * 100:.4g}%"


def score_text(score: float, digits: int = 4) -> str:
    """For a score whose best is 1. It takes more digits where it would round up to that."""
    while score < 1 and digits < MAX_SCORE_DIGITS and round(score, digits) == 1:
        digits += 1
    return number_text(score, digits)


def shape_text(shape: tuple[int, ...]) -> str:
    """The sides, with multiplication signs between them."""
    return " \N{MULTIPLICATION SIGN} ".join(f"{side:,}" for side in shape)
