"""Lets Matplotlib draw any text as typed: no mathtext, and installed fonts for the letters it lacks."""

from functools import cache, lru_cache
from typing import Any

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

OWN_FAMILY = "DejaVu Sans"  # it comes with Matplotlib


def lettering(text: str, size: float) -> tuple[str, dict[str, Any]]:
    """The text to draw, and the keywords to draw it with. A letter that no font has becomes an escape."""
    families = {letter: _family_with(letter) for letter in text if not letter.isascii()}
    escapes = {ord(letter): ascii(letter)[1:-1] for letter, family in families.items() if not family}
    names = list(dict.fromkeys([OWN_FAMILY, *filter(None, families.values())]))
    return text.translate(escapes), {"family": names, "size": size, "parse_math": False, "usetex": False}


@lru_cache(maxsize=20_000)
def _family_with(letter: str) -> str | None:
    if ord(letter) in _letters_of(OWN_FAMILY):
        return OWN_FAMILY
    return next((family for family in _other_families() if ord(letter) in _letters_of(family)), None)


@cache
def _other_families() -> list[str]:
    """Upright ones, sans-serif first. Last Resort has only boxes, and the fonts of TeX misplace letters."""
    names = {
        font.name
        for font in fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400) and not font.name.startswith(("Last Resort", "cm"))
    }
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, "SC" not in name, name))


@cache
def _letters_of(family: str) -> frozenset[int]:
    try:
        font = get_font(findfont(FontProperties(family=[family]), fallback_to_default=False))
        return frozenset(font.get_charmap() if font.scalable else ())
    except (OSError, RuntimeError, ValueError):  # removed or damaged since Matplotlib listed it
        return frozenset()
