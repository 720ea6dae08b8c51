"""Lets Matplotlib draw any text as typed: no mathtext, and installed fonts for the letters it lacks."""

from functools import cache, lru_cache
from typing import Any

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

DEFAULT_FAMILY = "DejaVu Sans"  # it comes with Matplotlib
POINTS_PER_INCH = 72
REGULAR_WEIGHT = 400
UNUSABLE_FAMILIES = ("Last Resort", "cm")  # the first has only boxes, and the fonts of TeX misplace letters
MAX_CACHED_LETTERS = 20_000  # about all the common Chinese characters


def text_and_font(text: str, size: float) -> tuple[str, dict[str, Any]]:
    """The text to draw, and the keywords to draw it with. A letter that no font has becomes an escape."""
    families = {letter: _family_with(letter) for letter in text if not letter.isascii()}
    escapes = {ord(letter): ascii(letter)[1:-1] for letter, family in families.items() if not family}
    names = list(dict.fromkeys([DEFAULT_FAMILY, *filter(None, families.values())]))
    return text.translate(escapes), {"family": names, "size": size, "parse_math": False, "usetex": False}


@lru_cache(maxsize=MAX_CACHED_LETTERS)
def _family_with(letter: str) -> str | None:
    if ord(letter) in _letters_of(DEFAULT_FAMILY):
        return DEFAULT_FAMILY
    return next((family for family in _other_families() if ord(letter) in _letters_of(family)), None)


@cache
def _other_families() -> list[str]:
    """The installed upright families, best first: sans-serif, not monospaced, and with Simplified Chinese forms."""
    names = {
        font.name
        for font in fontManager.ttflist
        if font.style == "normal" and font.weight == REGULAR_WEIGHT and not font.name.startswith(UNUSABLE_FAMILIES)
    }
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, "SC" not in name, name))


@cache
def _letters_of(family: str) -> frozenset[int]:
    """The code points that the family can draw."""
    try:
        font = get_font(findfont(FontProperties(family=[family]), fallback_to_default=False))
        return frozenset(font.get_charmap() if font.scalable else ())
    except (OSError, RuntimeError, ValueError):  # removed or damaged since Matplotlib listed it
        return frozenset()
