"""The apostrophe that keeps a spreadsheet from running text as a formula, and its removal on reading."""

import polars as pl

# Text that already has apostrophes gets one more, so that taking one off always restores it.
_FORMULA = r"^'*\s*[=+\-@]"
_HARMLESS = r"^'*\s*([=@]|[+\-/]+|[+\-](\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?)$"


def _is_formula(texts: pl.Series) -> pl.Series:
    suspect = texts.str.contains(_FORMULA)
    return suspect & ~texts.str.contains(_HARMLESS) if suspect.any() else suspect


def escape_formulas(texts: pl.Series) -> pl.Series:
    """=A1 becomes '=A1. Numbers and lone signs stay as they are."""
    formula = _is_formula(texts)
    return ("'" + texts).zip_with(formula, texts).alias(texts.name) if formula.any() else texts


def restore_formulas(texts: pl.Series) -> pl.Series:
    """The inverse of `escape_formulas`."""
    marked = texts.str.starts_with("'")
    return texts.str.slice(1).zip_with(marked & _is_formula(texts), texts) if marked.any() else texts
