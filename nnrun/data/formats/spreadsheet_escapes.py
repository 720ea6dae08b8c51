"""The apostrophe that keeps a spreadsheet from running text as a formula, and its removal on reading."""

import polars as pl

# Text that already has apostrophes gets one more, so that taking one off always restores it.
_FORMULA = r"^'*\s*[=+\-@]"
_SIGNED_AMOUNT = r"[+\-]\p{Sc}?[.,]?\d[\d.,\s]*([eE][+\-]?\d+)?[\p{L}\p{Sc}%°]{0,3}"
_HARMLESS = rf"^'*\s*([=@]|[+\-/]+|{_SIGNED_AMOUNT})$"
_IN_APOSTROPHES = r"(?s)^'[^'].*'$"  # as some programs quote a label: '-1'. It is no formula, and no escaped one.


def _is_formula(texts: pl.Series, basic: bool = False) -> pl.Series:
    suspect = texts.str.contains(_FORMULA)
    if not suspect.any():
        return suspect
    suspect &= ~texts.str.contains(_HARMLESS)
    return suspect if basic else suspect & ~texts.str.contains(_IN_APOSTROPHES)


def escape_formulas(texts: pl.Series) -> pl.Series:
    """=A1 becomes '=A1. Numbers and lone signs stay as they are."""
    formula = _is_formula(texts)
    if not formula.any():
        return texts
    escaped = "'" + texts
    escaped = ("'" + escaped).zip_with(escaped.str.contains(_IN_APOSTROPHES), escaped)
    return escaped.zip_with(formula, texts).alias(texts.name)


def restore_formulas(texts: pl.Series, basic: bool = False) -> pl.Series:
    """The inverse of `escape_formulas`. With `basic`, '-1' loses its first apostrophe, as it did in format 1."""
    marked = texts.str.starts_with("'")
    if not marked.any():
        return texts
    restored = texts.str.slice(1)
    if not basic:
        restored = restored.str.slice(1).zip_with(restored.str.contains(_IN_APOSTROPHES), restored)
    return restored.zip_with(marked & _is_formula(texts, basic), texts)
